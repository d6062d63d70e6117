// Advice that changes contents does so exactly, and other advice changes nothing.
#include "touch.h"

int main(void) {
    for (long size = 4 * PAGE; size <= 16 * MIB; size *= 32) {
        char *memory = memset(map(size), 1, size);
        OK(madvise(memory + PAGE, size - 2 * PAGE, MADV_DONTNEED));
        CHECK(is_all(memory, 1, PAGE) && is_all(memory + PAGE, 0, size - 2 * PAGE) && memory[size - PAGE] == 1);
        OK(madvise(memory, size, MADV_FREE));
        memset(memory, 2, size);
        int harmless[] = {MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DONTDUMP, MADV_DODUMP};
        for (int i = 0; i < COUNT(harmless); i++) OK(madvise(memory, size, harmless[i]));
        if (madvise(memory, size, MADV_HUGEPAGE) || madvise(memory, size, MADV_NOHUGEPAGE)) EQ(errno, EINVAL);
        CHECK(is_all(memory, 2, size));
    }

    char *shared = memset(map_shared(PAGE), 1, PAGE);
    OK(madvise(shared, PAGE, MADV_DONTNEED));
    EQ(*shared, 1);
    OK(madvise(shared, PAGE, MADV_REMOVE));
    EQ(*shared, 0);

    char *pages = memset(map(3 * PAGE), 1, 3 * PAGE);
    OK(madvise(pages, PAGE, MADV_DONTFORK)), OK(madvise(pages + PAGE, PAGE, MADV_WIPEONFORK));
    CHILD_PASSES(EQ(reading(pages), UNMAPPED); CHECK(pages[PAGE] == 0 && pages[2 * PAGE] == 1));
    OK(madvise(pages, PAGE, MADV_DOFORK)), OK(madvise(pages + PAGE, PAGE, MADV_KEEPONFORK));
    CHILD_PASSES(CHECK(is_all(pages, 1, 3 * PAGE)));
    OK(munmap(pages, PAGE));
    FAILS(madvise(pages, 2 * PAGE, MADV_DONTNEED), ENOMEM);
    FAILS(madvise(pages + PAGE + 1, PAGE, MADV_DONTNEED), EINVAL);
}
