// A child has a copy of private memory, shares shared memory and open files, and inherits what fork(2) lists.
// also: static musl no-pie
#include "check.h"

static int data = 1;

int main(void) {
    int *heap = malloc(8 * MIB), *shared = map_shared(PAGE), on_stack = 1, gate[2];
    memset(heap, 1, 8 * MIB);
    int file = OK(open("file", O_RDWR | O_CREAT, 0600)), closed = OK(dup(file));
    OK(pipe(gate));
    OK(mkdir("folder", 0700));
    umask(027);
    handle(SIGUSR1, do_nothing, 0);
    mask(SIG_BLOCK, SIGUSR2);
    raise(SIGUSR2);

    pid_t parent = getpid(), child = OK(fork());
    if (!child) {
        GET(gate[0], "go");
        CHECK(getppid() == parent && getpid() != parent && tid() == getpid());
        CHECK(data == 1 && is_all(heap, 1, 8 * MIB) && *shared == 2);
        CHECK(is_blocked(SIGUSR2) && !is_pending(SIGUSR2));
        raise(SIGUSR1);
        EQ(umask(0), 027);
        data = on_stack = heap[0] = 3, *shared = getpid();
        PUT(file, "child");
        OK(close(closed));
        OK(chdir("folder"));
        signal(SIGUSR1, SIG_DFL);
        _exit(0);
    }
    data = *shared = 2;
    memset(heap, 2, 8 * MIB);
    PUT(gate[1], "go");
    EQ(end_of(child), 0);
    CHECK(data == 2 && on_stack == 1 && is_all(heap, 2, 8 * MIB) && *shared == child);
    EQ(lseek(closed, 0, SEEK_CUR), 5);
    STREQ(contents("file"), "child");
    EQ(umask(0), 027);
    raise(SIGUSR1);

    CHILD_PASSES(for (int depth = 0; depth < 10; depth++) { pid_t next = OK(fork()); if (next) _exit(end_of(next)); });
    pid_t children[40];
    for (int i = 0; i < COUNT(children); i++) children[i] = CHILD(char byte; OK(read(gate[0], &byte, 1)); _exit(i));
    EQ(write(gate[1], heap, COUNT(children)), COUNT(children));
    for (int i = 0; i < COUNT(children); i++) EQ(end_of(children[i]), i);
}
