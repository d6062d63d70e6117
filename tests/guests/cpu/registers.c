// A system call changes RAX, RCX and R11 and nothing else: no other register, no flag, no byte of the red zone.
// It holds when the site is cold, when it is hot, when the call switches threads and when it runs a handler.
// also: no-pie musl-static
#include "check.h"

enum { RAX, RDI, RSI, RDX, R10, R8, R9, RBX, RBP, R12, R13, R14, R15, FLAGS, RCX, R11, RED_ZONE, WORDS = RED_ZONE + 16 };
enum { ARITHMETIC_FLAGS = 0x8d5, DIRECTION_FLAG = 0x400 };

long before[WORDS], after[WORDS];
void call_with_registers(void);
extern char after_syscall[];

__asm__(
    ".macro each_register action\n"
    "  .set index, 0\n"
    "  .irp name, rax, rdi, rsi, rdx, r10, r8, r9, rbx, rbp, r12, r13, r14, r15\n"
    "    \\action \\name, index\n"
    "    .set index, index + 1\n"
    "  .endr\n"
    ".endm\n"
    ".macro load name, index; mov before + 8 * \\index(%rip), %\\name; .endm\n"
    ".macro store name, index; mov %\\name, after + 8 * \\index(%rip); .endm\n"
    ".macro each_red_word action\n"
    "  .set index, 0\n"
    "  .rept 16\n"
    "    \\action index\n"
    "    .set index, index + 1\n"
    "  .endr\n"
    ".endm\n"
    ".macro load_red index; load rcx, (16 + \\index); mov %rcx, 8 * \\index - 128(%rsp); .endm\n"
    ".macro store_red index; mov 8 * \\index - 128(%rsp), %rcx; store rcx, (16 + \\index); .endm\n"
    ".text; .p2align 6\n"
    "call_with_registers: .cfi_startproc\n"
    "  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
    "  pushq before + 8 * 13(%rip); popfq\n"
    "  each_red_word load_red\n"
    "  each_register load\n"
    "  jmp 1f; .p2align 6, 0xcc\n"
    "1: syscall\n"
    "after_syscall: jmp 2f; .p2align 5\n" // dead padding, as a compiler leaves it
    "2: each_register store\n"
    "  store rcx, 14; store r11, 15\n"
    "  each_red_word store_red\n"
    "  pushfq; popq after + 8 * 13(%rip); cld\n"
    "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret; .cfi_endproc\n");

static void check_call(long result, long number, long first, long second, long third) {
    for (int i = 0; i < WORDS; i++) before[i] = random() << 33 ^ random();
    before[RAX] = number, before[RDI] = first, before[RSI] = second, before[RDX] = third;
    long flags = before[FLAGS] & (ARITHMETIC_FLAGS | DIRECTION_FLAG);
    before[FLAGS] = flags;
    call_with_registers();
    EQ(after[RAX], result);
    EQ(after[FLAGS] & (ARITHMETIC_FLAGS | DIRECTION_FLAG), flags);
    EQ(after[R11] & (ARITHMETIC_FLAGS | DIRECTION_FLAG), flags);
    EQ(after[RCX], after_syscall);
    for (int i = RDI; i < WORDS; i++)
        if ((i < FLAGS || i >= RED_ZONE) && after[i] != before[i]) FAIL("call %ld changed word %d", number, i);
}

static volatile int handled;
static int there[2], back[2];

static void count(int number, siginfo_t *info, void *context) {
    CHECK(!(__builtin_ia32_readeflags_u64() & DIRECTION_FLAG));
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    EQ(registers[REG_RIP], after_syscall);
    EQ(registers[REG_R13], before[R13]);
    handled++;
}

static void *echo(void *argument) {
    for (char byte; OK(read(there[0], &byte, 1));) PUT(back[1], "x");
    return NULL;
}

int main(void) {
    share_one_cpu();
    pid_t self = getpid();
    handle(SIGUSR1, count, 0);
    OK(pipe(there)), OK(pipe(back));
    pthread_t other = start(echo, NULL);
    for (int i = 0; i < 1000; i++) {
        char byte = 0;
        check_call(self, SYS_getpid, 0, 0, 0);
        check_call(-EBADF, SYS_close, -1, 0, 0);
        check_call(0, SYS_tgkill, self, self, SIGUSR1);
        check_call(1, SYS_write, there[1], (long)&byte, 1);
        check_call(1, SYS_read, back[0], (long)&byte, 1);
        EQ(byte, 'x');
    }
    EQ(handled, 1000);
    for (int i = 0; i < 20000; i++) check_call(self, SYS_getpid, 0, 0, 0);
    OK(close(there[1]));
    join(other);
}
