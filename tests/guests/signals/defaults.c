// Each signal has its default action, even those that a sandbox might want for itself.
#include "check.h"

static volatile int caught;

static void note(int number, siginfo_t *info, void *context) { caught = number; }

int main(void) {
    no_core_dumps();
    for (int number = 1; number <= SIGRTMAX; number++) {
        if (number == SIGKILL || number == SIGSTOP || (number > SIGSYS && number < SIGRTMIN)) continue;
        handle(number, note, SA_RESETHAND);
        raise(number);
        EQ(caught, number);
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) continue;
        bool harmless = number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
        EQ(end_of(CHILD(raise(number))), harmless ? 0 : -number);
    }
    EQ(end_of(CHILD(abort())), -SIGABRT);

    // A fault cannot be blocked or ignored, and one that has no stack to be handled on is fatal.
    volatile int *volatile nowhere = NULL;
    EQ(end_of(CHILD(handle(SIGSEGV, note, 0); mask(SIG_BLOCK, SIGSEGV); *nowhere = 1)), -SIGSEGV);
    EQ(end_of(CHILD(signal(SIGILL, SIG_IGN); __builtin_trap())), -SIGILL);
    EQ(end_of(CHILD(handle(SIGSEGV, note, 0); __asm__ volatile("mov $4096, %rsp; push %rax"))), -SIGSEGV);
}
