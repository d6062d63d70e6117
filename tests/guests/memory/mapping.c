// mmap, munmap and mprotect work on any run of pages, and place a mapping where they were told to.
// also: musl-static no-pie
#include "touch.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

int main(void) {
    char *pages = memset(map(8 * PAGE), 1, 8 * PAGE);
    OK(munmap(pages + 2 * PAGE, 1));
    OK(mprotect(pages + 4 * PAGE, PAGE, PROT_READ)), OK(mprotect(pages + 5 * PAGE, PAGE, PROT_NONE));
    EQ(reading(pages + 2 * PAGE), UNMAPPED);
    CHECK(writing(pages + 3 * PAGE) == ALLOWED && reading(pages + 4 * PAGE) == ALLOWED);
    CHECK(writing(pages + 4 * PAGE) == FORBIDDEN && reading(pages + 5 * PAGE) == FORBIDDEN);
    FAILS(mprotect(pages, 4 * PAGE, RW), ENOMEM);
    FAILS(msync(pages, 4 * PAGE, MS_ASYNC), ENOMEM);
    OK(munmap(pages + 2 * PAGE, PAGE));

    FAILS(mmap(pages + PAGE, 2 * PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    EQ(mmap(pages + 2 * PAGE, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), pages + 2 * PAGE);
    CHECK(OK(mmap(pages, PAGE, RW, ANONYMOUS, -1, 0)) != pages);
    EQ(mmap(pages + 3 * PAGE, 2 * PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), pages + 3 * PAGE);
    OK(mprotect(pages, 8 * PAGE, RW));
    CHECK(is_all(pages, 1, 2 * PAGE) && is_all(pages + 2 * PAGE, 0, 3 * PAGE) && is_all(pages + 5 * PAGE, 1, 3 * PAGE));

    // Go asks for this address.
    EQ(mmap((void *)0xc000000000, 64 * MIB, PROT_NONE, ANONYMOUS, -1, 0), 0xc000000000);
    CHECK((long)OK(mmap(NULL, PAGE, RW, ANONYMOUS | MAP_32BIT, -1, 0)) < 2 * GIB);
    unsigned char resident[4];
    OK(mincore(OK(mmap(NULL, 4 * PAGE, RW, ANONYMOUS | MAP_POPULATE, -1, 0)), 4 * PAGE, resident));
    CHECK(resident[0] & resident[3] & 1);

    FAILS(mmap(NULL, 0, RW, ANONYMOUS, -1, 0), EINVAL);
    FAILS(mmap(NULL, PAGE, RW, MAP_ANONYMOUS, -1, 0), EINVAL);
    FAILS(mmap(pages + 1, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
    FAILS(mmap(NULL, PAGE, RW, MAP_PRIVATE, 99, 0), EBADF);
    FAILS(mmap(NULL, 1L << 60, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
    FAILS(munmap(pages + 1, PAGE), EINVAL);
    FAILS(munmap(pages, 0), EINVAL);
    FAILS(syscall(SYS_mprotect, pages + 1, PAGE, RW), EINVAL);

    static char *many[5000];
    for (int i = 0; i < COUNT(many); i++) *(int *)(many[i] = map(PAGE)) = i;
    for (int i = 0; i < COUNT(many); i += 2) OK(munmap(many[i], PAGE));
    for (int i = 1; i < COUNT(many); i += 2) EQ(*(int *)many[i], i);
}
