// A wait compares, sleeps and times out; a wake wakes no more than it was asked to, and only matching bits.
#include "futex.h"

static int word;

static void *wait_for_bits(void *bits) {
    EQ(futex(&word, FUTEX_WAIT_BITSET_PRIVATE, 0, 0, NULL, (long)bits), 0);
    return NULL;
}

int main(void) {
    FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 1, 0, NULL, 0), EAGAIN);
    FAILS(futex((char *)&word + 1, FUTEX_WAIT_PRIVATE, 0, 0, NULL, 0), EINVAL);
    FAILS(futex(NULL, FUTEX_WAIT_PRIVATE, 0, 0, NULL, 0), EFAULT);
    FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 0, (long)&(struct timespec){0, -1}, NULL, 0), EINVAL);
    FAILS(futex(&word, FUTEX_WAIT_BITSET_PRIVATE, 0, 0, NULL, 0), EINVAL);
    FAILS(futex(&word, 99, 0, 0, NULL, 0), ENOSYS);
    EQ(wake(&word, 1), 0);

    long before = now();
    FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 0, (long)&(struct timespec){0, 5 * MS}, NULL, 0), ETIMEDOUT);
    CHECK(now() - before >= 5 * MS);
    for (int real = 0; real < 2; real++) {
        clockid_t clock = real ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        long deadline = nanoseconds(clock) + 5 * MS;
        struct timespec at = timespec_of(deadline);
        int operation = FUTEX_WAIT_BITSET_PRIVATE | (real ? FUTEX_CLOCK_REALTIME : 0);
        FAILS(futex(&word, operation, 0, (long)&at, NULL, FUTEX_BITSET_MATCH_ANY), ETIMEDOUT);
        CHECK(nanoseconds(clock) >= deadline);
    }
    EQ(wake(&word, 1), 0);

    pthread_t threads[5];
    for (long i = 0; i < 5; i++) threads[i] = start(wait_for_bits, (void *)(1L << i));
    UNTIL(waiters_on(&word, FUTEX_PRIVATE_FLAG) == 5);
    EQ(futex(&word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, 0, NULL, 1 << 8), 0);
    EQ(futex(&word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, 0, NULL, 1 << 1 | 1 << 3), 2);
    join(threads[1]), join(threads[3]);
    EQ(wake(&word, 1), 1);
    EQ(wake(&word, INT_MAX), 2);
    join(threads[0]), join(threads[2]), join(threads[4]);
}
