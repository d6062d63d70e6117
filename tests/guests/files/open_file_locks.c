// flock and OFD locks belong to an open file: its copies share them, and its last close ends them.
#include "folders.h"
#include <sys/file.h>

static int lock(int file, int command, int type) { return fcntl(file, command, &(struct flock){.l_type = type}); }

static void test(void) {
    int first = OK(open("file", O_RDWR | O_CREAT, 0600)), second = OK(open("file", O_RDWR));
    OK(flock(first, LOCK_SH)), OK(flock(second, LOCK_SH));
    OK(flock(second, LOCK_UN));
    FAILS(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK);
    OK(flock(first, LOCK_EX));
    OK(lock(first, F_OFD_SETLK, F_WRLCK));
    CHILD_PASSES(OK(flock(first, LOCK_EX | LOCK_NB)); OK(lock(first, F_OFD_SETLK, F_WRLCK)));

    int copy = OK(dup(first));
    OK(close(first));
    FAILS(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK);
    FAILS(lock(second, F_OFD_SETLK, F_RDLCK), EAGAIN);
    FAILS(lock(copy, F_SETLK, F_RDLCK), EAGAIN);
    struct flock asked = {.l_type = F_RDLCK};
    OK(fcntl(second, F_OFD_GETLK, &asked));
    CHECK(asked.l_type == F_WRLCK && asked.l_pid == -1);

    pid_t child = CHILD(sleep_ms(5));
    OK(close(copy));
    OK(flock(second, LOCK_EX));
    OK(lock(second, F_OFD_SETLKW, F_WRLCK));
    EQ(end_of(child), 0);

    int folder = OK(open(".", O_RDONLY));
    OK(flock(folder, LOCK_EX));
    FAILS(flock(OK(open(".", O_RDONLY)), LOCK_EX | LOCK_NB), EWOULDBLOCK);
}
