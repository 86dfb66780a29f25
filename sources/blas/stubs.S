/* Each stub leaves its binding in a thread's variable, and goes to that binding's forwarder. */
    .text

#if defined(__x86_64__)

.macro stub index
    endbr64
    mov $\index, %r11d
    jmp enter_binding
.endm

enter_binding:
    .cfi_startproc
    lea kernel_bindings(%rip), %r10
    mov (%r10, %r11, 8), %r11
    mov kernel_called@gottpoff(%rip), %r10
    mov %r11, %fs:(%r10)
    jmp *(%r11)
    .cfi_endproc

#else

.macro stub index
    mov w17, \index
    b enter_binding
.endm

enter_binding:
    .cfi_startproc
    adrp x16, kernel_bindings
    add x16, x16, :lo12:kernel_bindings
    ldr x17, [x16, x17, lsl 3]
    adrp x16, :gottprel:kernel_called
    ldr x16, [x16, :gottprel_lo12:kernel_called]
    mrs x9, tpidr_el0
    str x17, [x9, x16]
    ldr x16, [x17]
    br x16
    .cfi_endproc

#endif

/* KERNEL_STUBS of KERNEL_STUB_BYTES each. */
    .p2align 4
    .globl kernel_stubs
    .hidden kernel_stubs
kernel_stubs:
    .cfi_startproc
    .set index, 0
    .rept 2048
    .p2align 4
    stub index
    .set index, index + 1
    .endr
    .cfi_endproc

    .section .note.GNU-stack, "", %progbits
