// A program gets on with its work under hundreds of fast timers, and cannot pass its limit on queued signals by
// posing as one.
#include "check.h"

int main(void) {
    mask(SIG_BLOCK, SIGRTMIN);
    CHILD_PASSES(for (int i = 0; i < 400; i++) {
        timer_t timer;
        struct sigevent event = {.sigev_notify = i % 2 ? SIGEV_NONE : SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
        OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
        OK(timer_settime(timer, 0, &(struct itimerspec){{0, 10000}, {0, 10000}}, NULL));
    } for (long end = now() + 20 * MS; now() < end;) getppid(); CHECK(is_pending(SIGRTMIN)));

    OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){100, 100}));
    siginfo_t info = {.si_code = SI_TIMER};
    for (int i = 0; i < 200; i++) syscall(SYS_rt_sigqueueinfo, getpid(), SIGRTMIN, &info);
    FAILS(syscall(SYS_rt_sigqueueinfo, getpid(), SIGRTMIN, &info), EAGAIN);
}
