// A handler interrupts a blocked call; SA_RESTART resumes those that signal(7) lists and no others.
// also: musl
#include "check.h"
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/select.h>

enum { FUTEX_WAIT_PRIVATE = 128 };

static int ends[2], gate[2], holder, word;
static volatile int ticks;
static void (*volatile release)(void);

// Lets the blocked call finish only after it has been interrupted a few times.
static void tick(int number, siginfo_t *info, void *context) {
    if (!release || ++ticks < 4) return;
    void (*action)(void) = release;
    release = NULL, ticks = 0;
    action();
}

static void fill_pipe(void) { PUT(ends[1], "x"); }
static void open_gate(void) { PUT(gate[1], "x"); }
static void unlock(void) { OK(flock(holder, LOCK_UN)); }
static void change_word(void) { word = 1; }

int main(void) {
    OK(pipe(ends)), OK(pipe(gate));
    pid_t child = CHILD(GET(gate[0], "x"));
    holder = OK(open("lock", O_RDWR | O_CREAT, 0600));
    OK(flock(holder, LOCK_EX));
    int locker = OK(open("lock", O_RDWR)), poller = OK(epoll_create1(0));
    static char big[4 * MIB];

    handle(SIGALRM, tick, 0);
    alarm_every_us(1000);
    FAILS(read(ends[0], big, 1), EINTR);
    FAILS(waitpid(child, NULL, 0), EINTR);
    FAILS(flock(locker, LOCK_EX), EINTR);
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL), EINTR);

    handle(SIGALRM, tick, SA_RESTART);
    release = fill_pipe;
    EQ(read(ends[0], big, 1), 1);
    release = open_gate;
    EQ(waitpid(child, NULL, 0), child);
    release = unlock;
    OK(flock(locker, LOCK_EX));
    release = change_word;
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL), EAGAIN);

    FAILS(pause(), EINTR);
    FAILS(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1), EINTR);
    FAILS(select(0, NULL, NULL, NULL, NULL), EINTR);
    FAILS(epoll_wait(poller, &(struct epoll_event){}, 1, -1), EINTR);
    struct timespec left;
    FAILS(nanosleep(&(struct timespec){100, 0}, &left), EINTR);
    CHECK(left.tv_sec >= 70 && left.tv_sec <= 100);

    // A write that has made progress reports it.
    ssize_t written;
    UNTIL((written = write(ends[1], big, sizeof big)) > 0);
    CHECK(written < (ssize_t)sizeof big);
}
