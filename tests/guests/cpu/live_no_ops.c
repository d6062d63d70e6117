// No-ops near a hot call that look like padding, but are executed: after another hot call, and at a function's entry.
#include "check.h"

long two_calls(int second), one_call(void), traceable(void);

asm(".text\n.p2align 8\n.fill 320, 1, 0x50\n.p2align 6\n"
    "two_calls: mov %edi, %edx\n xor %esi, %esi\n mov $39, %eax\n syscall\n .p2align 4\n"
    "test %edx, %edx\n jz 1f\n mov $110, %eax\n syscall\n add %rax, %rsi\n"
    "1: mov %rsi, %rax\n ret\n .p2align 3\n nopl 0x100(%rax, %rax, 1)\n .fill 320, 1, 0x50\n"
    ".p2align 6\n one_call: xor %esi, %esi\n xor %edi, %edi\n xor %edx, %edx\n mov $39, %eax\n syscall\n ret\n"
    ".p2align 4\n traceable: .fill 8, 1, 0x90\n mov $7, %eax\n ret\n .fill 320, 1, 0x50\n");

int main(void) {
    long (*volatile from_afar)(void) = traceable;
    for (int i = 0; i < 100; i++) EQ(two_calls(0), 0);
    for (int i = 0; i < 100; i++) EQ(two_calls(1), getppid());
    for (int i = 0; i < 100; i++) {
        EQ(one_call(), getpid());
        EQ(from_afar(), 7);
    }

    // Hot code whose file is cut short can still be unmapped.
    unsigned char code[PAGE];
    memset(code, 0x50, PAGE);
    memcpy(code + 512, "\xb8\x27\0\0\0\x0f\x05\xc3\x0f\x1f\x84\0\0\0\0\0", 16);
    int file = OK(memfd_create("code", 0));
    EQ(write(file, code, PAGE), PAGE);
    char *mapped = OK(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0));
    for (int i = 0; i < 100; i++) EQ(((long (*)(void))(mapped + 512))(), getpid());
    OK(ftruncate(file, 0));
    OK(munmap(mapped, PAGE));
}
