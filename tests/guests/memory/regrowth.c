// A large block keeps its contents as it grows and moves, however its parts were used, freed and mapped before.
#include "check.h"

static void fill(char *block, long from, long to) { for (; from < to; from += PAGE) block[from] = from / PAGE % 251 + 1; }

int main(void) {
    for (int round = 0; round < 4; round++) {
        long size = (6 + 20 * round) * MIB;
        char *block = map(2 * size);
        OK(munmap(block + size, size));
        fill(block, 0, size);
        // The tail is freed and mapped again, and a wall makes the next growth a move.
        OK(munmap(block + size - MIB, MIB));
        OK(mmap(block + size - MIB, MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
        CHECK(is_all(block + size - MIB, 0, MIB));
        fill(block, size - MIB, size);
        if (round % 2) mmap(block + size, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        sleep_ms(3);
        block = OK(mremap(block, size, 2 * size, MREMAP_MAYMOVE));
        for (long at = 0; at < 2 * size; at += PAGE) EQ((unsigned char)block[at], at < size ? at / PAGE % 251 + 1 : 0);
        OK(munmap(block, 2 * size));
    }
}
