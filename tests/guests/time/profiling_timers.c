// The timers that profilers use run on CPU time: they fire in a busy program and stand still in a sleeping one.
#include "check.h"

static volatile int fired;

static _Thread_local volatile bool sampled;
static atomic_int unsampled = 2;

static void count(int number, siginfo_t *info, void *context) { fired++, sampled = true; }

static void *work_until_all_are_sampled(void *argument) {
    while (!sampled) {}
    for (unsampled--; unsampled;) {}
    return NULL;
}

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
    OK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
    pthread_t first = start(work_until_all_are_sampled, NULL), second = start(work_until_all_are_sampled, NULL);
    join(first), join(second);
}
