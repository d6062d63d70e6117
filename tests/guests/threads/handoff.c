// A thread that has always slept after waking its partner stops doing so, and spins instead. The partner still runs.
#include "check.h"

static int requests[2], replies[2];
static atomic_int served;

static void *serve(void *argument) {
    for (char byte; OK(read(requests[0], &byte, 1));) served++, PUT(replies[1], "r");
    return NULL;
}

int main(void) {
    OK(pipe(requests)), OK(pipe(replies));
    pthread_t server = start(serve, NULL);
    for (int asked = 1; asked <= 5000; asked++) {
        PUT(requests[1], "q");
        while (asked % 500 == 0 && served < asked) {}
        GET(replies[0], "r");
    }
    OK(close(requests[1]));
    join(server);
    EQ(served, 5000);
}
