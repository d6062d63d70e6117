// A signal for a thread reaches that thread, even while it spins; one for the process reaches a thread that allows it.
// also: musl
#include "check.h"

enum { SIZE = 64 * 1024 };

static atomic_int handled_by, spinner_id;
static atomic_bool done;
static _Thread_local char *own_stack;

static void note(int number, siginfo_t *info, void *context) {
    if (own_stack) CHECK((uintptr_t)__builtin_frame_address(0) - (uintptr_t)own_stack < SIZE);
    handled_by = tid();
}

static void *spin(void *argument) {
    CHECK(is_blocked(SIGUSR1));
    own_stack = map(SIZE);
    OK(sigaltstack(&(stack_t){own_stack, 0, SIZE}, NULL));
    mask(SIG_UNBLOCK, SIGUSR1);
    spinner_id = tid();
    while (!done) {}
    return NULL;
}

static void *is_it_pending(void *argument) { return (void *)is_pending(SIGUSR1); }

static void *take(void *argument) {
    sigset_t wanted = set_of(SIGUSR1);
    return (void *)(long)sigwaitinfo(&wanted, NULL);
}

static void expect(pid_t thread) {
    UNTIL(handled_by);
    EQ(atomic_exchange(&handled_by, 0), thread);
}

int main(void) {
    handle(SIGUSR1, note, SA_ONSTACK);
    handle(SIGURG, note, SA_ONSTACK);
    mask(SIG_BLOCK, SIGUSR1);
    pthread_t spinner = start(spin, NULL);
    UNTIL(spinner_id);
    for (int i = 0; i < 5; i++) {
        EQ(pthread_kill(spinner, SIGURG), 0);
        expect(spinner_id);
        OK(kill(getpid(), SIGUSR1));
        expect(spinner_id);
    }
    raise(SIGUSR1);
    CHECK(is_pending(SIGUSR1) && !join(start(is_it_pending, NULL)));
    done = true;
    join(spinner);
    mask(SIG_UNBLOCK, SIGUSR1);
    expect(tid());

    mask(SIG_BLOCK, SIGUSR1);
    OK(kill(getpid(), SIGUSR1));
    CHECK(join(start(is_it_pending, NULL)));
    EQ(join(start(take, NULL)), SIGUSR1);
    pthread_t taker = start(take, NULL);
    sleep_ms(2);
    OK(kill(getpid(), SIGUSR1));
    EQ(join(taker), SIGUSR1);
    EQ(handled_by, 0);
}
