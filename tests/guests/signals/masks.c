// Masks hold signals back, handlers run with the mask their action asks for, and returning restores it.
// also: static musl
#include "check.h"

static volatile int calls, depth, deepest;
static volatile bool own_blocked, other_blocked;

static void note(int number, siginfo_t *info, void *context) {
    calls++;
    own_blocked = is_blocked(SIGUSR1);
    other_blocked = is_blocked(SIGUSR2);
    CHECK(!sigismember(&((ucontext_t *)context)->uc_sigmask, SIGUSR1));
    mask(SIG_BLOCK, SIGHUP);
}

static void again(int number, siginfo_t *info, void *context) {
    if (++depth > deepest) deepest = depth;
    if (++calls < 5) raise(number);
    depth--;
}

int main(void) {
    struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO, .sa_mask = set_of(SIGUSR2)}, old;
    OK(sigaction(SIGUSR1, &action, NULL));
    OK(sigaction(SIGUSR1, NULL, &old));
    CHECK(old.sa_sigaction == note && old.sa_flags & SA_SIGINFO && sigismember(&old.sa_mask, SIGUSR2));

    mask(SIG_SETMASK, SIGUSR1);
    raise(SIGUSR1), raise(SIGUSR1);
    CHECK(calls == 0 && is_pending(SIGUSR1));
    mask(SIG_UNBLOCK, SIGUSR1);
    EQ(calls, 1);
    CHECK(own_blocked && other_blocked);
    CHECK(!is_pending(SIGUSR1) && !is_blocked(SIGUSR1) && !is_blocked(SIGUSR2) && !is_blocked(SIGHUP));

    handle(SIGUSR1, note, SA_NODEFER | SA_RESETHAND);
    OK(kill(getpid(), SIGUSR1));
    CHECK(calls == 2 && !own_blocked && !other_blocked);
    CHECK(signal(SIGUSR1, SIG_IGN) == SIG_DFL);

    for (int nested = 0; nested < 2; nested++) {
        calls = 0;
        handle(SIGUSR1, again, nested ? SA_NODEFER : 0);
        raise(SIGUSR1);
        EQ(calls, 5);
        EQ(deepest, nested ? 5 : 1);
    }

    // Ignoring a signal drops it even if it is pending.
    mask(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    signal(SIGUSR1, SIG_IGN);
    CHECK(!is_pending(SIGUSR1));

    mask(SIG_BLOCK, SIGKILL), mask(SIG_BLOCK, SIGSTOP);
    CHECK(!is_blocked(SIGKILL) && !is_blocked(SIGSTOP));
    FAILS(sigaction(SIGKILL, &action, NULL), EINVAL);
    FAILS(syscall(SYS_rt_sigaction, 65, NULL, &old, 8), EINVAL);
    FAILS(syscall(SYS_rt_sigprocmask, 9, &action.sa_mask, NULL, 8), EINVAL);
    FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &action.sa_mask, NULL, 4), EINVAL);
    FAILS(kill(getpid(), 65), EINVAL);
}
