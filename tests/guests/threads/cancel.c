// Cancellation reaches a thread that is blocked in a call. musl looks at the interrupted address to decide, and glibc
// unwinds through the signal frame. The calls are made hot first.
// also: static musl
#include "check.h"
#include <semaphore.h>

static int ends[2], zero;
static sem_t never;
static atomic_int started, cleaned;

static void clean(void *argument) { cleaned++; }

static void *block(void *way) {
    char byte;
    pthread_cleanup_push(clean, NULL);
    for (int i = 0; i < 2000; i++) EQ(read(zero, &byte, 1), 1);
    started++;
    switch ((long)way) {
    case 0: OK(read(ends[0], &byte, 1)); break;
    case 1: sleep(1000); break;
    case 2: sem_wait(&never); break;
    case 3: poll(NULL, 0, -1); break;
    default: pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); for (;;) {}
    }
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void) {
    OK(pipe(ends));
    zero = OK(open("/dev/zero", O_RDONLY));
    sem_init(&never, 0, 0);
    for (long way = 0; way < 5; way++) {
        pthread_t thread = start(block, (void *)way);
        UNTIL(started > way);
        sleep_ms(2);
        EQ(pthread_cancel(thread), 0);
        EQ(join(thread), PTHREAD_CANCELED);
        EQ(cleaned, way + 1);
    }
}
