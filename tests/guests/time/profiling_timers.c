// The timers that profilers use run on CPU time: they fire in a busy program and stand still in a sleeping one.
#include "check.h"

static volatile int fired;

static void count(int number, siginfo_t *info, void *context) { fired++; }

int main(void) {
    int kinds[][2] = {{ITIMER_PROF, SIGPROF}, {ITIMER_VIRTUAL, SIGVTALRM}};
    for (int i = 0; i < COUNT(kinds); i++) {
        fired = 0;
        handle(kinds[i][1], count, 0);
        OK(setitimer(kinds[i][0], &(struct itimerval){{0, 5000}, {0, 25000}}, NULL));
        sleep_ms(40);
        EQ(fired, 0);
        while (fired < 3) {}
        OK(setitimer(kinds[i][0], &(struct itimerval){}, NULL));
    }
}
