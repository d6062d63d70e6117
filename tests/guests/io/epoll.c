// epoll reports levels, edges and single shots, follows the open file, and can itself be watched.
#include "check.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

static int poller;

static int control(int operation, int descriptor, unsigned events) {
    return epoll_ctl(poller, operation, descriptor, &(struct epoll_event){events, {.u64 = 1L << 40 | descriptor}});
}

static void expect(int descriptor, unsigned events) {
    struct epoll_event got[4];
    EQ(epoll_wait(poller, got, 4, -1), 1);
    EQ(got->events, events);
    EQ(got->data.u64, 1L << 40 | descriptor);
}

static int ready(void) { return OK(epoll_wait(poller, (struct epoll_event[4]){}, 4, 0)); }

static void *add_late(void *counter) {
    sleep_ms(3);
    return (void *)(long)OK(control(EPOLL_CTL_ADD, (long)counter, EPOLLIN));
}

int main(void) {
    poller = OK(epoll_create1(EPOLL_CLOEXEC));
    int ends[2];
    OK(pipe(ends));
    OK(control(EPOLL_CTL_ADD, ends[0], EPOLLIN));
    FAILS(control(EPOLL_CTL_ADD, ends[0], EPOLLIN), EEXIST);
    FAILS(control(EPOLL_CTL_MOD, ends[1], EPOLLIN), ENOENT);
    FAILS(control(EPOLL_CTL_ADD, poller, EPOLLIN), EINVAL);
    FAILS(control(EPOLL_CTL_ADD, OK(open("file", O_RDWR | O_CREAT, 0600)), EPOLLIN), EPERM);
    FAILS(epoll_wait(poller, &(struct epoll_event){}, 0, 0), EINVAL);
    long before = now();
    EQ(epoll_wait(poller, &(struct epoll_event){}, 1, 3), 0);
    CHECK(now() - before >= 3 * MS);

    pid_t child = CHILD(sleep_ms(3); PUT(ends[1], "a"));
    expect(ends[0], EPOLLIN), expect(ends[0], EPOLLIN);
    EQ(end_of(child), 0);
    OK(control(EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLET));
    expect(ends[0], EPOLLIN);
    EQ(ready(), 0);
    GET(ends[0], "a");
    PUT(ends[1], "b");
    expect(ends[0], EPOLLIN);
    OK(control(EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLONESHOT));
    expect(ends[0], EPOLLIN);
    PUT(ends[1], "c");
    EQ(ready(), 0);

    OK(control(EPOLL_CTL_MOD, ends[0], EPOLLIN));
    EQ(poll(&(struct pollfd){poller, POLLIN, 0}, 1, 0), 1);
    int copy = OK(dup(ends[0]));
    OK(close(ends[0])), OK(close(ends[1]));
    expect(ends[0], EPOLLIN | EPOLLHUP);
    OK(close(copy));
    EQ(ready(), 0);

    long counter = OK(eventfd(1, 0));
    pthread_t adder = start(add_late, (void *)counter);
    expect(counter, EPOLLIN);
    join(adder);

    // With room for one event, descriptors that stay ready take turns.
    OK(control(EPOLL_CTL_ADD, OK(eventfd(1, 0)), EPOLLIN));
    struct epoll_event first, second;
    EQ(epoll_wait(poller, &first, 1, 0) + epoll_wait(poller, &second, 1, 0), 2);
    CHECK(first.data.u64 != second.data.u64);
    OK(control(EPOLL_CTL_DEL, counter, 0));
    EQ(ready(), 1);

    int inner = poller;
    poller = OK(epoll_create(1));
    OK(control(EPOLL_CTL_ADD, inner, EPOLLIN));
    expect(inner, EPOLLIN);
    FAILS(epoll_ctl(inner, EPOLL_CTL_ADD, poller, &first), ELOOP);
}
