// A thread that waits for a file lock or a FIFO leaves its CPU to the thread that will release it.
#include "check.h"
#include <sys/file.h>

static void *take_flock(void *argument) { return (void *)(long)flock(OK(open("file", O_RDWR)), LOCK_EX); }

static void *take_range(void *argument) {
    return (void *)(long)fcntl(OK(open("file", O_RDWR)), F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
}

static void *read_fifo(void *argument) {
    GET(OK(open("fifo", O_RDONLY)), "through");
    return NULL;
}

int main(void) {
    share_one_cpu();
    int file = OK(open("file", O_RDWR | O_CREAT, 0600));
    OK(flock(file, LOCK_EX));
    OK(fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
    OK(mkfifo("fifo", 0600));
    pthread_t waiters[] = {start(take_flock, NULL), start(take_range, NULL), start(read_fifo, NULL)};
    sleep_ms(10);
    int fifo = OK(open("fifo", O_WRONLY));
    sleep_ms(10);
    for (int i = 0; i < COUNT(waiters); i++) EQ(pthread_tryjoin_np(waiters[i], NULL), EBUSY);
    PUT(fifo, "through");
    OK(close(file));
    for (int i = 0; i < COUNT(waiters); i++) EQ(join(waiters[i]), 0);
}
