// The way from the kernel into a program, and back. GS names the core.

.macro general operation
    \operation r8, 0
    \operation r9, 1
    \operation r10, 2
    \operation r12, 4
    \operation r13, 5
    \operation r14, 6
    \operation r15, 7
    \operation rdi, 8
    \operation rsi, 9
    \operation rbp, 10
    \operation rbx, 11
    \operation rdx, 12
    \operation rax, 13
    \operation rcx, 14
.endm
.macro store register, index
    mov [r11 + 8*\index], \register
.endm
.macro load register, index
    mov \register, [r11 + 8*\index]
.endm

.set SAVED_R11, 8*3
.set SAVED_RCX, 8*14
.set SAVED_RSP, 8*15
.set SAVED_RIP, 8*16
.set SAVED_RFLAGS, 8*17
// The arithmetic flags, the interrupt flag, and the bit that is always set.
.set ORDINARY_FLAGS, 0xad7

.text
.globl holm_leave, holm_leave_end, holm_kicked, holm_return, holm_enter
.hidden holm_leave, holm_leave_end, holm_kicked, holm_return, holm_enter

// r11: the frame. Nothing up to holm_leave_end changes the frame, so a kick that lands here goes to holm_kicked.
.balign 64
holm_leave:
    cmp dword ptr gs:[{kicked}], 0
    jne holm_kicked
.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movaps xmm\n, [r11 + {xmm} + 16*\n]
.endr
    mov rax, [r11 + SAVED_RFLAGS]
    mov rcx, [r11 + SAVED_RIP]
    cmp rcx, [r11 + SAVED_RCX]
    jne 1f
    test eax, ~ORDINARY_FLAGS
    jnz 1f
    // popfq is slow. Adding to the overflow bit sets that flag, and sahf sets the rest.
    mov edx, eax
    shl edx, 20
    and edx, 0x80000000
    add edx, edx
    mov ah, al
    sahf
    general load
    mov rsp, [r11 + SAVED_RSP]
    mov r11, [r11 + SAVED_R11]
    jmp rcx
1:
    mov edx, ss
    push rdx
    push qword ptr [r11 + SAVED_RSP]
    push rax
    mov edx, cs
    push rdx
    push rcx
    general load
    mov r11, [r11 + SAVED_R11]
    iretq
holm_leave_end:

holm_kicked:
    mov eax, {kick}
// eax: the trap. A jump, where a return would put the processor's stack of return addresses out of step.
holm_return:
    mov rsp, gs:[{stack}]
    jmp [rsp]

// A stub jumps here with the return address in rcx, as `syscall` leaves it. r11 is free, and the red zone is not.
.balign 64
holm_enter:
    mov r11, gs:[{frame}]
    mov [r11 + SAVED_RSP], rsp
    mov rsp, gs:[{stack}]
    pushfq
    general store
    pop rax
    mov [r11 + SAVED_RIP], rcx
    mov [r11 + SAVED_RFLAGS], rax
    mov [r11 + SAVED_R11], rax
.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movaps [r11 + {xmm} + 16*\n], xmm\n
.endr
    test eax, ~ORDINARY_FLAGS
    jnz 3f
2:
    mov eax, {call}
    jmp [rsp]
3:
    push 0x202
    popfq
    jmp 2b

.purgem general
.purgem store
.purgem load
