// Only touched pages cost memory: in a vast reservation, in a large mapping that is thinly used, and in stacks.
// holm: --memory 256M
#include "touch.h"

static void expect_at_most(long most, void *from, long size) {
    unsigned char *pages = map(size / PAGE);
    OK(mincore(from, size, pages));
    long resident = 0;
    for (long i = 0; i < size / PAGE; i++) resident += (pages[i] & 1) * PAGE;
    if (resident <= most) return;
    if (strstr(contents("/sys/kernel/mm/transparent_hugepage/enabled"), "[always]")) cannot_run("Linux always uses huge pages");
    FAIL("%ld KiB of %ld are resident", resident / 1024, size / 1024);
}

static void *measure_stack(void *argument) {
    pthread_attr_t attributes;
    void *stack;
    size_t size;
    EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstack(&attributes, &stack, &size);
    expect_at_most(MIB, stack, size);
    return NULL;
}

int main(void) {
    char *vast = OK(mmap(NULL, 64 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (long at = 0; at < 64 * GIB; at += 4 * GIB) {
        OK(mmap(vast + at, 4 * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
        OK(mprotect(vast + at + GIB, PAGE, RW));
        vast[at] = vast[at + GIB] = 1;
    }
    EQ(reading(vast + 64 * GIB - 1), FORBIDDEN);
    CHILD_PASSES(EQ(vast[61 * GIB], 1));
    OK(munmap(vast, 64 * GIB));

    // A huge page for each touch would be 512 MiB.
    char *thin = map(GIB);
    for (long at = 0; at < GIB; at += 4 * MIB) thin[at] = 1;
    expect_at_most(32 * MIB, thin, GIB);

    // Neither a dense start nor an earlier dense mapping of the same size says much of the rest.
    thin = map(GIB);
    memset(thin, 1, 8 * MIB);
    sleep_ms(5);
    for (long at = 128 * MIB; at < GIB; at += 4 * MIB) thin[at] = 1, usleep(50);
    expect_at_most(16 * MIB, thin + 128 * MIB, GIB - 128 * MIB);
    OK(munmap(thin, GIB));
    OK(munmap(memset(map(16 * MIB), 1, 16 * MIB), 16 * MIB));
    for (int i = 0; i < 4; i++) {
        thin = map(16 * MIB);
        for (long at = 0; at < 16 * MIB; at += 2 * MIB) thin[at] = 1;
    }
    expect_at_most(MIB, thin, 16 * MIB);
    for (int i = 0; i < 4; i++) join(start(measure_stack, NULL));
}
