// Threads have their own ids and thread-local data, and can be made and ended without limit.
// also: static musl
#include "check.h"
#include <sys/prctl.h>

static _Thread_local long own = 7;
static pthread_barrier_t all_alive;
static pid_t process, ids[200];
static atomic_int destroyed;
static pthread_key_t key;

static void *live(void *argument) {
    long index = (long)argument;
    EQ(own, 7);
    own = index;
    ids[index] = tid();
    EQ(getpid(), process);
    pthread_barrier_wait(&all_alive);
    EQ(own, index);
    return (void *)(index * 3);
}

static void destroy(void *value) { destroyed++; }

static void *brief(void *argument) {
    pthread_setspecific(key, &key);
    return argument;
}

static void *renamed(void *argument) {
    char name[16];
    OK(prctl(PR_GET_NAME, name));
    STREQ(name, "parent");
    OK(prctl(PR_SET_NAME, "a name that is too long"));
    OK(prctl(PR_GET_NAME, name));
    STREQ(name, "a name that is ");
    return NULL;
}

int main(void) {
    process = getpid();
    EQ(tid(), process);

    pthread_t threads[COUNT(ids)];
    pthread_barrier_init(&all_alive, NULL, COUNT(ids));
    for (long i = 0; i < COUNT(ids); i++) threads[i] = start(live, (void *)i);
    for (int i = 0; i < COUNT(ids); i++) EQ(join(threads[i]), i * 3);
    for (int i = 0; i < COUNT(ids); i++) {
        CHECK(ids[i] != process);
        for (int j = 0; j < i; j++) CHECK(ids[i] != ids[j]);
    }
    EQ(own, 7);
    UNTIL(syscall(SYS_tgkill, process, ids[0], 0) == -1 && errno == ESRCH);

    pthread_key_create(&key, destroy);
    for (long i = 0; i < 200; i++) EQ(join(start(brief, (void *)i)), i);
    for (int i = 0; i < 200; i++) EQ(pthread_detach(start(brief, NULL)), 0);
    UNTIL(destroyed == 400);

    char name[16];
    OK(prctl(PR_SET_NAME, "parent"));
    join(start(renamed, NULL));
    OK(prctl(PR_GET_NAME, name));
    STREQ(name, "parent");
}
