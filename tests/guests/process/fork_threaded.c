// A process forks while its other threads map memory and open files, as Redis does. The child has one thread, and
// finds memory and descriptors in working order.
#include "check.h"

static atomic_bool done;
static atomic_long progress;

static void churn(void) {
    char *memory = map(64 * PAGE);
    CHECK(!memory[5 * PAGE]);
    memory[5 * PAGE] = 1;
    OK(mprotect(memory, PAGE, PROT_NONE));
    int file = OK(open("file", O_RDONLY));
    GET(file, "text");
    OK(close(file));
    OK(munmap(memory, 64 * PAGE));
}

static void *keep_churning(void *argument) {
    for (; !done; progress++) churn(), sched_yield();
    return NULL;
}

static void *fork_often(void *argument) {
    for (int i = 0; i < 10; i++) CHILD_PASSES(long seen = progress; EQ(tid(), getpid()); churn(); EQ(progress, seen));
    return NULL;
}

int main(void) {
    create("file", "text", 0600);
    pthread_t threads[] = {start(keep_churning, NULL), start(keep_churning, NULL)}, forker = start(fork_often, NULL);
    fork_often(NULL);
    join(forker);
    done = true;
    for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
