// The first thread's stack grows to its limit and no further; with no limit it reaches gigabytes, as Fortran needs.
// also: no-pie
// flags: -fno-stack-clash-protection
#include "check.h"

__attribute__((noinline)) static long descend(long step, long steps) {
    volatile char frame[step];
    frame[0] = 1;
    return (steps > 1 ? descend(step, steps - 1) : 0) + frame[0];
}

static int end_with(char *program, rlim_t limit, char *depth) {
    return end_of(CHILD(OK(setrlimit(RLIMIT_STACK, &(struct rlimit){limit, RLIM_INFINITY}));
                        OK(execl(program, program, depth, NULL))));
}

int main(int count, char **arguments) {
    if (count > 1) return descend(atol(arguments[1]) * MIB / 64, 64) != 64;
    struct rlimit limit;
    OK(getrlimit(RLIMIT_STACK, &limit));
    if (limit.rlim_max != RLIM_INFINITY) cannot_run("the stack has a hard limit");
    no_core_dumps();
    EQ(end_with(*arguments, 8 * MIB, "7"), 0);
    EQ(end_with(*arguments, 8 * MIB, "10"), -SIGSEGV);
    EQ(end_with(*arguments, 256 * MIB, "250"), 0);
    EQ(end_with(*arguments, RLIM_INFINITY, "3000"), 0);

    // gcc and rustc raise their own limit while they run.
    OK(setrlimit(RLIMIT_STACK, &(struct rlimit){64 * MIB, RLIM_INFINITY}));
    EQ(descend(MIB, 60), 60);
}
