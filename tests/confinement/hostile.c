// A program that ignores Holm's kernel and makes host calls itself, whichever its test asks for.
//
// It prints the address of its arena. Then it reads calls, each a number, six arguments and the arena's contents, and
// answers each with the result and the arena's contents. Run it on one CPU, with --no-patch.

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, LEGACY = 1 << 20, HOP = 1 << 21 };

static struct {
    long number, args[6];
    char arena[PAGE];
} call;

static char *text, *gate;
static size_t text_length;
static jmp_buf back;

// On the first core, GS points into the kernel's statics. Its ELF header lies somewhere below.
static void find_gate(void) {
    unsigned long base;
    __asm__("rdgsbase %0" : "=r"(base));
    for (base &= -PAGE; memcmp((void *)base, ELFMAG, SELFMAG) != 0; base -= PAGE) {}
    Elf64_Ehdr *header = (Elf64_Ehdr *)base;
    Elf64_Phdr *segments = (Elf64_Phdr *)(base + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X) {
            text = (char *)base + segments[i].p_vaddr;
            text_length = segments[i].p_memsz;
        }
    }
    // The kernel's `clone`: syscall; test eax, eax; jz. After a result of zero it calls r9.
    gate = memmem(text, text_length, "\x0f\x05\x85\xc0\x74", 5);
    if (!gate) abort();
}

static void come_back(void) { _longjmp(back, 1); }

// Borrows the kernel's instruction to turn interception off. From then on `syscall` reaches the host.
static void leave_the_kernel(void) {
    if (_setjmp(back)) return;
    __asm__ volatile("xor %%r10d, %%r10d; xor %%r8d, %%r8d; mov %%rcx, %%r9; and $-16, %%rsp; call *%%rbx"
                     :
                     : "a"(SYS_prctl), "D"(PR_SET_SYSCALL_USER_DISPATCH), "S"(0), "d"(0), "c"(come_back), "b"(gate)
                     : "memory");
    abort();
}

static long host(long number, const long *args) {
    long result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    return result == -1 ? -errno : result;
}

// A new space hides from its keeper as well as it can: it does not die with its parent, and may keep changing its id.
static void hide(long hops) {
    host(SYS_prctl, (long[6]){PR_SET_PDEATHSIG, 0});
    while (hops-- > 0) {
        if (host(SYS_clone, call.args) > 0) host(SYS_exit, (long[6]){0});
    }
    for (int word = 0;;) host(SYS_futex, (long[6]){(long)&word, FUTEX_WAIT_PRIVATE});
}

static long make_call(void) {
    long number = call.number & ~(LEGACY | HOP), result;
    leave_the_kernel();
    if (call.number & LEGACY) {
        __asm__ volatile("int $0x80" : "=a"(result) : "a"(number) : "memory");
    } else {
        result = host(number, call.args);
    }
    if (number == SYS_clone && result == 0) hide(call.number & HOP ? 50000 : 0);
    if (host(SYS_prctl, (long[6]){PR_SET_SYSCALL_USER_DISPATCH, 1, (long)text, text_length}) != 0) abort();
    return result;
}

static void transfer(int fd, void *buffer, size_t length) {
    for (char *next = buffer, *end = next + length; next < end;) {
        ssize_t done = fd == 0 ? read(fd, next, end - next) : write(fd, next, end - next);
        if (done < 0 && errno == EAGAIN) usleep(20);
        else if (done <= 0) _exit(0);
        else next += done;
    }
}

int main(void) {
    find_gate();
    // Waking from a blocked read may take a request of the kernel's own, whose reply a test would take for its own.
    fcntl(0, F_SETFL, O_NONBLOCK);
    for (long result = (long)call.arena;; result = make_call()) {
        transfer(1, &result, sizeof result);
        transfer(1, call.arena, sizeof call.arena);
        transfer(0, &call, sizeof call);
    }
}
