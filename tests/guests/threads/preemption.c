// A thread or process that never makes a call cannot keep its CPU from the others.
// also: musl-static
#include "check.h"

enum { PLAYERS = 4, ROUNDS = 2 };

static atomic_int *turn;
static atomic_bool done;

static void *take_turns(void *player) {
    for (int round = 0; round < ROUNDS; round++) {
        while (*turn % PLAYERS != (long)player) {}
        ++*turn;
    }
    return NULL;
}

static void *spin(void *argument) {
    while (!done) {}
    return NULL;
}

int main(void) {
    share_one_cpu();
    turn = map_shared(PAGE);
    pid_t child = CHILD(pthread_t other = start(take_turns, (void *)3); take_turns((void *)1); join(other));
    pthread_t other = start(take_turns, (void *)2);
    take_turns((void *)0);
    join(other);
    EQ(end_of(child), 0);
    EQ(*turn, PLAYERS * ROUNDS);

    pthread_t spinner = start(spin, NULL);
    child = CHILD(for (;;) {});
    for (int i = 0; i < 3; i++) sleep_ms(1);
    done = true;
    join(spinner);
    OK(kill(child, SIGKILL));
    EQ(end_of(child), -SIGKILL);
}
