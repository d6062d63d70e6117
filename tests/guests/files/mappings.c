// Shared mappings and the file are one and the same; private ones are copies; past the end is a bus error.
// also: musl
#include "folders.h"
#include "touch.h"

static void test(void) {
    int file = OK(open("file", O_RDWR | O_CREAT, 0600)), reader = OK(open("file", O_RDONLY));
    PUT(file, "start");
    char *shared = OK(mmap(NULL, 3 * PAGE, RW, MAP_SHARED, file, 0));
    char *private = OK(mmap(NULL, PAGE, RW, MAP_PRIVATE, reader, 0));
    CHECK(is_all(shared + 5, 0, PAGE - 5));
    EQ(reading(shared + PAGE), PAST_END);
    private[0] = 'p', shared[1] = 'T';
    STREQ(contents("file"), "sTart");
    STREQ(private, "ptart");
    EQ(pwrite(file, "A", 1, 2), 1);
    CHILD_PASSES(shared[3] = 'R');
    STREQ(shared, "sTARt");
    OK(madvise(private, PAGE, MADV_DONTNEED)), OK(madvise(shared, PAGE, MADV_DONTNEED));
    STREQ(private, "sTARt");

    OK(ftruncate(file, 4 * PAGE));
    strcpy(shared + 2 * PAGE, "third");
    OK(msync(shared, 3 * PAGE, MS_SYNC));
    char *third = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, reader, 2 * PAGE));
    STREQ(third, "third");
    FAILS(mprotect(third, PAGE, RW), EACCES);
    FAILS(mmap(NULL, PAGE, RW, MAP_SHARED, reader, 0), EACCES);
    FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, OK(open("file", O_WRONLY)), 0), EACCES);
    FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, OK(open(".", O_RDONLY)), 0), ENODEV);

    // A mapping outlives the descriptors and the name, and can still grow.
    OK(close(reader)), OK(unlink("file"));
    EQ(pwrite(file, "fourth", 6, 3 * PAGE), 6);
    shared = OK(mremap(shared, 3 * PAGE, 4 * PAGE, MREMAP_MAYMOVE));
    STREQ(shared + 3 * PAGE, "fourth");
    OK(ftruncate(file, PAGE)), OK(close(file));
    EQ(reading(third), PAST_END);
    STREQ(shared, "sTARt");
}
