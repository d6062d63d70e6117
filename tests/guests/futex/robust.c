// When the owner of a robust mutex dies, however it dies, a waiter gets the mutex and is told.
// also: musl
#include "check.h"

static struct { pthread_mutex_t mutex; atomic_bool held; } *shared;

static void *hold(void *argument) {
    EQ(pthread_mutex_lock(&shared->mutex), 0);
    shared->held = true;
    sleep_ms(5);
    return NULL;
}

static void recover(void) {
    UNTIL(shared->held);
    EQ(pthread_mutex_lock(&shared->mutex), EOWNERDEAD);
    EQ(pthread_mutex_consistent(&shared->mutex), 0);
    EQ(pthread_mutex_unlock(&shared->mutex), 0);
    shared->held = false;
}

int main(void) {
    shared = map_shared(PAGE);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    EQ(pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST), 0);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    EQ(pthread_mutex_init(&shared->mutex, &kind), 0);

    pthread_t thread = start(hold, NULL);
    recover();
    join(thread);
    pid_t child = CHILD(hold(NULL));
    recover();
    EQ(end_of(child), 0);
    child = CHILD(hold(NULL); raise(SIGKILL));
    recover();
    EQ(end_of(child), -SIGKILL);
    child = CHILD(hold(NULL); OK(execl("/bin/true", "true", NULL)));
    recover();
    EQ(end_of(child), 0);
}
