// A process outlives its first thread, and any thread can end all the others, whatever they are doing.
// also: static
#include "check.h"

static int ends[2];

static void *outlive(void *first) {
    join((pthread_t)first);
    CHECK(getpid() != tid());
    exit(5);
}

static void *spin(void *argument) { for (;;) {} return NULL; }
static void *call(void *argument) { for (;;) syscall(SYS_getppid); return NULL; }
static void *block(void *argument) { return (void *)read(ends[0], &argument, 1); }

static void *end_all(void *by_signal) {
    sleep_ms(5);
    if (by_signal) raise(SIGTERM);
    _exit(6);
}

static void be_busy(void *by_signal) {
    start(spin, NULL), start(call, NULL), start(block, NULL), start(end_all, by_signal);
    for (;;) pause();
}

int main(void) {
    OK(pipe(ends));
    EQ(end_of(CHILD(start(outlive, (void *)pthread_self()); pthread_exit(NULL))), 5);
    EQ(end_of(CHILD(be_busy(NULL))), 6);
    EQ(end_of(CHILD(be_busy(ends))), -SIGTERM);
    EQ(end_of(CHILD(syscall(SYS_exit, 7))), 7);

    // The dead readers are gone, and take nothing.
    PUT(ends[1], "x");
    GET(ends[0], "x");
}
