/* The shortcuts of shortcuts.h. The offsets that are used here are checked in shortcuts.c. */
#define BINDING_TARGET 8
#define BINDING_GATE 24
#define BINDING_FIRST_COUNTDOWN 32
#define THREAD_COUNTDOWNS 8
#define GUARD_COMPUTE_FRAME 8
#define TOPIC_KERNELS 8

    .text

#if defined(__x86_64__)

/* The binding is in r11. A shortcut leaves the call's size in rax. */
.macro load into_wide, into_narrow, from_wide, from_narrow, by_value, wide
    .if \by_value && \wide
    mov %\from_wide, %\into_wide
    .elseif \by_value
    mov %\from_narrow, %\into_narrow
    .elseif \wide
    mov (%\from_wide), %\into_wide
    .else
    mov (%\from_wide), %\into_narrow
    .endif
.endm

.macro factor position, wide_name, narrow_name, by_value, wide, first, count
    .if \position == \first
    load rax, eax, \wide_name, \narrow_name, \by_value, \wide
    .elseif (\position > \first) && (\position < \first + \count)
    load r10, r10d, \wide_name, \narrow_name, \by_value, \wide
    imul %r10, %rax
    .endif
.endm

.macro shortcut by_value, wide, first, count
    endbr64
    factor 0, rdi, edi, \by_value, \wide, \first, \count
    factor 1, rsi, esi, \by_value, \wide, \first, \count
    factor 2, rdx, edx, \by_value, \wide, \first, \count
    factor 3, rcx, ecx, \by_value, \wide, \first, \count
    factor 4, r8, r8d, \by_value, \wide, \first, \count
    factor 5, r9, r9d, \by_value, \wide, \first, \count
    jmp count_down
.endm

    .p2align 6
count_down:
    .cfi_startproc
    lea 1(%rax, %rax), %rax
    bsr %rax, %rax
    add BINDING_FIRST_COUNTDOWN(%r11), %rax
    /* With only two free registers, the index waits in the red zone. */
    mov %rax, -8(%rsp)
    mov recorder_current_track@gottpoff(%rip), %rax
    mov %fs:(%rax), %rax
    mov shortcuts_thread@gottpoff(%rip), %r10
    cmp %fs:(%r10), %rax
    jne 1f
    mov -8(%rsp), %rax
    mov %fs:THREAD_COUNTDOWNS(%r10), %r10
    lea (%r10, %rax, 4), %rax
    mov guard@gottpoff(%rip), %r10
    cmpq $0, %fs:GUARD_COMPUTE_FRAME(%r10)
    jne 1f
    cmpb $0, kernel_totals(%rip)
    jne 1f
    testb $TOPIC_KERNELS, subscriptions_topics(%rip)
    jne 1f
    mov (%rax), %r10d
    sub $1, %r10d
    jb 1f
    mov %r10d, (%rax)
    jmp *BINDING_TARGET(%r11)
1:  jmp *BINDING_GATE(%r11)
    .cfi_endproc

#else

/* The binding is in x17. A shortcut leaves the call's size in x9. */
.macro load into, from, by_value, wide
    .if \by_value && \wide
    mov x\into, x\from
    .elseif \by_value
    mov w\into, w\from
    .elseif \wide
    ldr x\into, [x\from]
    .else
    ldr w\into, [x\from]
    .endif
.endm

.macro shortcut by_value, wide, first, count
    .irp position, 0, 1, 2, 3, 4, 5
    .if \position == \first
    load 9, \position, \by_value, \wide
    .elseif (\position > \first) && (\position < \first + \count)
    load 10, \position, \by_value, \wide
    mul x9, x9, x10
    .endif
    .endr
    b count_down
.endm

.macro thread_address into, variable
    adrp \into, :gottprel:\variable
    ldr \into, [\into, :gottprel_lo12:\variable]
    add \into, \into, x10
.endm

count_down:
    .cfi_startproc
    mrs x10, tpidr_el0
    thread_address x11, shortcuts_thread
    ldp x11, x12, [x11]
    thread_address x13, recorder_current_track
    ldr x13, [x13]
    cmp x11, x13
    b.ne 1f
    thread_address x11, guard
    ldr x11, [x11, GUARD_COMPUTE_FRAME]
    cbnz x11, 1f
    adrp x11, kernel_totals
    ldrb w11, [x11, :lo12:kernel_totals]
    cbnz w11, 1f
    adrp x11, subscriptions_topics
    ldrb w11, [x11, :lo12:subscriptions_topics]
    tst w11, TOPIC_KERNELS
    b.ne 1f
    lsl x9, x9, 1
    orr x9, x9, 1
    clz x9, x9
    eor x9, x9, 63
    ldr x11, [x17, BINDING_FIRST_COUNTDOWN]
    add x9, x9, x11
    ldr w11, [x12, x9, lsl 2]
    cbz w11, 1f
    sub w11, w11, 1
    str w11, [x12, x9, lsl 2]
    ldr x16, [x17, BINDING_TARGET]
    br x16
1:  ldr x16, [x17, BINDING_GATE]
    br x16
    .cfi_endproc

#endif

/* In the order of the array in shortcuts.c, and 32 bytes each. */
    .p2align 5
    .globl shortcuts_code
    .hidden shortcuts_code
shortcuts_code:
    .cfi_startproc
    .irp by_value, 0, 1
    .irp wide, 0, 1
    .irp first, 0, 1, 2, 3, 4, 5
    .irp count, 1, 2, 3
    .p2align 5
    shortcut \by_value, \wide, \first, \count
    .endr
    .endr
    .endr
    .endr
    .cfi_endproc

    .section .note.GNU-stack, "", %progbits
