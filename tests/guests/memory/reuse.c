// Freed memory faults until it is mapped again, in a child and in another thread too, and then holds only zeros.
#include "touch.h"

static void *churn(void *seed) {
    unsigned state = (long)seed;
    for (int i = 0; i < 100; i++) {
        long size = (1 + rand_r(&state) % 100) * PAGE;
        char *memory = map(size);
        CHECK(is_all(memory, 0, size));
        memset(memory, (long)seed, size);
        if (i % 10 == 0) sched_yield();
        CHECK(is_all(memory, (long)seed, size));
        OK(munmap(memory, size));
    }
    return NULL;
}

int main(void) {
    long sizes[] = {PAGE, 64 * PAGE, 2 * MIB, 9 * MIB + PAGE};
    for (int i = 0; i < 4 * COUNT(sizes); i++) {
        long size = sizes[i / 4];
        char *memory = map(size);
        CHECK(is_all(memory, 0, size));
        memset(memory, 0xff, size);
        if (i % 4 == 1) OK(madvise(memory, size, MADV_DONTFORK));
        if (i % 4 == 2) CHILD_PASSES(EQ(memory[size - 1], -1));
        OK(munmap(memory, size));
        EQ(reading(memory), UNMAPPED);
        EQ(writing(memory + size - 1), UNMAPPED);
        FAILS(access(memory, F_OK), EFAULT);
        FAILS(mincore(memory, PAGE, (unsigned char[1]){}), ENOMEM);
        FAILS(mprotect(memory, PAGE, RW), ENOMEM);
        if (i % 4 != 3) continue;
        CHILD_PASSES(EQ(reading(memory), UNMAPPED); CHECK(is_all(map(size), 0, size)));
        EQ(mmap(memory, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), memory);
        CHECK(is_all(memory, 0, size) && writing(memory) == FORBIDDEN);
        OK(munmap(memory, size));
    }

    pthread_t threads[] = {start(churn, (void *)1), start(churn, (void *)2), start(churn, (void *)3)};
    for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
