// poll and select report what is ready, what is closed and what is invalid, and wake when that changes.
// also: musl
#include "check.h"
#include <sys/select.h>

static int events_of(int descriptor, int events, int timeout) {
    struct pollfd entry = {descriptor, events, -1};
    int ready = OK(poll(&entry, 1, timeout));
    EQ(ready, entry.revents != 0);
    return entry.revents;
}

int main(void) {
    int ends[2], file = OK(open("file", O_RDWR | O_CREAT, 0600));
    OK(pipe2(ends, O_NONBLOCK));
    EQ(events_of(ends[0], POLLIN, 1), 0);
    EQ(events_of(ends[1], POLLIN | POLLOUT, -1), POLLOUT);
    EQ(events_of(file, POLLIN | POLLOUT, -1), POLLIN | POLLOUT);
    EQ(events_of(99, POLLIN, -1), POLLNVAL);
    EQ(events_of(-1, POLLIN, 0), 0);

    static char chunk[MIB];
    OK(write(ends[1], chunk, sizeof chunk));
    EQ(events_of(ends[1], POLLOUT, 0), 0);
    pid_t child = CHILD(sleep_ms(3); OK(read(ends[0], chunk, sizeof chunk)));
    EQ(events_of(ends[1], POLLOUT, -1), POLLOUT);
    EQ(end_of(child), 0);

    int pipes[50][2];
    struct pollfd entries[50];
    fd_set readable, writable;
    FD_ZERO(&readable);
    FD_ZERO(&writable);
    for (int i = 0; i < 50; i++) {
        OK(pipe(pipes[i]));
        entries[i] = (struct pollfd){pipes[i][0], POLLIN, 0};
        FD_SET(pipes[i][0], &readable);
    }
    child = CHILD(sleep_ms(3); PUT(pipes[37][1], "x"));
    struct timeval left = {100, 0};
    EQ(syscall(SYS_select, pipes[49][1], &readable, NULL, NULL, &left), 1);
    CHECK(left.tv_sec >= 70 && left.tv_sec < 100);
    EQ(poll(entries, 50, -1), 1);
    for (int i = 0; i < 50; i++) CHECK(!!FD_ISSET(pipes[i][0], &readable) == (i == 37) && entries[i].revents == (i == 37));
    EQ(end_of(child), 0);
    FD_SET(file, &readable), FD_SET(file, &writable);
    EQ(select(FD_SETSIZE, &readable, &writable, NULL, NULL), 3);
    OK(close(file));
    FAILS(select(FD_SETSIZE, &readable, NULL, NULL, NULL), EBADF);

    OK(close(pipes[37][1]));
    EQ(events_of(pipes[37][0], POLLIN, -1), POLLIN | POLLHUP);
    OK(close(pipes[0][0]));
    EQ(events_of(pipes[0][1], 0, -1), POLLERR);
    child = CHILD(sleep_ms(3));
    OK(close(ends[1]));
    EQ(events_of(ends[0], POLLIN, -1), POLLHUP);
    EQ(end_of(child), 0);
}
