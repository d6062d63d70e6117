// Holds locks and a shared mapping of `file` while a host process looks. A line on standard input means "go on".
#include "check.h"
#include <sys/file.h>

static int lock(int file, int command, off_t at) {
    return fcntl(file, command, &(struct flock){.l_type = F_WRLCK, .l_start = at, .l_len = 1});
}

static void say(const char *word) {
    puts(word);
    fflush(stdout);
}

int main(int count, char **arguments) {
    int file = OK(open("file", O_RDWR));
    if (count > 1) return lock(file, F_SETLK, atoi(arguments[1])) ? errno : 0;

    // The host process starts with byte 0 and the flock.
    struct flock asked = {.l_type = F_RDLCK};
    OK(fcntl(file, F_GETLK, &asked));
    CHECK(asked.l_type == F_WRLCK && asked.l_start == 0 && asked.l_len == 1);
    FAILS(lock(file, F_SETLK, 0), EAGAIN);
    FAILS(flock(file, LOCK_SH | LOCK_NB), EWOULDBLOCK);
    OK(lock(file, F_SETLK, 1));
    volatile char *mapped = OK(mmap(NULL, PAGE, RW, MAP_SHARED, file, 0));
    mapped[0] = 'G';
    say("waiting");

    OK(lock(file, F_SETLKW, 0));
    OK(flock(file, LOCK_EX));
    EQ(mapped[1], 'H');
    say("holding");
    EQ(getchar(), '\n');

    OK(close(OK(open("file", O_RDONLY))));
    say("released");
    EQ(getchar(), EOF);
}
