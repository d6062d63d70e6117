// Seeded random mapping, growing, shrinking, freeing and forking: what was written stays, and what is new is zero.
#include "check.h"

static struct block { char *start; long size; char value; } blocks[12];

static void expect(char *start, long from, long to, char value) { for (; from < to; from += PAGE) EQ(start[from + 77], value); }

int main(void) {
    srand(1);
    for (int step = 0; step < 500; step++) {
        struct block *block = &blocks[rand() % COUNT(blocks)];
        long size = (1 + rand() % (rand() % 8 ? 64 : 1500)) * PAGE;
        expect(block->start, 0, block->size, block->value);
        if (step % 100 == 99) CHILD_PASSES(expect(block->start, 0, block->size, block->value));
        if (block->size && rand() % 3 == 0) {
            if (rand() % 2) OK(madvise(block->start, block->size, MADV_FREE));
            OK(munmap(block->start, block->size));
            block->size = 0;
            continue;
        }
        block->start = block->size ? OK(mremap(block->start, block->size, size, MREMAP_MAYMOVE)) : map(size);
        expect(block->start, 0, block->size < size ? block->size : size, block->value);
        expect(block->start, block->size, size, 0);
        *block = (struct block){block->start, size, step | 1};
        for (long at = 0; at < size; at += PAGE) block->start[at + 77] = block->value;
    }
}
