// Signals that land in a loop of calls see only the program's own addresses, and no call is lost or made twice.
// also: no-pie musl
#include "check.h"

// Writes `byte` to `file` until *stop is set, and returns the sum of the results.
long write_until(int file, const char *byte, volatile int *stop);
extern char write_until_end[];

__asm__(".text; .p2align 6\n"
        "write_until: .cfi_startproc\n"
        "  mov %rdx, %r8; xor %r9d, %r9d; mov $1, %edx\n"
        "1: mov $1, %eax; syscall\n"
        "  add %rax, %r9; cmpl $0, (%r8); je 1b\n"
        "  mov %r9, %rax; xor %r8d, %r8d; ret; .cfi_endproc\n"
        "write_until_end: .p2align 6\n");

static const char marker[] = "x";
static volatile int stop, landed;

static void look(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    bool in_loop = registers[REG_R8] == (long)&stop && registers[REG_RSI] == (long)marker && !stop;
    if (!in_loop) return;
    long at = registers[REG_RIP];
    if (at < (long)write_until || at >= (long)write_until_end) FAIL("a signal in the loop reports %#lx", at);
    if (++landed == 300) stop = 1;
}

int main(void) {
    handle(SIGALRM, look, SA_RESTART);
    int null = OK(open("/dev/null", O_WRONLY)), file = OK(open("file", O_WRONLY | O_CREAT, 0600)), ends[2];
    alarm_every_us(100);
    CHECK(write_until(null, marker, &stop) > 0);

    stop = landed = 0;
    long written = write_until(file, marker, &stop);
    EQ(lseek(file, 0, SEEK_CUR), written);

    // The pipe fills, so these calls also block and restart.
    OK(pipe(ends));
    long *received = map_shared(PAGE);
    pid_t reader = CHILD(close(ends[1]); static char chunk[65536];
                         for (long got; (got = OK(read(ends[0], chunk, sizeof chunk))); sleep_ms(5)) *received += got);
    stop = landed = 0;
    written = write_until(ends[1], marker, &stop);
    alarm_every_us(0);
    close(ends[1]);
    EQ(end_of(reader), 0);
    EQ(*received, written);
}
