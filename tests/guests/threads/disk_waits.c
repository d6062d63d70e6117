// Threads that wait for a disk at once, more of them than there are CPUs, come back with their data, their affinity
// and their signals.
#include "check.h"

enum { THREADS = 6, ROUNDS = 8 };
static int cpu;
static atomic_int handled;

static void count(int number, siginfo_t *info, void *context) { handled++; }

static void *write_and_sync(void *name) {
    int file = OK(open(name, O_RDWR | O_CREAT, 0600));
    OK(ftruncate(file, PAGE));
    char *page = OK(mmap(NULL, PAGE, RW, MAP_SHARED, file, 0));
    for (int round = 0; round < ROUNDS; round++) {
        page[round] = 'a' + round;
        OK(round % 2 ? fsync(file) : msync(page, PAGE, MS_SYNC));
        EQ(sched_getcpu(), cpu);
    }
    GET(file, "abcdefgh");
    UNTIL(handled == THREADS);
    return NULL;
}

int main(void) {
    pin_to(cpu = OK(sched_getcpu()));
    handle(SIGUSR1, count, SA_RESTART);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) threads[i] = start(write_and_sync, TEXT("file%d", i));
    sched_yield();
    for (int i = 0; i < THREADS; i++) EQ(pthread_kill(threads[i], SIGUSR1), 0);
    for (int i = 0; i < THREADS; i++) join(threads[i]);
}
