#include "pyhooks/c_stack.h"

#include "lib/process/guard.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PIECE_BYTES = 16 << 20 };

THREAD_LOCAL uintptr_t c_stack_floor = UINTPTR_MAX;

/* A spare piece saves mapping one for every call of a loop that runs right at the floor. */
static char *spare_piece;

/* swapcontext would also undo changes that the call made to the signal mask. */
HIDDEN void c_stack_switch(void *argument, void (*run)(void *), char *top);
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl c_stack_switch\n"
        ".hidden c_stack_switch\n"
        ".type c_stack_switch, %function\n"
        "c_stack_switch:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
#elif defined(__aarch64__)
        "stp x29, x30, [sp, -16]!\n"
        "mov x29, sp\n"
        ".cfi_def_cfa x29, 16\n"
        ".cfi_offset x29, -16\n"
        ".cfi_offset x30, -8\n"
        "mov sp, x2\n"
        "blr x1\n"
        "mov sp, x29\n"
        "ldp x29, x30, [sp], 16\n"
        ".cfi_def_cfa sp, 0\n"
#endif
        "ret\n"
        ".cfi_endproc\n"
        ".size c_stack_switch, . - c_stack_switch\n"
        ".popsection\n");

bool c_stack_measure(void)
{
    if (c_stack_floor != UINTPTR_MAX)
        return false;
    GUARD_SCOPE();
    c_stack_floor = 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *lowest;
        size_t size_bytes;
        if (pthread_attr_getstack(&attributes, &lowest, &size_bytes) == 0)
            c_stack_floor = (uintptr_t)lowest + size_bytes / 2;
        pthread_attr_destroy(&attributes);
    }
    return true;
}

bool c_stack_extend(void (*run)(void *), void *argument)
{
    char *piece = spare_piece;
    spare_piece = NULL;
    if (!piece) {
        piece = mmap(NULL, PIECE_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
        if (piece == MAP_FAILED)
            return false;
        mprotect(piece, (size_t)sysconf(_SC_PAGESIZE), PROT_NONE);
    }
    uintptr_t outer_floor = c_stack_floor;
    c_stack_floor = (uintptr_t)piece + PIECE_BYTES / 2;
    c_stack_switch(argument, run, piece + PIECE_BYTES);
    c_stack_floor = outer_floor;
    if (spare_piece)
        munmap(spare_piece, PIECE_BYTES);
    spare_piece = piece;
    return true;
}
