// Interval timers and POSIX timers fire on time, report what is left and count overruns. Children have none.
// also: static musl
#include "check.h"

static atomic_int fired;

static void count(int number, siginfo_t *info, void *context) { fired++; }
static void on_thread(union sigval value) { fired = value.sival_int; }

static timer_t arm(clockid_t clock, struct sigevent event, int flags, struct timespec first, long period) {
    timer_t timer;
    OK(timer_create(clock, &event, &timer));
    OK(timer_settime(timer, flags, &(struct itimerspec){timespec_of(period), first}, NULL));
    return timer;
}

int main(void) {
    EQ(alarm(100), 0);
    CHILD_PASSES(EQ(alarm(0), 0));
    struct itimerval interval;
    OK(getitimer(ITIMER_REAL, &interval));
    CHECK(interval.it_value.tv_sec >= 70 && interval.it_value.tv_sec <= 100 && !timerisset(&interval.it_interval));
    CHECK(alarm(0) >= 70);

    handle(SIGALRM, count, 0);
    long before = now();
    alarm_every_us(2000);
    while (fired < 5) {}
    CHECK(now() - before >= 10 * MS);
    OK(setitimer(ITIMER_REAL, &(struct itimerval){}, &interval));
    EQ(interval.it_interval.tv_usec, 2000);
    fired = 0;
    sleep_ms(6);
    EQ(fired, 0);

    mask(SIG_BLOCK, SIGRTMIN);
    sigset_t wanted = set_of(SIGRTMIN);
    siginfo_t info;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN, .sigev_value = {7}};
    timer_t timer = arm(CLOCK_MONOTONIC, event, 0, timespec_of(MS), MS);
    CHILD_PASSES(sleep_ms(10); CHECK(!is_pending(SIGRTMIN)));
    UNTIL(is_pending(SIGRTMIN));
    EQ(sigwaitinfo(&wanted, &info), SIGRTMIN);
    CHECK(info.si_code == SI_TIMER && info.si_value.sival_int == 7 && info.si_overrun >= 5);
    EQ(timer_getoverrun(timer), info.si_overrun);
    OK(timer_delete(timer));
    while (sigtimedwait(&wanted, NULL, &(struct timespec){}) > 0) {}

    before = now();
    timer = arm(CLOCK_REALTIME, event, TIMER_ABSTIME, in_ms(CLOCK_REALTIME, 5), 0);
    EQ(sigwaitinfo(&wanted, &info), SIGRTMIN);
    CHECK(now() - before >= 5 * MS);
    struct itimerspec left;
    OK(timer_gettime(timer, &left));
    CHECK(!left.it_value.tv_sec && !left.it_value.tv_nsec);

    timer = arm(CLOCK_MONOTONIC, (struct sigevent){.sigev_notify = SIGEV_NONE}, 0, (struct timespec){100, 0}, 0);
    OK(timer_gettime(timer, &left));
    CHECK(left.it_value.tv_sec >= 70 && left.it_value.tv_sec <= 100);
    event = (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_thread, .sigev_value = {99}};
    arm(CLOCK_MONOTONIC, event, 0, timespec_of(MS), 0);
    UNTIL(fired == 99);
    FAILS(syscall(SYS_timer_delete, 12345), EINVAL);
}
