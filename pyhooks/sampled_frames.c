/* Reads Python's threads and frames for the sampler, which may find them at any instruction. */
#include "pyhooks/hooks.h"

#include "common/safe_read.h"
#include "lib/record/interpreter.h"
#include "lib/record/source_text.h"
#include "lib/settings/settings.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/frames.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    FRAME_BYTES = 112, /* hold every field that is read */
    CODE_BYTES = 240,
    THREAD_BYTES = 256,
    MOST_THREADS = 4096,
    DEEPEST = 50000,
    FRAMES_DROPPED_AT_ONCE = 64,
    MOST_CACHED = 1 << 16,
    MOST_OBJECT_BYTES = 1 << 20,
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
    void *main_interpreter =
        py.Py_IsInitialized() || is_starting() ? py.PyInterpreterState_Main() : NULL;
    uintptr_t state =
        main_interpreter ? (uintptr_t)py.PyInterpreterState_ThreadHead(main_interpreter) : 0;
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
    uintptr_t start, end;
};

/* From 3.11 on, a frame's callers mostly lie just below it. */
static const char *copy_frame(struct window *window, uintptr_t frame)
{
    if (frame < window->start || frame + FRAME_BYTES > window->end) {
        window->start = py.layout.minor < 11 ? frame : frame & ~(uintptr_t)4095;
        window->end = window->start + safe_read_some(window->bytes, window->start,
                                                     frame - window->start + FRAME_BYTES);
    }
    size_t needed = py.layout.frame_owner ? py.layout.frame_owner + 1 : FRAME_BYTES;
    return frame % 8 == 0 && frame + needed <= window->end ? window->bytes + (frame - window->start)
                                                           : NULL;
}

static void add_frame(struct python_stack *stack, const char *copy, int owner, uintptr_t c_address)
{
    const struct cpython_layout *layout = &py.layout;
    if (stack->count == PYTHON_STACK_FRAMES) {
        struct python_frame *middle = stack->frames + PYTHON_STACK_FRAMES / 2;
        memmove(middle, middle + FRAMES_DROPPED_AT_ONCE,
                (PYTHON_STACK_FRAMES / 2 - FRAMES_DROPPED_AT_ONCE) * sizeof *middle);
        stack->count -= FRAMES_DROPPED_AT_ONCE;
    }
    stack->frames[stack->count++] = (struct python_frame){
        CPYTHON_FIELD(uintptr_t, copy, layout->frame_code) & ~(uintptr_t)3,
        layout->minor < 11 ? (uintptr_t)frames_offset(copy, NULL)
                           : CPYTHON_FIELD(uintptr_t, copy, layout->frame_instruction),
        c_address, layout->frame_copy ? CPYTHON_FIELD(int32_t, copy, layout->frame_copy) : 0,
        owner == PY_FRAME_OWNED_BY_GENERATOR};
}

/* Each entry into the evaluator leaves something on the C stack: a C frame, or later a frame. */
static void read_stack(uintptr_t state, struct python_stack *stack)
{
    const struct cpython_layout *layout = &py.layout;
    uintptr_t frame = safe_read_word(state + layout->thread_frame),
              c_frame = layout->minor == 11 ? frame : 0;
    if (layout->minor == 11 || layout->minor == 12)
        frame = safe_read_word(frame + layout->c_frame_current);
    struct window window = {stack->window};
    const char *copy;
    for (int depth = 0; depth < DEEPEST && frame && (copy = copy_frame(&window, frame)); depth++) {
        int owner = layout->frame_owner ? CPYTHON_FIELD(int8_t, copy, layout->frame_owner)
                                        : PY_FRAME_OWNED_BY_GENERATOR;
        if (owner <= PY_FRAME_OWNED_BY_OBJECT)
            add_frame(stack, copy, owner, c_frame);
        for (size_t i = stack->count;
             owner > PY_FRAME_OWNED_BY_OBJECT && i > 0 && !stack->frames[i - 1].c_address; i--)
            stack->frames[i - 1].c_address = frame;
        if (c_frame && CPYTHON_FIELD(bool, copy, layout->frame_is_entry))
            c_frame = safe_read_word(c_frame + PY_C_FRAME_PREVIOUS);
        frame = CPYTHON_FIELD(uintptr_t, copy, layout->frame_previous);
    }
}

