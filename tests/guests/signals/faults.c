// A fault's handler learns its cause, address and trap number, and can edit the context and resume, as a JVM does.
// also: static musl
#include "check.h"

static siginfo_t seen;
static volatile long trap, error, fault_address, where, resume_at;

static void skip(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    seen = *info;
    trap = registers[REG_TRAPNO], error = registers[REG_ERR], fault_address = registers[REG_CR2];
    where = registers[REG_RIP];
    registers[REG_RIP] = resume_at;
    registers[REG_RAX] = 42;
}

// Runs one faulting instruction, with `operand` in %rcx, and yields its address.
#define FAULT(instruction, operand) ({ long rax = 1, at; \
    __asm__ volatile("lea 2f(%%rip), %1; mov %1, %2; lea 1f(%%rip), %1; 1: " instruction "; 2:" \
                     : "+a"(rax), "=&r"(at), "=m"(resume_at) : "c"(operand) : "rdx", "memory"); \
    EQ(rax, 42); at; })
#define SAW(number, code, trap_number) ({ EQ(seen.si_signo, number); EQ(seen.si_code, code); EQ(trap, trap_number); })

static void repair(int number, siginfo_t *info, void *context) {
    OK(mprotect((void *)((long)info->si_addr & -PAGE), PAGE, RW));
    ucontext_t *interrupted = context;
    sigaddset(&interrupted->uc_sigmask, SIGUSR2);
    interrupted->uc_mcontext.fpregs->_xmm[3].element[0] = 77;
    interrupted->uc_mcontext.gregs[REG_EFL] |= 1;
}

static void *fault_in_every_way(void *argument) {
    enum { WRITE = 2, FETCH = 16 };
    char *page = OK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    long at = FAULT("mov (%%rcx), %%al", 24L);
    SAW(SIGSEGV, SEGV_MAPERR, 14);
    CHECK(where == at && seen.si_addr == (void *)24 && fault_address == 24 && !(error & WRITE));
    at = FAULT("mov %%al, (%%rcx)", page + 9);
    SAW(SIGSEGV, SEGV_ACCERR, 14);
    CHECK(where == at && seen.si_addr == page + 9 && error & WRITE);
    FAULT("jmp *%%rcx", page);
    SAW(SIGSEGV, SEGV_ACCERR, 14);
    CHECK(where == (long)page && seen.si_addr == page && error & FETCH);
    FAULT("mov (%%rcx), %%al", 1L << 62);
    SAW(SIGSEGV, SI_KERNEL, 13);
    at = FAULT("divl %%ecx", 0);
    SAW(SIGFPE, FPE_INTDIV, 0);
    EQ(seen.si_addr, at);
    at = FAULT("ud2", 0);
    SAW(SIGILL, ILL_ILLOPN, 6);
    EQ(seen.si_addr, at);
    at = FAULT("int3", 0);
    SAW(SIGTRAP, SI_KERNEL, 3);
    EQ(where, at + 1);
    char *empty = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, OK(open("empty", O_RDWR | O_CREAT, 0600)), 0));
    FAULT("mov (%%rcx), %%al", empty + 5);
    SAW(SIGBUS, BUS_ADRERR, 14);
    EQ(seen.si_addr, empty + 5);
    return page;
}

int main(void) {
    int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    for (int i = 0; i < COUNT(numbers); i++) handle(numbers[i], skip, 0);
    fault_in_every_way(NULL);
    char *page = join(start(fault_in_every_way, NULL));

    handle(SIGSEGV, repair, 0);
    int vector;
    bool carry;
    __asm__ volatile("pcmpeqd %%xmm3, %%xmm3; clc; movb $5, (%2); setc %1; movd %%xmm3, %0"
                     : "=r"(vector), "=q"(carry) : "r"(page) : "xmm3", "memory");
    CHECK(*page == 5 && vector == 77 && carry && is_blocked(SIGUSR2));
}
