// Descriptors are numbered lowest first. Copies share the offset and the status flags, but not close-on-exec.
// also: musl
#include "check.h"

int main(void) {
    OK(syscall(SYS_close_range, 3, ~0U, 0));
    create("file", "0123456789", 0600);
    EQ(open("file", O_RDWR | O_CLOEXEC), 3);
    EQ(dup(3), 4);
    EQ(fcntl(3, F_DUPFD_CLOEXEC, 900), 900);
    EQ(fcntl(3, F_DUPFD, 900), 901);
    CHECK(fcntl(3, F_GETFD) == FD_CLOEXEC && fcntl(4, F_GETFD) == 0 && fcntl(900, F_GETFD) == FD_CLOEXEC);
    EQ(dup2(3, 3), 3);
    EQ(fcntl(3, F_GETFD), FD_CLOEXEC);
    FAILS(syscall(SYS_dup3, 3, 3, 0), EINVAL);
    FAILS(dup2(50, 4), EBADF);
    OK(ioctl(3, FIONCLEX));
    EQ(fcntl(3, F_GETFD), 0);

    EQ(lseek(3, 8, SEEK_SET), 8);
    GET(4, "89");
    OK(fcntl(4, F_SETFL, O_APPEND | O_NONBLOCK));
    EQ(fcntl(900, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK), O_RDWR | O_APPEND | O_NONBLOCK);
    EQ(lseek(3, 0, SEEK_SET), 0);
    PUT(3, "!");
    STREQ(contents("file"), "0123456789!");

    OK(close(3));
    FAILS(close(3), EBADF);
    int ends[2];
    OK(pipe(ends));
    CHECK(ends[0] == 3 && ends[1] == 5);
    EQ(dup2(4, 5), 5);
    GET(3, "");

    enum { ONLY_ON_EXEC = 4 };
    OK(syscall(SYS_close_range, 4, 5, ONLY_ON_EXEC));
    EQ(fcntl(5, F_GETFD), FD_CLOEXEC);
    OK(syscall(SYS_close_range, 5, 900, 0));
    FAILS(fcntl(900, F_GETFD), EBADF);
    OK(fcntl(901, F_GETFD));

    // Closing gives everything back.
    for (int i = 0; i < 5000; i++) OK(close(OK(open("file", O_RDONLY))));
    for (int i = 5; i < 900; i++) EQ(open("file", O_RDONLY), i);
}
