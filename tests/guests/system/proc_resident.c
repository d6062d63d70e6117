// Resident sizes count what is touched, and are quick to read however much is reserved.
#include "check.h"

static long resident(void) {
    long pages;
    EQ(sscanf(contents("/proc/self/statm"), "%*d %ld", &pages), 1);
    return pages * PAGE;
}

int main(void) {
    const long size = 4096 * GIB;
    char *vast = mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (vast == MAP_FAILED) cannot_run("Linux refuses to overcommit");
    long before = resident();
    memset(vast, 1, 40 * MIB);
    memset(vast + size - 40 * MIB, 1, 40 * MIB);

    long began = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    CHECK(labs(resident() - before - 80 * MIB) < 8 * MIB);
    CHECK(nanoseconds(CLOCK_THREAD_CPUTIME_ID) - began < 200 * MS);

    pid_t parent = getpid();
    CHILD_PASSES(CHECK(atol(strstr(contents(TEXT("/proc/%d/smaps_rollup", parent)), "\nRss:") + 5) > 80 * 1024));
    OK(munmap(vast, size));
    CHECK(resident() - before < 8 * MIB);
}
