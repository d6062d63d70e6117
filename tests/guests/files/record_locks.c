// POSIX locks belong to a process: they split and merge, exclude others, and go at any close and at exit.
// also: musl
#include "folders.h"

static int lock(int file, int command, int type, off_t from, off_t length) {
    return fcntl(file, command, &(struct flock){.l_type = type, .l_start = from, .l_len = length});
}

static void expect_conflict(int file, off_t at, int type, off_t from, off_t length) {
    struct flock asked = {.l_type = F_WRLCK, .l_start = at, .l_len = 1};
    CHILD_PASSES(OK(fcntl(file, F_GETLK, &asked)); EQ(asked.l_type, type);
                 if (type != F_UNLCK) CHECK(asked.l_start == from && asked.l_len == length && asked.l_pid == getppid()));
}

static void test(void) {
    int file = OK(open("file", O_RDWR | O_CREAT, 0600)), again = OK(open("file", O_RDONLY));
    FAILS(lock(again, F_SETLK, F_WRLCK, 0, 0), EBADF);
    OK(lock(file, F_SETLK, F_WRLCK, 0, 50)), OK(lock(file, F_SETLK, F_WRLCK, 50, 50));
    expect_conflict(file, 70, F_WRLCK, 0, 100);
    OK(lock(file, F_SETLK, F_UNLCK, 40, 10)), OK(lock(again, F_SETLK, F_RDLCK, 90, 0));
    expect_conflict(file, 0, F_WRLCK, 0, 40);
    expect_conflict(file, 45, F_UNLCK, 0, 0);
    expect_conflict(file, GIB, F_RDLCK, 90, 0);
    CHILD_PASSES(FAILS(lock(file, F_SETLK, F_RDLCK, 39, 2), EAGAIN); FAILS(lock(file, F_SETLK, F_WRLCK, 95, 1), EAGAIN);
                 OK(lock(file, F_SETLK, F_RDLCK, 95, 1)); OK(lock(file, F_SETLK, F_WRLCK, 40, 10)));
    OK(lock(file, F_SETLK, F_WRLCK, 0, 0));

    atomic_int *step = map_shared(PAGE);
    pid_t child = CHILD(OK(lock(file, F_SETLKW, F_WRLCK, 0, 1)); *step = 1; pause());
    sleep_ms(5);
    EQ(*step, 0);
    OK(close(again));
    UNTIL(*step);
    FAILS(lock(file, F_SETLK, F_RDLCK, 0, 1), EAGAIN);
    OK(kill(child, SIGKILL));
    OK(lock(file, F_SETLKW, F_WRLCK, 0, 1));
    EQ(end_of(child), -SIGKILL);

    // Of two processes that wait for each other, one is refused.
    child = CHILD(OK(lock(file, F_SETLK, F_WRLCK, 1, 1)); *step = 2; _exit(lock(file, F_SETLKW, F_WRLCK, 0, 1) ? errno : 0));
    UNTIL(*step == 2);
    int error = lock(file, F_SETLKW, F_WRLCK, 1, 1) ? errno : 0;
    OK(close(file));
    EQ(error + end_of(child), EDEADLK);
}
