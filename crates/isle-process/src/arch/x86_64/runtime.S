// What a C library would supply: the entry point, and the routines that the compiler calls.

.text
.globl _start, memcpy, memmove, memset, memcmp, bcmp, strlen, rust_eh_personality, _Unwind_Resume

// Applies the image's relocations, all of them relative, before any Rust runs.
_start:
    lea r8, [rip + __ehdr_start]
    lea rax, [rip + _DYNAMIC]
    xor esi, esi
    xor ecx, ecx
1:
    mov rdx, [rax]
    cmp rdx, 7 // DT_RELA
    cmove rsi, [rax + 8]
    cmp rdx, 8 // DT_RELASZ
    cmove rcx, [rax + 8]
    add rax, 16
    test rdx, rdx
    jnz 1b
    add rsi, r8
2:
    sub rcx, 24
    jb 3f
    mov rax, [rsi + rcx]
    mov rdx, [rsi + rcx + 16]
    add rdx, r8
    mov [r8 + rax], rdx
    jmp 2b
3:
    mov rdi, rsp
    mov rsi, r8
    call {boot}

// A fault in these copies is a fault in the kernel, but the routine for a program's memory would report it as EFAULT.
memcpy:
    mov r8, rdi
    call holm_copy
    test eax, eax
    jnz _Unwind_Resume
    mov rax, r8
    ret

memmove:
    mov rax, rdi
    sub rax, rsi
    cmp rax, rdx
    jb 5f
    neg rax
    cmp rax, rdx
    jae memcpy
    // The destination overlaps from below: copy upwards.
    xor ecx, ecx
1:
    lea rax, [rcx + 8]
    cmp rax, rdx
    ja 2f
    mov r8, [rsi + rcx]
    mov [rdi + rcx], r8
    mov rcx, rax
    jmp 1b
2:
    cmp rcx, rdx
    je 7f
    movzx eax, byte ptr [rsi + rcx]
    mov [rdi + rcx], al
    inc rcx
    jmp 2b
4:
    sub rdx, 8
    mov rax, [rsi + rdx]
    mov [rdi + rdx], rax
5:
    cmp rdx, 8
    jae 4b
6:
    sub rdx, 1
    jb 7f
    movzx eax, byte ptr [rsi + rdx]
    mov [rdi + rdx], al
    jmp 6b
7:
    mov rax, rdi
    ret

memset:
    mov r8, rdi
    movzx eax, sil
    mov rcx, rdx
    cmp rdx, 1024
    jae 3f
    mov rsi, 0x0101010101010101
    imul rax, rsi
    movq xmm0, rax
    punpcklqdq xmm0, xmm0
1:
    cmp rcx, 16
    jb 2f
    sub rcx, 16
    movups [rdi + rcx], xmm0
    jmp 1b
2:
    sub rcx, 1
    jb 4f
    mov [rdi + rcx], al
    jmp 2b
3:
    rep stosb
4:
    mov rax, r8
    ret

memcmp:
bcmp:
    xor ecx, ecx
1:
    lea r8, [rcx + 8]
    cmp r8, rdx
    ja 2f
    mov rax, [rdi + rcx]
    cmp rax, [rsi + rcx]
    jne 2f
    mov rcx, r8
    jmp 1b
2:
    xor eax, eax
    cmp rcx, rdx
    je 3f
    movzx eax, byte ptr [rdi + rcx]
    movzx r8d, byte ptr [rsi + rcx]
    inc rcx
    sub eax, r8d
    jz 2b
3:
    ret

strlen:
    mov rax, -1
1:
    inc rax
    cmp byte ptr [rdi + rax], 0
    jne 1b
    ret

// The prebuilt `alloc` names these, but nothing unwinds.
rust_eh_personality:
_Unwind_Resume:
    ud2
