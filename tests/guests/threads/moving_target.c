// A thread that sleeps and wakes all the time is moved from CPU to CPU by another, and ends up where it was last put.
#include "check.h"

static atomic_int id, done;

static void *doze(void *argument) {
    for (id = tid(); !done;) nanosleep(&(struct timespec){0, 1000}, NULL);
    sleep_ms(1);
    return (void *)(long)sched_getcpu();
}

int main(void) {
    cpu_set_t all, one;
    OK(sched_getaffinity(0, sizeof all, &all));
    pthread_t thread = start(doze, NULL);
    UNTIL(id);
    int cpu = 0;
    for (long end = now() + 300 * MS; now() < end;) {
        do cpu = (cpu + 1) % CPU_SETSIZE; while (!CPU_ISSET(cpu, &all));
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        OK(sched_setaffinity(id, sizeof one, &one));
    }
    done = 1;
    EQ(join(thread), cpu);
}
