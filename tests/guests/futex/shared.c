// A shared futex is known by its page, not by its address; a private one belongs to its process.
#include "futex.h"
#include <semaphore.h>

static void expect_wake(int *waited, int *woken) {
    pid_t child = CHILD(EQ(futex(waited, FUTEX_WAIT, 0, 0, NULL, 0), 0));
    UNTIL(waiters_on(woken, 0) == 1);
    EQ(futex(woken + 1, FUTEX_WAKE, 1, 0, NULL, 0), 0);
    EQ(futex(woken, FUTEX_WAKE, 1, 0, NULL, 0), 1);
    EQ(end_of(child), 0);
}

// Maps the file's second page twice, through different descriptors and at different offsets.
static void expect_wake_through(int file, int again) {
    OK(ftruncate(file, 2 * PAGE));
    char *whole = OK(mmap(NULL, 2 * PAGE, RW, MAP_SHARED, file, 0));
    expect_wake((int *)(whole + PAGE), OK(mmap(NULL, PAGE, RW, MAP_SHARED, again, PAGE)));
}

int main(void) {
    int *anonymous = map_shared(PAGE);
    expect_wake(anonymous, anonymous);
    int memory = OK(memfd_create("futex", 0));
    expect_wake_through(memory, memory);
    char *paths[] = {"file", TEXT("/dev/shm/holm-futex-%d", getpid())};
    for (int i = 0; i < COUNT(paths); i++) {
        int file = OK(open(paths[i], O_RDWR | O_CREAT, 0600)), again = OK(open(paths[i], O_RDWR));
        OK(unlink(paths[i]));
        expect_wake_through(file, again);
    }

    static int own;
    pthread_t waiter = start(wait_on, &own);
    UNTIL(waiters_on(&own, FUTEX_PRIVATE_FLAG) == 1);
    CHILD_PASSES(EQ(wake(&own, 1), 0); EQ(futex(&own, FUTEX_WAKE, 1, 0, NULL, 0), 0));
    EQ(wake(&own, 1), 1);
    join(waiter);

    // Python's multiprocessing rests on this: glibc writes, links and maps a file in /dev/shm.
    char *name = TEXT("/holm-semaphore-%d", getpid());
    pid_t child = CHILD(sem_t *opened; UNTIL(opened = sem_open(name, 0)); sleep_ms(5); OK(sem_post(opened)));
    map(MIB);
    sem_t *made = sem_open(name, O_CREAT | O_EXCL, 0600, 0);
    CHECK(made != SEM_FAILED);
    CHECK(sem_open(name, O_CREAT | O_EXCL, 0600, 0) == SEM_FAILED && errno == EEXIST);
    OK(sem_wait(made));
    OK(sem_unlink(name));
    EQ(end_of(child), 0);
}
