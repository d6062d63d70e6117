// The plain devices in /dev behave as they should.
#include "check.h"
#include <sys/sysmacros.h>

static int open_device(const char *path, int minor, int flags) {
    struct stat status;
    OK(stat(path, &status));
    CHECK(S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, minor));
    return OK(open(path, flags));
}

int main(void) {
    char *bytes = map(MIB), *others = map(MIB);
    int null = open_device("/dev/null", 3, O_RDWR | O_CREAT | O_TRUNC);
    EQ(write(null, bytes, MIB), MIB);
    EQ(read(null, bytes, MIB), 0);
    EQ(lseek(null, 5, SEEK_SET), 0);
    CHECK(!isatty(null));

    int urandom = open_device("/dev/urandom", 9, O_RDONLY);
    EQ(read(urandom, bytes, MIB), MIB);
    EQ(read(open_device("/dev/random", 8, O_RDONLY), others, 32), 32);
    CHECK(memcmp(bytes, others, 32) && memcmp(bytes, bytes + MIB - 32, 32) && !is_all(bytes + MIB - 32, 0, 32));

    int zero = open_device("/dev/zero", 5, O_RDWR);
    EQ(read(zero, bytes, MIB), MIB);
    CHECK(is_all(bytes, 0, MIB));
    char *private = OK(mmap(NULL, PAGE, RW, MAP_PRIVATE, zero, 0)), *shared = OK(mmap(NULL, PAGE, RW, MAP_SHARED, zero, 0));
    CHILD_PASSES(*private = *shared = 1);
    CHECK(*private == 0 && *shared == 1);
    FAILS(write(open_device("/dev/full", 7, O_WRONLY), bytes, 1), ENOSPC);
}
