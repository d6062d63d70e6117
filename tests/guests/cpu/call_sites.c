// Calls work from any kind of site while several threads heat them at once: at every alignment, across a page, next
// to a jump target, and with a stack pointer that points nowhere.
// also: no-pie musl-static
#include "check.h"

enum { THREADS = 3, SITES = 64, STRIDE = 129 };

extern char sites[];
long across_pages(void), jump_target(long skip), twice(void), without_stack(void), live_nops(void);

__asm__(".text; .p2align 6\n"
        "sites: .rept 64; .cfi_startproc; mov $186, %eax; syscall; ret; .cfi_endproc; .nops 121; .endr\n"
        ".p2align 12; .skip 4090, 0xcc\n"
        "across_pages: mov $186, %eax; syscall; ret; .p2align 5\n"
        "jump_target: mov %rdi, %rax; test %rdi, %rdi; jnz 1f; mov $186, %eax; syscall; 1: ret; .p2align 5\n"
        "twice: mov $186, %eax; syscall; mov $186, %eax; syscall; ret; .p2align 5\n"
        "without_stack: mov %rsp, %rdx; xor %esp, %esp; mov $186, %eax; syscall; mov %rdx, %rsp; ret; .p2align 5\n"
        // These no-ops follow a jump, like padding, but are run.
        "live_nops: mov $186, %eax; syscall; jmp 1f; 1: .nops 15; ret; .p2align 5\n");

static pthread_barrier_t together;

static void *heat(void *argument) {
    pid_t own = tid();
    for (int site = 0; site < SITES; site++) {
        if (site % 8 == 0) pthread_barrier_wait(&together);
        for (int i = 0; i < 300; i++) EQ(((long (*)(void))(sites + site * STRIDE))(), own);
    }
    for (int i = 0; i < 2000; i++) {
        EQ(across_pages(), own);
        EQ(jump_target(0), own);
        EQ(jump_target(5), 5);
        EQ(twice(), own);
        EQ(without_stack(), own);
        EQ(live_nops(), own);
    }
    return NULL;
}

int main(void) {
    pthread_barrier_init(&together, NULL, THREADS);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) threads[i] = start(heat, NULL);
    for (int i = 0; i < THREADS; i++) join(threads[i]);
}
