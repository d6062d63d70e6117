// mremap and brk keep what was there, and add only zeros.
// also: static
#include "touch.h"

int main(void) {
    char *pages = memset(map(4 * PAGE), 1, 4 * PAGE);
    EQ(mremap(pages, 4 * PAGE, PAGE, 0), pages);
    EQ(reading(pages + PAGE), UNMAPPED);
    EQ(mremap(pages, PAGE, 3 * PAGE, 0), pages);
    CHECK(is_all(pages, 1, PAGE) && is_all(pages + PAGE, 0, 2 * PAGE));
    FAILS(mremap(pages, PAGE, 2 * PAGE, 0), ENOMEM);
    char *moved = OK(mremap(pages, PAGE, 8 * MIB, MREMAP_MAYMOVE));
    CHECK(is_all(moved, 1, PAGE) && is_all(moved + PAGE, 0, 8 * MIB - PAGE));
    CHECK(reading(pages) == UNMAPPED && reading(pages + PAGE) == ALLOWED);
    FAILS(mremap(pages, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
    FAILS(mremap(moved, PAGE, PAGE, MREMAP_FIXED, pages), EINVAL);
    OK(mprotect(moved, PAGE, PROT_READ));
    EQ(mremap(moved, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, pages + PAGE), pages + PAGE);
    CHECK(is_all(pages + PAGE, 1, PAGE) && writing(pages + PAGE) == FORBIDDEN);

    char *grown = NULL;
    for (long size = PAGE; size <= 32 * MIB; size *= 2) {
        CHECK(grown = realloc(grown, size));
        if (size > PAGE) CHECK(is_all(grown, 7, size / 2));
        memset(grown, 7, size);
    }

    sbrk(-(long)sbrk(0) & (PAGE - 1));
    for (int round = 0; round < 2; round++) {
        char *heap = OK(sbrk(4 * MIB));
        CHECK(is_all(heap, 0, 4 * MIB));
        memset(heap, 1, 4 * MIB);
        EQ(sbrk(-4 * MIB), heap + 4 * MIB);
        EQ(reading(heap), UNMAPPED);
    }
    char *end = sbrk(0);
    EQ(syscall(SYS_brk, 1L << 47), end);
    EQ(syscall(SYS_brk, PAGE), end);
}
