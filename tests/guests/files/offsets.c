// Reads and writes move the offset or leave it, append, and make holes that read as zeros.
// also: static musl
#include "folders.h"

static void *append(void *letter) {
    int log = OK(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600));
    for (int i = 0; i < 500; i++) PUT(log, (char *)letter);
    return NULL;
}

static void test(void) {
    char bytes[16] = "";
    int file = OK(open("file", O_RDWR | O_CREAT | O_EXCL, 0600));
    PUT(file, "hello world");
    EQ(pwrite(file, "J", 1, 0), 1);
    EQ(pread(file, bytes, 16, 6), 5);
    STREQ(bytes, "world");
    GET(file, "");
    EQ(lseek(file, -5, SEEK_CUR), 6);
    EQ(writev(file, (struct iovec[]){{"th", 2}, {"ere!", 4}}, 2), 6);
    EQ(preadv(file, (struct iovec[]){{bytes + 3, 3}, {bytes, 3}}, 2, 0), 6);
    STREQ(bytes, "lo Jel");
    EQ(lseek(file, -1, SEEK_END), 11);
    FAILS(lseek(file, -20, SEEK_CUR), EINVAL);
    FAILS(pread(file, bytes, 1, -1), EINVAL);
    GET(file, "!");

    OK(ftruncate(file, 2));
    EQ(lseek(file, 0, SEEK_CUR), 12);
    OK(truncate("file", 8));
    EQ(pread(file, bytes, 16, 0), 8);
    CHECK(!memcmp(bytes, "Je\0\0\0\0\0\0", 8));
    FAILS(ftruncate(OK(open("file", O_RDONLY)), 0), EINVAL);
    OK(fsync(file)), OK(fdatasync(file));
    EQ(posix_fadvise(file, 0, 0, POSIX_FADV_SEQUENTIAL), 0);

    EQ(pwrite(file, "end", 3, 5 * GIB), 3);
    CHECK(status_of("file").st_size == 5 * GIB + 3 && status_of("file").st_blocks * 512 < 16 * MIB);
    EQ(pread(file, bytes, 16, GIB), 16);
    CHECK(is_all(bytes, 0, 16));
    CHECK(OK(lseek(file, 0, SEEK_HOLE)) >= 8 && OK(lseek(file, GIB, SEEK_DATA)) >= GIB);
    FAILS(lseek(file, 6 * GIB, SEEK_DATA), ENXIO);
    OK(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, PAGE));
    OK(ftruncate(file, 8));
    STREQ(contents("file"), "J");
    OK(fallocate(file, 0, 0, 3 * PAGE));
    EQ(status_of("file").st_size, 3 * PAGE);
    OK(open("file", O_WRONLY | O_TRUNC));
    EQ(status_of("file").st_size, 0);

    pid_t child = CHILD(append("a"));
    append("b");
    EQ(end_of(child), 0);
    EQ(strlen(contents("log")), 1000);

    // Processes that share one open file share its offset, and overwrite nothing.
    EQ(lseek(file, 0, SEEK_SET), 0);
    child = CHILD(for (int i = 0; i < 500; i++) PUT(file, "a"));
    for (int i = 0; i < 500; i++) PUT(file, "b");
    EQ(end_of(child), 0);
    EQ(strlen(contents("file")), 1000);
}
