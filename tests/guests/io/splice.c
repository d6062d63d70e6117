// splice, tee and vmsplice move bytes through pipes, and lose none when the far side is full.
#include "check.h"

int main(void) {
    int first[2], second[2], file = OK(open("file", O_RDWR | O_CREAT, 0600));
    OK(pipe(first)), OK(pipe(second));
    EQ(vmsplice(first[1], (struct iovec[]){{"abc", 3}, {"def", 3}}, 2, 0), 6);
    EQ(tee(first[0], second[1], 4, 0), 4);
    GET(second[0], "abcd");
    EQ(splice(first[0], NULL, second[1], NULL, 2, 0), 2);
    GET(second[0], "ab");
    EQ(splice(first[0], NULL, file, NULL, 100, 0), 4);
    off_t at = 1;
    EQ(splice(file, &at, second[1], NULL, 100, 0), 3);
    EQ(at, 4);
    GET(second[0], "def");

    FAILS(splice(first[0], NULL, second[1], NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
    FAILS(splice(first[0], NULL, first[1], NULL, 1, 0), EINVAL);
    FAILS(splice(first[0], &at, file, NULL, 1, 0), ESPIPE);
    FAILS(splice(file, NULL, file, NULL, 1, 0), EINVAL);
    FAILS(splice(first[1], NULL, file, NULL, 1, 0), EBADF);

    EQ(write(second[1], map(MIB), 65536), 65536);
    PUT(first[1], "waiting");
    FAILS(splice(first[0], NULL, second[1], NULL, 100, SPLICE_F_NONBLOCK), EAGAIN);
    GET(first[0], "waiting");

    // A pipe can be opened again by its descriptor's name, at either end.
    PUT(OK(open(TEXT("/dev/fd/%d", first[0]), O_WRONLY)), "again");
    GET(first[0], "again");
}
