// Opening a FIFO is a meeting: a reader waits for a writer, even a silent one, and a signal ends the wait.
#include "folders.h"

static void test(void) {
    OK(mkfifo("fifo", 0600));
    handle(SIGALRM, do_nothing, 0);
    alarm_every_us(3000);
    FAILS(open("fifo", O_RDONLY), EINTR);
    FAILS(open("fifo", O_WRONLY), EINTR);
    alarm_every_us(0);

    atomic_int *stage = map_shared(PAGE);
    pid_t child = CHILD(sleep_ms(5); *stage = 1; int writer = OK(open("fifo", O_WRONLY)); UNTIL(*stage == 2); PUT(writer, "late"));
    int reader = OK(open("fifo", O_RDONLY));
    EQ(atomic_exchange(stage, 2), 1);
    GET(reader, "late");
    EQ(end_of(child), 0);
    GET(reader, "");
    OK(close(reader));

    child = CHILD(OK(open("fifo", O_WRONLY)));
    OK(close(OK(open("fifo", O_RDONLY))));
    EQ(end_of(child), 0);
}
