// The calls that wait for a signal, or swap the mask while they wait, lose none and put the mask back.
// also: musl
#include "check.h"
#include <sys/epoll.h>
#include <sys/select.h>

static volatile int calls;

static void note(int number, siginfo_t *info, void *context) {
    calls++;
    CHECK(sigismember(&((ucontext_t *)context)->uc_sigmask, SIGUSR1));
}

#define TAKES_PENDING(call) ({ calls = 0; raise(SIGUSR1); FAILS(call, EINTR); CHECK(calls == 1 && is_blocked(SIGUSR1)); })

int main(void) {
    pid_t self = getpid();
    sigset_t none = set_of(0), wanted = set_of(SIGUSR1);
    handle(SIGUSR1, note, SA_RESTART);
    mask(SIG_BLOCK, SIGUSR1);
    TAKES_PENDING(sigsuspend(&none));
    TAKES_PENDING(ppoll(NULL, 0, NULL, &none));
    TAKES_PENDING(pselect(0, NULL, NULL, NULL, NULL, &none));
    TAKES_PENDING(epoll_pwait(OK(epoll_create1(0)), &(struct epoll_event){}, 1, -1, &none));
    EQ(ppoll(NULL, 0, &(struct timespec){0, MS}, &none), 0);
    CHECK(is_blocked(SIGUSR1));

    // An ignored signal does not end the wait.
    pid_t child = CHILD(sleep_ms(3); kill(self, SIGWINCH); sleep_ms(3); kill(self, SIGUSR1));
    FAILS(sigsuspend(&none), EINTR);
    EQ(calls, 2);
    EQ(end_of(child), 0);

    siginfo_t info;
    FAILS(sigtimedwait(&wanted, &info, &(struct timespec){0, 0}), EAGAIN);
    long before = now();
    FAILS(sigtimedwait(&wanted, &info, &(struct timespec){0, 5 * MS}), EAGAIN);
    CHECK(now() - before >= 5 * MS);
    child = CHILD(sleep_ms(3); sigqueue(self, SIGUSR1, (union sigval){42}));
    EQ(sigwaitinfo(&wanted, &info), SIGUSR1);
    CHECK(info.si_pid == child && info.si_value.sival_int == 42 && calls == 2 && !is_pending(SIGUSR1));
    EQ(end_of(child), 0);

    // A signal that is ignored by default can still be waited for while it is blocked.
    mask(SIG_BLOCK, SIGCHLD);
    wanted = set_of(SIGCHLD);
    child = CHILD(_exit(3));
    EQ(sigwaitinfo(&wanted, &info), SIGCHLD);
    CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 3);
    EQ(end_of(child), 3);
}
