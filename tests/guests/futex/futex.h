#pragma once
#include "check.h"
#include <limits.h>
#include <linux/futex.h>

static inline long futex(void *word, int operation, int value, long second, void *other, int third) {
    return syscall(SYS_futex, word, operation, value, second, other, third);
}

// Counts waiters by moving them to where they already are.
static inline long waiters_on(int *word, int private) {
    return OK(futex(word, FUTEX_CMP_REQUEUE | private, 0, INT_MAX, word, *word));
}

static inline void *wait_on(void *word) {
    EQ(futex(word, FUTEX_WAIT_PRIVATE, *(int *)word, 0, NULL, 0), 0);
    return NULL;
}

static inline long wake(int *word, int most) { return OK(futex(word, FUTEX_WAKE_PRIVATE, most, 0, NULL, 0)); }
