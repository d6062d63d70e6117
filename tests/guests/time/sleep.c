// A sleep is never short, and many at once each end at their own time.
// also: musl
#include "check.h"
#include <sys/select.h>

#define TAKES(ms, call) ({ long before = now(); EQ(call, 0); CHECK(now() - before >= (ms) * MS); })

static void *sleeper(void *ms) {
    struct timespec length = timespec_of((long)ms * MS);
    TAKES((long)ms, nanosleep(&length, NULL));
    return NULL;
}

int main(void) {
    // A far deadline that is armed first must not delay the near ones.
    start(sleeper, (void *)1000000);
    pthread_t threads[30];
    for (long i = 0; i < COUNT(threads); i++) threads[i] = start(sleeper, (void *)(i * 7 % 30));
    for (int i = 0; i < COUNT(threads); i++) join(threads[i]);

    clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME};
    for (int i = 0; i < COUNT(clocks); i++) {
        TAKES(3, clock_nanosleep(clocks[i], 0, &(struct timespec){0, 3 * MS}, NULL));
        long deadline = nanoseconds(clocks[i]) + 3 * MS;
        struct timespec at = timespec_of(deadline);
        EQ(clock_nanosleep(clocks[i], TIMER_ABSTIME, &at, NULL), 0);
        CHECK(nanoseconds(clocks[i]) >= deadline);
        EQ(clock_nanosleep(clocks[i], TIMER_ABSTIME, &(struct timespec){1, 0}, NULL), 0);
    }
    TAKES(3, poll(NULL, 0, 3));
    TAKES(3, select(0, NULL, NULL, NULL, &(struct timeval){0, 3000}));
    FAILS(nanosleep(&(struct timespec){0, 1000 * MS}, NULL), EINVAL);
    FAILS(nanosleep(&(struct timespec){-1, 0}, NULL), EINVAL);
    EQ(clock_nanosleep(99, 0, &(struct timespec){}, NULL), EINVAL);

    // "For ever" must not wrap round to "now".
    handle(SIGALRM, do_nothing, 0);
    CHILD_PASSES(alarm_every_us(5000); FAILS(nanosleep(&(struct timespec){INT64_MAX, 0}, NULL), EINTR));
}
