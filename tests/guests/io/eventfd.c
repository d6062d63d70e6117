// An eventfd adds up what is written, and hands it out all at once or one at a time.
#include "check.h"
#include <sys/eventfd.h>

static eventfd_t take(int counter) {
    eventfd_t value;
    OK(eventfd_read(counter, &value));
    return value;
}

int main(void) {
    eventfd_t value;
    int counter = OK(eventfd(2, EFD_NONBLOCK));
    OK(eventfd_write(counter, 5));
    EQ(take(counter), 7);
    FAILS(eventfd_read(counter, &value), EAGAIN);
    FAILS(read(counter, &value, 4), EINVAL);
    FAILS(eventfd_write(counter, UINT64_MAX), EINVAL);
    OK(eventfd_write(counter, UINT64_MAX - 1));
    FAILS(eventfd_write(counter, 1), EAGAIN);
    EQ(poll(&(struct pollfd){counter, POLLOUT, 0}, 1, 0), 0);

    counter = OK(eventfd(0, EFD_SEMAPHORE));
    pid_t child = CHILD(sleep_ms(3); OK(eventfd_write(counter, 2)));
    EQ(take(counter), 1);
    EQ(take(counter), 1);
    EQ(poll(&(struct pollfd){counter, POLLIN, 0}, 1, 0), 0);
    EQ(end_of(child), 0);
}
