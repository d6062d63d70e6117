// CPU time is charged to the thread that spent it, and passes to the parent when a child is reaped.
#include "check.h"
#include <sys/times.h>

static void *burn(void *argument) {
    long from = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < from + 40 * MS)
        for (volatile int i = 0; i < 10000; i++) {}
    return NULL;
}

static long total_ms(struct rusage used) {
    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000;
}

static long used_ms(int who) {
    struct rusage used;
    OK(getrusage(who, &used));
    return total_ms(used);
}

int main(void) {
    share_one_cpu();
    long own = nanoseconds(CLOCK_THREAD_CPUTIME_ID), all = nanoseconds(CLOCK_PROCESS_CPUTIME_ID), before = now();
    join(start(burn, NULL));
    CHECK(now() - before >= 39 * MS);
    CHECK(nanoseconds(CLOCK_THREAD_CPUTIME_ID) - own < 30 * MS);
    CHECK(nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - all >= 39 * MS);
    CHECK(used_ms(RUSAGE_SELF) - used_ms(RUSAGE_THREAD) >= 30);
    clockid_t clock;
    EQ(pthread_getcpuclockid(pthread_self(), &clock), 0);
    CHECK(nanoseconds(clock) >= own);

    EQ(used_ms(RUSAGE_CHILDREN), 0);
    pid_t child = CHILD(CHECK(nanoseconds(CLOCK_PROCESS_CPUTIME_ID) < 30 * MS); burn(NULL));
    struct rusage used;
    int status;
    EQ(wait4(child, &status, 0, &used), child);
    CHECK(status == 0 && total_ms(used) >= 30 && used.ru_maxrss > 0);
    CHECK(used_ms(RUSAGE_CHILDREN) >= 30);
    struct tms ticks;
    OK(times(&ticks));
    CHECK(ticks.tms_utime + ticks.tms_stime >= 2 && ticks.tms_cutime + ticks.tms_cstime >= 2);
}
