// Each thread keeps its x87, SSE, AVX and AVX-512 state across calls, switches, pre-emption, handlers and fork.
// also: musl-static
#include "check.h"

enum { SSE, AVX, AVX512 };

typedef struct {
    unsigned char vectors[32][64];
    uint16_t masks[8];
    double x87[2];
    uint32_t mxcsr;
    uint16_t x87_control;
} State;

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define EACH(list, instruction) ".irp n," list "; " instruction "; .endr; "

// Loads `in`, makes the call (or spins, if the number is negative, until *first equals `second`), and stores `out`.
#define AROUND_CALL(load, store, end) __asm__ volatile( \
    load "fldl 2064(%[in]); fldl 2072(%[in]); ldmxcsr 2080(%[in]); fldcw 2084(%[in]); " \
    "test %%rax, %%rax; js 2f; syscall; jmp 3f; .p2align 5; 2: cmp %%esi, (%%rdi); jne 2b; 3: " \
    store "fnstcw 2084(%[out]); stmxcsr 2080(%[out]); fstpl 2072(%[out]); fstpl 2064(%[out]); " end \
    : "+a"(number) : [in] "r"(&in), [out] "r"(&out), "D"(first), "S"(second), "d"(third) \
    : "rcx", "r11", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
      "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

static int widest;
static pid_t self;
static atomic_int turn;
static int ends[2][2];

static void set_control(uint32_t mxcsr, uint16_t x87) { __asm__ volatile("ldmxcsr %0; fldcw %1" ::"m"(mxcsr), "m"(x87)); }

static long keeps_state(int width, long number, long first, long second, long third) {
    static _Thread_local unsigned long seed;
    State in = {}, out = {};
    seed += (long)&seed;
    for (int i = 0; i < (width == AVX512 ? 32 : 16); i++)
        for (int j = 0; j < 16 << width; j++) in.vectors[i][j] = (seed = seed * 6364136223846793005 + 1) >> 56;
    if (width == AVX512) memcpy(in.masks, in.vectors[20] + 7, sizeof in.masks);
    in.x87[0] = seed >> 40, in.x87[1] = seed >> 50;
    in.mxcsr = 0x1f80 | (seed >> 32 & 0xe03f);
    in.x87_control = 0x37f | (seed >> 48 & 0xc00);

    long call = number;
    if (width == SSE)
        AROUND_CALL(EACH(LOW, "movups 64*\\n(%[in]), %%xmm\\n"), EACH(LOW, "movups %%xmm\\n, 64*\\n(%[out])"), "");
    else if (width == AVX)
        AROUND_CALL(EACH(LOW, "vmovups 64*\\n(%[in]), %%ymm\\n"), EACH(LOW, "vmovups %%ymm\\n, 64*\\n(%[out])"), "vzeroupper");
    else
        AROUND_CALL(EACH(LOW "," HIGH, "vmovups 64*\\n(%[in]), %%zmm\\n") EACH("0,1,2,3,4,5,6,7", "kmovw 2048+2*\\n(%[in]), %%k\\n"),
                    EACH(LOW "," HIGH, "vmovups %%zmm\\n, 64*\\n(%[out])") EACH("0,1,2,3,4,5,6,7", "kmovw %%k\\n, 2048+2*\\n(%[out])"),
                    "vzeroupper");
    set_control(0x1f80, 0x37f);
    for (int at = 0; at < 2086; at++)
        if (((char *)&in)[at] != ((char *)&out)[at]) FAIL("call %ld at width %d changed byte %d of the state", call, width, at);
    return number;
}

// A handler starts with clean control words, and whatever it does to the state is undone.
static void scramble(int number, siginfo_t *info, void *context) {
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    EQ(x87, 0x37f);
    EQ(__builtin_ia32_stmxcsr(), 0x1f80);
    keeps_state(widest, SYS_getpid, 0, 0, 0);
    set_control(0x7f80, 0xf7f);
    if (number == SIGALRM) turn = -1;
}

// The two players use different widths in turn, since a switch may save only what is live.
static void *play(void *argument) {
    long player = (long)argument;
    char byte = 0;
    for (int i = 0; i < 600; i++) {
        int width = (player ? i : i / 3) % (widest + 1);
        EQ(keeps_state(width, SYS_write, ends[player][1], (long)&byte, 1), 1);
        EQ(keeps_state(width, SYS_read, ends[!player][0], (long)&byte, 1), 1);
        EQ(keeps_state(width, SYS_tgkill, self, tid(), SIGUSR1), 0);
        EQ(keeps_state(width, SYS_getpid, 0, 0, 0), self);
    }
    for (int width = SSE; width <= widest; width++) {
        EQ(keeps_state(width, SYS_sched_yield, 0, 0, 0), 0);
        EQ(keeps_state(width, SYS_nanosleep, (long)&(struct timespec){0, 100000}, 0, 0), 0);
        EQ(keeps_state(width, SYS_access, (long)"/usr/bin", F_OK, 0), 0);
        keeps_state(width, -1, (long)&turn, 2 * width + player, 0);
        turn++;
    }
    return NULL;
}

int main(void) {
    widest = __builtin_cpu_supports("avx512f") ? AVX512 : __builtin_cpu_supports("avx") ? AVX : SSE;
    self = getpid();
    share_one_cpu();
    OK(pipe(ends[0])), OK(pipe(ends[1]));
    handle(SIGUSR1, scramble, 0);
    pthread_t other = start(play, (void *)1);
    play(NULL);
    join(other);

    handle(SIGALRM, scramble, 0);
    for (int width = SSE; width <= widest; width++) {
        turn = 0;
        alarm_every_us(2000);
        keeps_state(width, -1, (long)&turn, -1, 0);
        alarm_every_us(0);
        pid_t child = keeps_state(width, SYS_fork, 0, 0, 0);
        if (!child) _exit(0);
        EQ(end_of(child), 0);
    }
}
