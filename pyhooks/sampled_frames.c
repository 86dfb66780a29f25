/*
 * This file reads Python's threads and frames for the sampler, which may find them at any
 * instruction.
 */
#include "pyhooks/hooks.h"

#include "common/safe_read.h"
#include "common/thread_id.h"
#include "lib/record/interpreter.h"
#include "lib/settings/settings.h"
#include "pyhooks/frames.h"
#include "pyhooks/sampled_places.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

enum {
    FRAME_BYTES = 112, /* hold every field that is read */
    THREAD_BYTES = 256,
    MOST_THREADS = 4096,
    DEEPEST = 50000,
    FRAMES_DROPPED_AT_ONCE = 64,
};

static size_t thread_id_offset; /* within what a pthread_t points to */
static atomic_bool has_been_initialized;

static bool is_starting(void)
{
    if (py.Py_IsInitialized())
        has_been_initialized = true;
    return !has_been_initialized;
}

/* A new thread's state has its creator's identity at first, but comes earlier in the list. */
static void list_threads(void (*visit)(int, uintptr_t, uintptr_t))
{
    if (!py.Py_IsInitialized() && !is_starting())
        return;
    void *main_interpreter = py.PyInterpreterState_Main();
    if (!main_interpreter)
        return;
    uintptr_t state = (uintptr_t)py.PyInterpreterState_ThreadHead(main_interpreter);
    _Alignas(8) char copy[THREAD_BYTES];
    for (int i = 0;
         i < MOST_THREADS && state && safe_read(copy, state, py.layout.thread_descriptor + 8);
         i++) {
        uintptr_t descriptor = CPYTHON_FIELD(uintptr_t, copy, py.layout.thread_descriptor);
        int thread_id;
        if (safe_read(&thread_id, descriptor + thread_id_offset, sizeof thread_id) && thread_id > 0)
            visit(thread_id, descriptor, state);
        state = CPYTHON_FIELD(uintptr_t, copy, PY_THREAD_NEXT);
    }
}

struct window {
    char *bytes;
    size_t *reads;
    uintptr_t start;
    uintptr_t end;
};

/* A frame's callers mostly lie just below it; before 3.11 that holds in a deep recursion. */
static const char *copy_frame(struct window *window, uintptr_t frame)
{
    if (frame < window->start || frame + FRAME_BYTES > window->end) {
        window->start = frame & ~(uintptr_t)4095;
        ++*window->reads;
        window->end = window->start + safe_read_some(window->bytes, window->start,
                                                     frame - window->start + FRAME_BYTES);
    }
    size_t needed = py.layout.frame_owner ? py.layout.frame_owner + 1 : FRAME_BYTES;
    if (frame % 8 != 0 || frame + needed > window->end)
        return NULL;
    return window->bytes + (frame - window->start);
}

static void add_frame(struct python_stack *stack, uintptr_t address, const char *copy, int owner,
                      uintptr_t c_address)
{
    const struct cpython_layout *layout = &py.layout;
    if (stack->count == PYTHON_STACK_FRAMES) {
        struct python_frame *middle = stack->frames + PYTHON_STACK_FRAMES / 2;
        memmove(middle, middle + FRAMES_DROPPED_AT_ONCE,
                (PYTHON_STACK_FRAMES / 2 - FRAMES_DROPPED_AT_ONCE) * sizeof *middle);
        stack->count -= FRAMES_DROPPED_AT_ONCE;
    }
    struct python_frame *frame = &stack->frames[stack->count++];
    *frame = (struct python_frame){.code = CPYTHON_FIELD(uintptr_t, copy, layout->frame_code) &
                                           ~(uintptr_t)3,
                                   .c_address = c_address,
                                   .address = address,
                                   .generator = owner == PY_FRAME_OWNED_BY_GENERATOR};
    if (layout->minor < 11)
        frame->instruction = (uintptr_t)frames_offset(copy, NULL);
    else
        frame->instruction = CPYTHON_FIELD(uintptr_t, copy, layout->frame_instruction);
    if (layout->frame_copy)
        frame->copy = (uint16_t)CPYTHON_FIELD(int32_t, copy, layout->frame_copy);
}

/* Each entry into the evaluator leaves something on the C stack: a C frame, or later a frame. */
static void read_stack(uintptr_t state, struct python_stack *stack)
{
    const struct cpython_layout *layout = &py.layout;
    uintptr_t frame = safe_read_word(state + layout->thread_frame);
    /* A C frame takes a system call to follow, and only serves to merge with a native stack. */
    uintptr_t c_frame = layout->minor == 11 && settings_sample_stacks() ? frame : 0;
    if (layout->minor == 11 || layout->minor == 12)
        frame = safe_read_word(frame + layout->c_frame_current);
    struct window window = {.bytes = stack->window, .reads = &stack->reads};
    stack->reads = 0;
    for (int depth = 0; depth < DEEPEST && frame; depth++) {
        const char *copy = copy_frame(&window, frame);
        if (!copy)
            break;
        int owner = frames_owner(copy);
        if (owner <= PY_FRAME_OWNED_BY_OBJECT)
            add_frame(stack, frame, copy, owner, c_frame);
        for (size_t i = stack->count;
             owner > PY_FRAME_OWNED_BY_OBJECT && i > 0 && !stack->frames[i - 1].c_address; i--)
            stack->frames[i - 1].c_address = frame;
        if (c_frame && CPYTHON_FIELD(bool, copy, layout->frame_is_entry)) {
            c_frame = safe_read_word(c_frame + PY_C_FRAME_PREVIOUS);
            stack->reads++;
        }
        frame = CPYTHON_FIELD(uintptr_t, copy, layout->frame_previous);
    }
}

static void find_evaluator(void)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *address = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    if (address && dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        interpreter.evaluator = (uintptr_t)address;
        interpreter.evaluator_end = interpreter.evaluator + symbol->st_size;
    }
    dlerror();
}

static bool find_thread_id(void)
{
    const int *words = (const int *)pthread_self();
    for (size_t i = 0; i < 256 && !thread_id_offset; i++)
        if (words[i] == thread_id_own())
            thread_id_offset = i * sizeof *words;
    return thread_id_offset;
}

void sampled_frames_start(void)
{
    find_evaluator();
    interpreter.is_starting = is_starting;
    if (py.known && find_thread_id()) {
        interpreter.read_stack = read_stack;
        interpreter.name_stack = sampled_places_name;
        interpreter.list_threads = list_threads;
    }
}
