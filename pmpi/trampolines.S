/*
 * The exported MPI functions. Each jumps through a slot and touches no argument, so one set serves
 * every ABI. An empty slot leads to dispatch_bind, with the argument registers saved around it.
 */
    .text

#if defined(__x86_64__)

.macro jump_through index
    endbr64
    mov dispatch_slots + 8 * \index(%rip), %r11
    test %r11, %r11
    jz 1f
    jmp *%r11
1:  mov $\index, %r11d
    jmp bind_and_jump
.endm

bind_and_jump:
    .cfi_startproc
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %r11d, %edi
    mov 56(%rsp), %rsi
    call dispatch_bind
    mov %rax, %r11
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
    .cfi_endproc

#elif defined(__aarch64__)

.macro jump_through index
    adrp x16, dispatch_slots + 8 * \index
    add x16, x16, :lo12:dispatch_slots + 8 * \index
    ldar x16, [x16]
    cbz x16, 1f
    br x16
1:  mov w17, \index
    b bind_and_jump
.endm

bind_and_jump:
    .cfi_startproc
    stp x29, x30, [sp, -80]!
    .cfi_def_cfa_offset 80
    .cfi_offset x29, -80
    .cfi_offset x30, -72
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    mov w0, w17
    mov x1, x30
    bl dispatch_bind
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp x29, x30, [sp], 80
    .cfi_def_cfa_offset 0
    br x16
    .cfi_endproc

#else
#error "mpyprof runs on x86-64 and aarch64"
#endif

.macro trampoline name, index
    .p2align 5
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
    jump_through \index
    .cfi_endproc
    .size \name, . - \name
.endm

/* Each takes 32 bytes, so dispatch.c finds one from its index. */
    .p2align 5
    .globl dispatch_trampolines
    .hidden dispatch_trampolines
dispatch_trampolines:
#include "pmpi/exports.inc"

    .section .note.GNU-stack, "", %progbits
