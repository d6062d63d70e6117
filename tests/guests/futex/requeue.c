// Requeueing moves waiters to another word without waking them; FUTEX_WAKE_OP changes one word and wakes on two.
#include "futex.h"

static int first, second;

static long wake_op(int operation) { return OK(futex(&first, FUTEX_WAKE_OP_PRIVATE, 1, 1, &second, operation)); }

int main(void) {
    pthread_t threads[6];
    for (int i = 0; i < 6; i++) threads[i] = start(wait_on, &first);
    UNTIL(waiters_on(&first, FUTEX_PRIVATE_FLAG) == 6);
    FAILS(futex(&first, FUTEX_CMP_REQUEUE_PRIVATE, 1, 2, &second, 1), EAGAIN);
    EQ(futex(&first, FUTEX_CMP_REQUEUE_PRIVATE, 1, 2, &second, 0), 3);
    OK(futex(&first, FUTEX_REQUEUE_PRIVATE, 0, 1, &second, 0));
    EQ(waiters_on(&first, FUTEX_PRIVATE_FLAG), 2);
    EQ(waiters_on(&second, FUTEX_PRIVATE_FLAG), 3);

    EQ(wake_op(FUTEX_OP(FUTEX_OP_SET, 5, FUTEX_OP_CMP_NE, 0)), 1);
    EQ(second, 5);
    EQ(wake_op(FUTEX_OP(FUTEX_OP_ADD, -7, FUTEX_OP_CMP_EQ, 5)), 2);
    EQ(second, -2);
    EQ(wake_op(FUTEX_OP(FUTEX_OP_ANDN, 6, FUTEX_OP_CMP_GT, 0)), 0);
    EQ(second, -8);
    EQ(wake_op(FUTEX_OP((FUTEX_OP_OR | FUTEX_OP_OPARG_SHIFT), 2, FUTEX_OP_CMP_LT, -1)), 1);
    EQ(second, -4);
    EQ(wake_op(FUTEX_OP(FUTEX_OP_XOR, -1, FUTEX_OP_CMP_GE, 0)), 0);
    EQ(second, 3);
    EQ(wake(&first, INT_MAX), 0);
    EQ(wake(&second, INT_MAX), 1);
    for (int i = 0; i < 6; i++) join(threads[i]);
}
