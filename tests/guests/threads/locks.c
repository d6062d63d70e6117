// The C library's locks exclude, wake and time out under contention.
// also: static musl
#include "check.h"
#include <semaphore.h>

enum { THREADS = 6, ROUNDS = 50, ADDS = 400 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static volatile long sum, turn, left, right;

static void *contend(void *argument) {
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < ADDS; i++) {
            pthread_mutex_lock(&mutex);
            sum = sum + 1;
            pthread_mutex_unlock(&mutex);
        }
        pthread_barrier_wait(&barrier);
        EQ(sum, (round + 1) * THREADS * ADDS);

        pthread_rwlock_wrlock(&rwlock);
        left++, right++;
        pthread_rwlock_unlock(&rwlock);
        pthread_rwlock_rdlock(&rwlock);
        EQ(left, right);
        pthread_rwlock_unlock(&rwlock);

        pthread_mutex_lock(&mutex);
        while (turn % THREADS != (long)argument) pthread_cond_wait(&turn_changed, &mutex);
        turn++;
        pthread_cond_broadcast(&turn_changed);
        pthread_mutex_unlock(&mutex);
        sem_post(&semaphore);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void *time_out(void *argument) {
    struct timespec soon = in_ms(CLOCK_REALTIME, 5);
    EQ(pthread_mutex_timedlock(&mutex, &soon), ETIMEDOUT);
    return NULL;
}

int main(void) {
    pthread_barrier_init(&barrier, NULL, THREADS);
    sem_init(&semaphore, 0, 0);
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) threads[i] = start(contend, (void *)i);
    for (int i = 0; i < THREADS * ROUNDS; i++) OK(sem_wait(&semaphore));
    for (int i = 0; i < THREADS; i++) join(threads[i]);
    EQ(turn, THREADS * ROUNDS);
    EQ(left, THREADS * ROUNDS);

    struct timespec soon = in_ms(CLOCK_REALTIME, 5);
    FAILS(sem_timedwait(&semaphore, &soon), ETIMEDOUT);
    pthread_mutex_lock(&mutex);
    soon = in_ms(CLOCK_REALTIME, 5);
    EQ(pthread_cond_timedwait(&turn_changed, &mutex, &soon), ETIMEDOUT);
    join(start(time_out, NULL));
}
