// Real-time signals queue in order with their values, and each signal says who sent it and how.
// also: musl
#include "check.h"

static siginfo_t last;
static volatile int count, values[40];

static void note(int number, siginfo_t *info, void *context) {
    EQ(info->si_signo, number);
    last = *info;
    values[count++] = info->si_value.sival_int;
}

static void expect(int code, pid_t sender) {
    UNTIL(count == 1);
    count = 0;
    EQ(last.si_code, code);
    EQ(last.si_pid, sender);
    EQ(last.si_uid, getuid());
}

int main(void) {
    pid_t self = getpid();
    handle(SIGUSR1, note, 0);
    OK(kill(self, SIGUSR1));
    expect(SI_USER, self);
    OK(syscall(SYS_tgkill, self, tid(), SIGUSR1));
    expect(SI_TKILL, self);
    pid_t child = CHILD(OK(sigqueue(self, SIGUSR1, (union sigval){.sival_ptr = &last})));
    expect(SI_QUEUE, child);
    EQ(last.si_value.sival_ptr, &last);
    EQ(end_of(child), 0);

    struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    OK(sigaction(SIGRTMIN, &action, NULL));
    OK(sigaction(SIGRTMAX, &action, NULL));
    OK(sigprocmask(SIG_SETMASK, &action.sa_mask, NULL));
    for (int i = 0; i < 20; i++) {
        OK(sigqueue(self, SIGRTMAX, (union sigval){20 + i}));
        OK(sigqueue(self, SIGRTMIN, (union sigval){i}));
    }
    mask(SIG_SETMASK, 0);
    EQ(count, 40);
    for (int i = 0; i < 40; i++) EQ(values[i], i);
}
