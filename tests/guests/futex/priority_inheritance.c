// A priority-inheriting futex holds its owner's id and passes straight to a waiter.
#include "futex.h"

static atomic_int word;
static pthread_mutex_t mutex;
static volatile long sum;

static long operate(int operation, struct timespec *deadline) { return futex(&word, operation, 0, (long)deadline, NULL, 0); }

static void *refused(void *argument) {
    FAILS(operate(FUTEX_TRYLOCK_PI_PRIVATE, NULL), EAGAIN);
    FAILS(operate(FUTEX_UNLOCK_PI_PRIVATE, NULL), EPERM);
    struct timespec soon = in_ms(CLOCK_REALTIME, 5);
    FAILS(operate(FUTEX_LOCK_PI_PRIVATE, &soon), ETIMEDOUT);
    return NULL;
}

static void *take(void *argument) {
    OK(operate(FUTEX_LOCK_PI_PRIVATE, NULL));
    EQ(word & FUTEX_TID_MASK, tid());
    OK(operate(FUTEX_UNLOCK_PI_PRIVATE, NULL));
    return NULL;
}

static void *add(void *argument) {
    for (int i = 0; i < 100; i++) {
        EQ(pthread_mutex_lock(&mutex), 0);
        long before = sum;
        if (i % 50 == 0) sleep_ms(1);
        sum = before + 1;
        EQ(pthread_mutex_unlock(&mutex), 0);
    }
    return NULL;
}

int main(void) {
    OK(operate(FUTEX_LOCK_PI_PRIVATE, NULL));
    EQ(word, tid());
    FAILS(operate(FUTEX_LOCK_PI_PRIVATE, NULL), EDEADLK);
    pthread_t taker = start(take, NULL);
    UNTIL(word & FUTEX_WAITERS);
    join(start(refused, NULL));
    OK(operate(FUTEX_UNLOCK_PI_PRIVATE, NULL));
    join(taker);
    EQ(word, 0);

    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    EQ(pthread_mutex_init(&mutex, &kind), 0);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) threads[i] = start(add, NULL);
    for (int i = 0; i < 4; i++) join(threads[i]);
    EQ(sum, 400);
}
