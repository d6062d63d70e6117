// A program may rewrite or replace code whose calls are hot, as JIT compilers and UCX do, and gets what it wrote.
// also: no-pie
#include "check.h"

#define RX (PROT_READ | PROT_EXEC)

// Aligned functions with padding between them; the second has no padding within reach.
long padded(void), crowded(void);
__asm__(".text; .p2align 12\n"
        "padded: .cfi_startproc; mov $39, %eax; syscall; ret; .cfi_endproc; .p2align 6\n"
        ".p2align 12; .cfi_startproc; .rept 100; inc %rdx; .endr\n"
        "crowded: mov $39, %eax; syscall; cmp $-4096, %rax; .rept 100; inc %rdx; .endr; ret; .cfi_endproc\n"
        ".p2align 12\n");

static void hot(void *code, long result) {
    for (int i = 0; i < 3000; i++) EQ(((long (*)(void))code)(), result);
}

static void edit(void *code, int offset, const char *bytes, size_t length) {
    void *page = (void *)((long)code & -PAGE);
    OK(mprotect(page, PAGE, RW));
    memcpy((char *)code + offset, bytes, length);
    OK(mprotect(page, PAGE, RX));
}

static void rewrite(void *code) {
    hot(code, getpid());
    CHILD_PASSES(hot(code, getpid()); edit(code, 1, "\x66", 1); hot(code, getuid()));
    hot(code, getpid());
    edit(code, 1, "\x6e", 1); // another call
    hot(code, getppid());
    edit(code, 7, "\x48\xff\xc0\xc3\xcc\xcc\xcc\xcc\xcc", 9); // inc %rax; ret
    hot(code, getppid() + 1);
    edit(code, 10, "\x48\xff\xc0\x48\xff\xc0\x48\xff\xc0\x48\xff\xc0\xc3", 13); // what was padding comes alive
    hot(code, getppid() + 5);
    edit(code, 5, "\x90\x90", 2); // no call at all
    hot(code, 0x6e + 5);
}

int main(void) {
    static const char original[] = "\xb8\x27\0\0\0\x0f\x05\xc3\x0f\x1f\x84\0\0\0\0\0";
    rewrite(padded);
    rewrite(crowded);
    char *jit = map(PAGE);
    edit(jit, 0, original, 16);
    rewrite(jit);

    // Code that stays writable changes with no call in between.
    OK(mmap(jit, PAGE, RX | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
    memcpy(jit, original, 16);
    hot(jit, getpid());
    memcpy(jit + 7, "\x48\xff\xc0\x48\xff\xc0\x48\xff\xc0\xc3", 10);
    hot(jit, getpid() + 3);

    // A file is never changed by running it, and code still works after it has moved.
    int file = OK(open("code", O_RDWR | O_CREAT, 0700));
    EQ(write(file, original, 16), 16);
    for (int shared = 0; shared < 2; shared++) {
        OK(mmap(jit, PAGE, RX, MAP_FIXED | (shared ? MAP_SHARED : MAP_PRIVATE), file, 0));
        hot(jit, getpid());
        CHECK(!memcmp(contents("code"), original, 16));
        jit = OK(mremap(jit, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map(PAGE)));
        hot(jit, getpid());
    }
    EQ(pwrite(file, "\x6e", 1, 1), 1);
    hot(jit, getppid());

    // UCX puts a jump at the start of the C library's own functions.
    pid_t (*volatile library)(void) = getppid;
    hot(library, getppid());
    char *page = (char *)((long)library & -PAGE);
    OK(mprotect(page, 2 * PAGE, RX | PROT_WRITE));
    memcpy(library, "\x48\xb8\x2a\0\0\0\0\0\0\0\xc3", 11);
    OK(mprotect(page, 2 * PAGE, RX));
    hot(library, 42);
}
