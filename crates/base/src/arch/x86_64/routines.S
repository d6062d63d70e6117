.text
.globl holm_copy, holm_store_pair, holm_zero, holm_exchange, holm_fault, holm_switch, holm_suspend, holm_resume
.hidden holm_copy, holm_store_pair, holm_zero, holm_exchange, holm_fault, holm_switch, holm_suspend, holm_resume

// A fault between here and holm_fault continues there, so none of these routines touches the stack.

// rdi: to, rsi: from, rdx: length. Returns 0, and keeps r8.
.balign 64
holm_copy:
    cmp rdx, 16
    jae 3f
    cmp edx, 8
    jb 1f
    mov rax, [rsi]
    mov rcx, [rsi + rdx - 8]
    mov [rdi], rax
    mov [rdi + rdx - 8], rcx
    xor eax, eax
    ret
1:
    cmp edx, 4
    jb 2f
    mov eax, [rsi]
    mov ecx, [rsi + rdx - 4]
    mov [rdi], eax
    mov [rdi + rdx - 4], ecx
    xor eax, eax
    ret
2:
    sub edx, 1
    jb 6f
    movzx eax, byte ptr [rsi + rdx]
    mov [rdi + rdx], al
    jmp 2b
3:
    cmp rdx, 768
    jae 5f
    movups xmm1, [rsi + rdx - 16]
    xor ecx, ecx
    sub edx, 16
4:
    movups xmm0, [rsi + rcx]
    movups [rdi + rcx], xmm0
    add ecx, 16
    cmp ecx, edx
    jb 4b
    movups [rdi + rdx], xmm1
    xor eax, eax
    ret
5:
    mov rcx, rdx
    rep movsb
6:
    xor eax, eax
    ret

// rdi: to, si: two bytes. Returns 0.
holm_store_pair:
    mov [rdi], si
    xor eax, eax
    ret

// rdi: memory, rsi: length. Returns 0.
holm_zero:
    mov rcx, rsi
    xor eax, eax
    rep stosb
    ret

// rdi: word, esi: expected value, edx: new value. Returns the value found.
holm_exchange:
    mov eax, esi
    lock cmpxchg [rdi], edx
    ret

holm_fault:
    mov rax, -1
    ret

.macro push_callee_saved
.irp register, rbp, rbx, r12, r13, r14, r15
    push \register
.endr
.endm

// rdi: where to leave this stack, rsi: where to take the next from. It leaves first, so that two cores that swap
// fibers do not wait for each other.
holm_switch:
    push_callee_saved
    mov [rdi], rsp
    mov rdi, rsi
1:
    xor eax, eax
    xchg rax, [rdi]
    test rax, rax
    jnz 2f
    pause
    jmp 1b
2:
    mov rdi, rax
// rdi: a suspended stack.
holm_resume:
    mov rsp, rdi
.irp register, r15, r14, r13, r12, rbx, rbp
    pop \register
.endr
    ret

// rdi: an argument, rsi: another stack's top, rdx: a function to call there with the argument and this stack.
holm_suspend:
    push_callee_saved
    xchg rsi, rsp
    call rdx
    mov rdi, rax
    jmp holm_resume

.purgem push_callee_saved
