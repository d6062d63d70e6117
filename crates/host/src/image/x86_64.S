// Maps the kernel image and jumps to it. It is copied into a file of its own and runs first in a new process, followed
// by the words that `loader` in mod.rs writes. The stack is left as the host made it.

.pushsection .rodata
.globl holm_loader_start, holm_loader_end
.hidden holm_loader_start, holm_loader_end
.balign 8
holm_loader_start:
    lea rbx, [rip + 4f]
    xor r12d, r12d
    mov r13, [rbx]
    add rbx, 8
1:
    // The first mapping is the whole image, wherever the host likes. The others are placed in it.
    mov rdi, [rbx]
    add rdi, r12
    mov rsi, [rbx + 8]
    mov rdx, [rbx + 16]
    mov r10, [rbx + 24]
    mov r8, [rbx + 32]
    mov r9, [rbx + 40]
    mov eax, {mmap}
    syscall
    test rax, rax
    js 3f
    test r12, r12
    cmovz r12, rax
    // Clears what follows the segment's bytes on their last page.
    lea rdi, [rax + rsi]
    mov rcx, [rbx + 48]
    xor eax, eax
    rep stosb
    add rbx, 56
    dec r13
    jnz 1b

    mov rdi, r8
    mov eax, {close}
    syscall
    add r12, [rbx]
    jmp r12
3:
    mov edi, {failed}
    mov eax, {exit}
    syscall
.balign 8
4:
holm_loader_end:
.popsection
