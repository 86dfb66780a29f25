/*
 * C cannot declare a C++ function that returns an object, nor hear of an exception without libgcc.
 * So a stub copies a call's integer arguments to a struct torch_arguments for torch_dispatch, and
 * torch_forward makes the real call from that copy, under a personality routine of our own.
 */
    .text

#define PC_RELATIVE_32_BITS 0x1b

.macro function name
    .p2align 4
    .globl \name
    .hidden \name
\name:
    .cfi_startproc
.endm

#if defined(__x86_64__)

.macro stub index
    endbr64
    mov $\index, %r11d
    jmp torch_enter
.endm

function torch_enter
    .irp word, $0, $0, 24(%rsp), %r9, %r8, %rcx, %rdx, %rsi, %rdi
    pushq \word
    .cfi_adjust_cfa_offset 8
    .endr
    mov %rsp, %rdi
    mov %r11d, %esi
    call torch_dispatch
    add $72, %rsp
    .cfi_adjust_cfa_offset -72
    ret
    .cfi_endproc

function torch_forward
    .cfi_personality PC_RELATIVE_32_BITS, torch_personality
    mov %rsi, %r11
    pushq 48(%rdi)
    .cfi_adjust_cfa_offset 8
    mov 40(%rdi), %r9
    mov 32(%rdi), %r8
    mov 24(%rdi), %rcx
    mov 16(%rdi), %rdx
    mov 8(%rdi), %rsi
    mov (%rdi), %rdi
    call *%r11
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc

#else

.macro stub index
    mov w17, \index
    b torch_enter
.endm

.macro save_frame bytes
    stp x29, x30, [sp, -\bytes]!
    .cfi_def_cfa_offset \bytes
    .cfi_offset x29, -\bytes
    .cfi_offset x30, 8 - \bytes
    mov x29, sp
.endm

.macro return bytes
    ldp x29, x30, [sp], \bytes
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
.endm

function torch_enter
    save_frame 80
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x8, [sp, 64]
    add x0, sp, 16
    mov w1, w17
    bl torch_dispatch
    return 80
    .cfi_endproc

function torch_forward
    .cfi_personality PC_RELATIVE_32_BITS, torch_personality
    save_frame 16
    mov x16, x1
    ldp x6, x8, [x0, 48]
    ldp x4, x5, [x0, 32]
    ldp x2, x3, [x0, 16]
    ldp x0, x1, [x0]
    blr x16
    return 16
    .cfi_endproc

#endif

/* TORCH_STUBS of TORCH_STUB_BYTES each. */
function torch_stubs
    .set index, 0
    .rept 64
    .p2align 4
    stub index
    .set index, index + 1
    .endr
    .cfi_endproc

    .section .note.GNU-stack, "", %progbits