/* In a copy of a code object, points a bytes or str field to a copy of its object. */
static bool copy_field(char *code, size_t offset, bool is_text)
{
    py_object **field = &CPYTHON_FIELD(py_object *, code, offset);
    uintptr_t address = (uintptr_t)*field;
    _Alignas(8) char head[64];
    *field = NULL;
    if (!safe_read(head, address, py.layout.object_bytes + PY_TEXT_STATE + 1 + (is_text ? 3 : 0)))
        return false;
    uint32_t state =
        CPYTHON_MEMBER(uint32_t, head, PY_TEXT_STATE) >> cpython_text_state_shift(&py.layout);
    size_t length = CPYTHON_MEMBER(size_t, head, PY_OBJECT_SIZE), width = state & PY_TEXT_WIDTH;
    if (length > MOST_OBJECT_BYTES ||
        (is_text && (!(state & PY_TEXT_COMPACT) || __builtin_popcountl(width) != 1)))
        return false;
    size_t size_bytes =
        !is_text ? py.layout.object_bytes + PY_BYTES_DATA + length + 1
                 : (state & PY_TEXT_ASCII ? py.layout.ascii_bytes : py.layout.wide_bytes) +
                       length * width;
    if (!(*field = malloc(size_bytes)) || !safe_read(*field, address, size_bytes))
        return false;
    memcpy(*field, head, py.layout.object_bytes + PY_TEXT_STATE + (is_text ? 4 : 0));
    return true;
}

static int offset_of(const struct python_frame *frame, const char *code)
{
    if (py.layout.minor < 11)
        return (int)frame->instruction;
    uintptr_t first = frame->code + py.layout.code_instructions;
    if (py.layout.code_copies)
        first = safe_read_word(CPYTHON_FIELD(uintptr_t, code, py.layout.code_copies) +
                               offsetof(struct py_code_extra, values) +
                               sizeof first * (size_t)frame->copy);
    intptr_t offset = (intptr_t)(frame->instruction - first);
    return offset >= 0 && offset / 2 < CPYTHON_MEMBER(ssize_t, code, PY_OBJECT_SIZE) ? (int)offset
                                                                                     : -1;
}

/* The hooks may know it better: by its qualified name, or as one that the program has marked. */
static uint32_t function_of(char *code, struct code_address original)
{
    uintptr_t extra = CPYTHON_FIELD(uintptr_t, code, py.layout.code_extra);
    uint64_t info = code_names_index >= 0 && (ssize_t)safe_read_word(extra) > code_names_index
                        ? safe_read_word(extra + offsetof(struct py_code_extra, values) +
                                         sizeof extra * (size_t)code_names_index) >>
                              32
                        : 0;
    bool is_plain = (info & (CODE_REGISTERED | CODE_REGION | CODE_FILTERED)) == CODE_REGISTERED &&
                    (settings.mode & MODE_TRACE);
    return is_plain ? info & SPOOL_FUNCTION_MASK : call_sites_describe((py_object *)code, original);
}

static uint32_t describe(const struct python_frame *frame)
{
    static struct source_text source;
    const struct cpython_layout *layout = &py.layout;
    _Alignas(8) char code[CODE_BYTES];
    size_t size_bytes =
        layout->code_instructions ? layout->code_instructions : layout->code_extra + 8;
    if (!safe_read(code, frame->code, size_bytes) || CPYTHON_TYPE(code) != py.code_type)
        return 0;
    int offset = offset_of(frame, code);
    if (!frame->generator && !frames_has_begun((py_object *)code, offset))
        return 0;
    const size_t fields[] = {layout->code_line_table, layout->code_name, layout->code_file};
    bool copied = true;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        copied &= copy_field(code, fields[i], i > 0);
    uint32_t place = 0;
    if (copied) {
        char file[SPOOL_NAME_BYTES];
        frames_copy_file((py_object *)code, file, sizeof file);
        struct code_address original = {frame->code};
        place = function_of(code, original) |
                source_text_intern(&source, file, fingerprint_of(original, file),
                                   frames_line((py_object *)code, offset))
                    << SPOOL_FUNCTION_BITS;
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        free(CPYTHON_FIELD(void *, code, fields[i]));
    return place;
}

static void name_stack(struct python_stack *stack)
{
    static struct map places;
    for (struct python_frame *frame = stack->frames; frame < stack->frames + stack->count;
         frame++) {
        uint64_t key = hash_add(call_sites_key(frame->code), frame->instruction),
                 known = map_get(&places, key);
        if (!known && places.count == MOST_CACHED)
            map_free(&places);
        if (!known)
            map_put(&places, key, known = describe(frame) | UINT64_C(1) << 32);
        frame->place = (uint32_t)known;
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
        thread_id_offset = words[i] == gettid() ? i * sizeof *words : 0;
    return thread_id_offset;
}

void sampled_frames_start(void)
{
    find_evaluator();
    interpreter.is_starting = is_starting;
    if (py.known && find_thread_id()) {
        interpreter.read_stack = read_stack;
        interpreter.name_stack = name_stack;
        interpreter.list_threads = list_threads;
    }
}
