// The clocks agree with each other and never run backwards, through the vDSO and through real calls.
// also: static musl musl-static
#include "check.h"

static long by_call(clockid_t clock) {
    struct timespec time;
    OK(syscall(SYS_clock_gettime, clock, &time));
    CHECK(time.tv_nsec >= 0 && time.tv_nsec < 1000 * MS);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static atomic_long latest;

static void *watch(void *argument) {
    for (int i = 0; i < 20000; i++) {
        long seen = latest, time = now();
        CHECK(time >= seen);
        latest = time;
    }
    return NULL;
}

int main(void) {
    clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_TAI,
                          CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE};
    for (int i = 0; i < COUNT(clocks); i++) {
        long first = by_call(clocks[i]), last = first;
        for (int round = 0; round < 500; round++) {
            long time = round % 2 ? by_call(clocks[i]) : nanoseconds(clocks[i]);
            if (time < last) FAIL("clock %d went back by %ld ns", clocks[i], last - time);
            last = time;
        }
        UNTIL(nanoseconds(clocks[i]) > first);
        struct timespec resolution;
        OK(clock_getres(clocks[i], &resolution));
        CHECK(resolution.tv_sec == 0 && resolution.tv_nsec > 0 && resolution.tv_nsec <= 10 * MS);
    }
    FAILS(clock_gettime(99, &(struct timespec){}), EINVAL);

    // The time of day is the host's: a file in the working folder is stamped by the host.
    long before = nanoseconds(CLOCK_REALTIME) / 1000;
    struct timeval day, day_by_call;
    OK(gettimeofday(&day, NULL));
    OK(syscall(SYS_gettimeofday, &day_by_call, NULL));
    struct stat stamped;
    OK(fstat(OK(open("file", O_WRONLY | O_CREAT, 0600)), &stamped));
    long seconds[] = {time(NULL), syscall(SYS_time, NULL), stamped.st_mtime};
    long after = nanoseconds(CLOCK_REALTIME) / 1000;
    CHECK(before <= day.tv_sec * 1000000 + day.tv_usec && !timercmp(&day_by_call, &day, <));
    CHECK(day_by_call.tv_sec * 1000000 + day_by_call.tv_usec <= after);
    for (int i = 0; i < COUNT(seconds); i++) CHECK(seconds[i] >= before / 1000000 - 1 && seconds[i] <= after / 1000000);

    pthread_t other = start(watch, NULL);
    watch(NULL);
    join(other);
}
