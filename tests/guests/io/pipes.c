// Pipes keep order, block when full, keep small writes whole, and report the other end's closing.
// also: musl-static
#include "check.h"

enum { WRITERS = 4, RECORDS = 100, RECORD = 4000 };

static int ends[2];
static char big[MIB];

static void *write_records(void *letter) {
    char record[RECORD];
    memset(record, (long)letter, sizeof record);
    for (int i = 0; i < RECORDS; i++) EQ(write(ends[1], record, sizeof record), sizeof record);
    return NULL;
}

static void read_exactly(char *into, size_t length) {
    for (size_t got, done = 0; done < length; done += got) CHECK(got = OK(read(ends[0], into + done, length - done)));
}

int main(void) {
    OK(pipe2(ends, O_NONBLOCK));
    struct stat status;
    OK(fstat(ends[0], &status));
    CHECK(S_ISFIFO(status.st_mode));
    FAILS(lseek(ends[0], 0, SEEK_SET), ESPIPE);
    FAILS(read(ends[1], big, 1), EBADF);
    FAILS(read(ends[0], big, 1), EAGAIN);
    EQ(read(ends[0], big, 0), 0);
    EQ(writev(ends[1], (struct iovec[]){{"ab", 2}, {"", 0}, {"cde", 3}}, 3), 5);
    int waiting;
    OK(ioctl(ends[0], FIONREAD, &waiting));
    EQ(waiting, 5);
    GET(ends[0], "abcde");
    EQ(fcntl(ends[1], F_GETPIPE_SZ), 65536);
    EQ(fcntl(ends[1], F_SETPIPE_SZ, 100000), 131072);
    EQ(write(ends[1], big, sizeof big), 131072);
    FAILS(write(ends[1], big, 1), EAGAIN);

    OK(pipe(ends));
    pid_t child = CHILD(for (int i = 0; i < MIB; i++) big[i] = i % 251; EQ(write(ends[1], big, MIB), MIB));
    read_exactly(big, MIB);
    for (int i = 0; i < MIB; i++) EQ(big[i], (char)(i % 251));
    EQ(end_of(child), 0);

    child = CHILD(pthread_t other = start(write_records, (void *)'c'); write_records((void *)'d'); join(other); sleep_ms(3));
    pthread_t threads[] = {start(write_records, (void *)'a'), start(write_records, (void *)'b')};
    for (int i = 0; i < WRITERS * RECORDS; i++) {
        read_exactly(big, RECORD);
        CHECK(is_all(big, *big, RECORD));
    }
    join(threads[0]), join(threads[1]);
    OK(close(ends[1]));
    EQ(read(ends[0], big, 1), 0);
    EQ(end_of(child), 0);

    OK(pipe(ends));
    child = CHILD(close(ends[0]); for (;;) OK(write(ends[1], big, MIB)));
    read_exactly(big, 1);
    OK(close(ends[0]));
    EQ(end_of(child), -SIGPIPE);
    mask(SIG_BLOCK, SIGPIPE);
    FAILS(write(ends[1], big, 1), EPIPE);
    CHECK(is_pending(SIGPIPE));
}
