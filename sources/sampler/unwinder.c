#include "sources/sampler/unwinder.h"

#include "config.h"

static void begin_stack(const struct stack_copy *copy, struct native_stack *stack)
{
    stack->frames[0] = (struct native_frame){copy->registers.values[REGISTER_COUNTER],
                                             copy->registers.values[REGISTER_STACK]};
    stack->count = 1;
    stack->rooted = false;
}

#ifdef HAVE_LIBUNWIND

#include "lib/loader/loaded_objects.h"
#include "lib/loader/private_namespace.h"
#include "sources/sampler/libraries.h"

#include <libunwind.h>
#include <sys/auxv.h>

enum { CACHED_FRAMES = 2048, MOST_SEARCHES = 8, STEPS_TO_TRUST = 4, SMALL_FRAME_BYTES = 256 };

/* These are the registers that a function must give back as it found them. */
#if defined(__x86_64__)
#define REGISTERS_KEPT UINT64_C(0xf048)
#else
#define REGISTERS_KEPT UINT64_C(0x3ff80000)
#endif

#define SPELT(name) #name
#define SYMBOL(name) SPELT(name)
/* clang-format off */
#define UNWIND_FUNCTIONS(X) \
    X(create_addr_space) X(set_caching_policy) X(set_cache_size) X(flush_cache) X(init_remote) \
    X(step) X(get_reg)
/* clang-format on */

static struct {
#define X(name) __typeof__(unw_##name) *(name);
    UNWIND_FUNCTIONS(X)
#undef X
    /*
     * libunwind exports this for those who supply their own tables, as perf does, but it is in no
     * header.
     */
    int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                        void *);
    unw_addr_space_t space;
} unwind;

struct walk {
    const struct stack_copy *copy;
    struct registers registers; /* of the frame that the cursor started in */
    unw_cursor_t cursor;
};

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure,
                          int with_details, void *walk)
{
    struct library *library = libraries_find(address);
    struct unwind_table table;
    if (!library || !libraries_unwind_table(library, &table))
        return -UNW_ENOINFO;
    unw_dyn_info_t info = {.start_ip = library->start,
                           .end_ip = library->end,
                           .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                           .u.rti = {.segbase = table.base,
                                     .table_data = table.entries,
                                     .table_len = 8 * table.count / sizeof(unw_word_t)}};
    return unwind.search_table(space, address, &info, procedure, with_details, walk);
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *walk)
{
    (void)space;
    (void)procedure;
    (void)walk;
}

static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *walk)
{
    (void)space;
    (void)walk;
    *list = 0;
    return -UNW_ENOINFO;
}

static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int writes,
                       void *walk)
{
    (void)space;
    if (writes)
        return -UNW_EINVAL;
    if (stack_copy_read(((struct walk *)walk)->copy, address, word))
        return 0;
    struct library *library = libraries_find(address);
    const void *bytes = libraries_bytes(library, address, sizeof *word, 0);
    *word = 0;
    if (bytes)
        memcpy(word, bytes, sizeof *word);
    /* A table may point to an exception handler through memory that is not in the file. */
    return library ? 0 : -UNW_EINVAL;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *word, int writes,
                         void *walk)
{
    (void)space;
    const struct registers *registers = &((struct walk *)walk)->registers;
    if (writes || number < 0 || number >= REGISTER_COUNT || !(registers->known >> number & 1))
        return -UNW_EBADREG;
    *word = registers->values[number];
    return 0;
}

static int keep_mask(void)
{
    return 0;
}

static int make_no_pipe(void)
{
    return -1;
}

/*
 * libunwind blocks signals around every step, and the sampler's thread has them blocked already.
 * It also opens a pipe, which the program would see, to test addresses that we never let it read.
 */
static bool choose_stubs(struct import *import, void *unused)
{
    (void)unused;
    bool masks = strcmp(import->name, "sigprocmask") == 0;
    import->address = masks ? (void *)keep_mask : (void *)make_no_pipe;
    return masks || strcmp(import->name, "pipe2") == 0 || strcmp(import->name, "pipe") == 0;
}

void unwinder_start(void)
{
    if (unwind.space)
        return;
    Lmid_t namespace;
    if (!private_namespace_create(&namespace))
        return;
    void *library = private_namespace_load_library(namespace, "private-libunwind-generic.so",
                                                   LIBUNWIND_LIBRARY);
    if (!library)
        return;
    unwind.search_table =
        (__typeof__(unwind.search_table))dlsym(library, SYMBOL(UNW_OBJ(dwarf_search_unwind_table)));
    bool complete = unwind.search_table != NULL;
#define X(name) \
    complete = \
        complete && (unwind.name = (__typeof__(unwind.name))dlsym(library, SYMBOL(unw_##name)));
    UNWIND_FUNCTIONS(X)
#undef X
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = release_procedure,
                                 .get_dyn_info_list_addr = find_generated_code,
                                 .access_mem = read_memory,
                                 .access_reg = read_register};
    if (complete)
        unwind.space = unwind.create_addr_space(&accessors, 0);
    if (!unwind.space)
        return;
    loaded_objects_rebind(library, choose_stubs, NULL);
    unwind.set_caching_policy(unwind.space, UNW_CACHE_GLOBAL);
    unwind.set_cache_size(unwind.space, CACHED_FRAMES, 0);
}

void unwinder_forget(void)
{
    if (unwind.space)
        unwind.flush_cache(unwind.space, 0, 0);
}

static bool has_unwind_information(uintptr_t address)
{
    struct library *library = libraries_find(address);
    uintptr_t start;
    return library && libraries_find_function(library, address, &start);
}

enum step { STEP_FAILED, STEP_TAKEN, STEP_AT_ROOT };

/* Without information libunwind would guess, and take a failure for the root. */
static enum step step(struct walk *walk, struct native_frame *frame)
{
    if (!has_unwind_information(frame->address))
        return STEP_FAILED;
    int result = unwind.step(&walk->cursor);
    if (result == 0) {
        const struct library *library = libraries_find(frame->address);
        uintptr_t entry = getauxval(AT_ENTRY);
        uintptr_t loader = getauxval(AT_BASE);
        if (library->is_libc || frame->address - entry < 256 || library->start == loader)
            return STEP_AT_ROOT;
        return STEP_FAILED;
    }
    unw_word_t address;
    unw_word_t stack;
    if (result < 0 || unwind.get_reg(&walk->cursor, UNW_REG_IP, &address) != 0 ||
        unwind.get_reg(&walk->cursor, UNW_REG_SP, &stack) != 0 || stack < frame->stack ||
        !libraries_bytes(libraries_find(address), address - 1, 1, PF_X))
        return STEP_FAILED;
    *frame = (struct native_frame){address - 1, stack};
    return STEP_TAKEN;
}

/* Whether `address` follows a call that could have led into the function around `callee`. */
static bool could_return_to(uintptr_t address, uintptr_t callee)
{
    struct library *library = libraries_find(address);
    const uint8_t *code = libraries_bytes(library, address - 8, 8, PF_X);
    if (!code)
        return false;
#if defined(__x86_64__)
    enum { DIRECT = 0xe8, INDIRECT = 0xff };
    int32_t distance;
    memcpy(&distance, code + 4, sizeof distance);
    const uint8_t *target = NULL;
    if (code[3] == DIRECT)
        target = libraries_bytes(library, address + (uintptr_t)distance, 8, PF_X);
    for (int length = 2; length <= 7 && !target; length++)
        if (code[8 - length] == INDIRECT && (code[9 - length] & 0x38) == 0x10)
            return true;
    if (!target)
        return false;
    /* A stub of the linker's jumps on, perhaps after a landing mark and a prefix. */
    uintptr_t start;
    if (memchr(target, INDIRECT, 6) && memchr(target, 0x25, 7))
        return true;
    struct library *own = libraries_find(callee);
    if (own != library)
        return false;
    uintptr_t called = address + (uintptr_t)distance;
    if (libraries_find_function(own, callee, &start))
        return start == called;
    return called - start <= callee - start;
#else
    (void)callee;
    uint32_t instruction;
    memcpy(&instruction, code + 4, sizeof instruction);
    return instruction >> 26 == 0x25 || (instruction & 0xfffffc1f) == 0xd63f0000;
#endif
}

static bool restart(struct walk *walk, struct native_frame frame, uint64_t frame_pointer)
{
    walk->registers.values[REGISTER_COUNTER] = frame.address;
    walk->registers.values[REGISTER_STACK] = frame.stack;
    walk->registers.values[REGISTER_FRAME] = frame_pointer;
    walk->registers.known = UINT64_C(1) << REGISTER_COUNTER | UINT64_C(1) << REGISTER_STACK |
                            UINT64_C(1) << REGISTER_FRAME;
    return unwind.init_remote(&walk->cursor, unwind.space, walk) == 0;
}

static bool leads_on(struct walk *walk, struct native_frame frame, uint64_t frame_pointer)
{
    enum step result = restart(walk, frame, frame_pointer) ? STEP_TAKEN : STEP_FAILED;
    for (int i = 0; i < STEPS_TO_TRUST && result == STEP_TAKEN; i++)
        result = step(walk, &frame);
    return result != STEP_FAILED;
}

/* The caller is the first return address in the range from which unwinding goes on. */
static bool search(struct walk *walk, struct native_frame *frame, uintptr_t from, size_t size_bytes)
{
    const struct stack_copy *copy = walk->copy;
    uint64_t word;
    uint64_t below = 0;
    uint64_t live = copy->registers.values[REGISTER_FRAME];
    for (uintptr_t at = from & ~(uintptr_t)7;
         at < from + size_bytes && stack_copy_read(copy, at, &word);
         at += sizeof word, below = word) {
        if (word - copy->start < copy->size_bytes || word < 0x10000 || word >> 48 ||
            !could_return_to(word, frame->address))
            continue;
        struct native_frame caller = {word - 1, at + sizeof word};
        bool was_pushed = leads_on(walk, caller, below);
        if (was_pushed || leads_on(walk, caller, live)) {
            *frame = caller;
            return restart(walk, caller, was_pushed ? below : live);
        }
    }
    return false;
}

/* The lowest place well up the stack that a register points to, or 0. */
static uintptr_t kept_stack_pointer(const struct stack_copy *copy)
{
    uintptr_t lowest = 0;
    uintptr_t stack = copy->registers.values[REGISTER_STACK];
    for (int i = 0; i < REGISTER_COUNT; i++) {
        uintptr_t value = copy->registers.values[i];
        if ((REGISTERS_KEPT & copy->registers.known) >> i & 1 &&
            value > stack + SMALL_FRAME_BYTES && value - copy->start < copy->size_bytes &&
            (!lowest || value < lowest))
            lowest = value;
    }
    return lowest;
}

/*
 * Hand-written kernels often have no unwind information, and of a blocked thread we lack the frame
 * pointer. A kernel with a large buffer, which is full of stale return addresses, aligns its stack
 * and keeps the old pointer in a register.
 */
static bool search_for_caller(struct walk *walk, struct native_frame *frame)
{
    uintptr_t kept = 0;
    if (frame->stack == walk->copy->registers.values[REGISTER_STACK])
        kept = kept_stack_pointer(walk->copy);
    bool aligned = frame->stack % 1024 == 0;
    return (kept && !aligned && search(walk, frame, frame->stack, SMALL_FRAME_BYTES)) ||
           (kept && search(walk, frame, kept, SMALL_FRAME_BYTES)) ||
           search(walk, frame, frame->stack, STACK_COPY_BYTES);
}

/*
 * Most of a stack is as it was at the last sample. Returns the index of the first of the `last`
 * frames from which every return address is still in its place.
 */
static size_t unchanged_from(const struct stack_copy *copy, const struct native_stack *last)
{
    size_t first = last->count;
    uint64_t word;
    while (last->rooted && first > 1 &&
           stack_copy_read(copy, last->frames[first - 1].stack - sizeof word, &word) &&
           word == last->frames[first - 1].address + 1)
        first--;
    return first;
}

void unwinder_follow(const struct stack_copy *copy, struct native_stack *stack)
{
    static struct walk walk;
    static struct native_frame outer[NATIVE_STACK_FRAMES];
    size_t unchanged = unchanged_from(copy, stack);
    size_t outer_count = stack->count - unchanged;
    size_t next = 0;
    memcpy(outer, stack->frames + unchanged, outer_count * sizeof *outer);
    begin_stack(copy, stack);
    walk.copy = copy;
    walk.registers = copy->registers;
    if (!unwind.space || unwind.init_remote(&walk.cursor, unwind.space, &walk) != 0)
        return;
    for (int searches = 0; stack->count < NATIVE_STACK_FRAMES;) {
        struct native_frame frame = stack->frames[stack->count - 1];
        enum step result = step(&walk, &frame);
        stack->rooted = result == STEP_AT_ROOT;
        if (stack->rooted || (result == STEP_FAILED &&
                              (searches++ == MOST_SEARCHES || !search_for_caller(&walk, &frame))))
            return;
        while (next < outer_count && outer[next].stack < frame.stack)
            next++;
        stack->rooted = next < outer_count && outer[next].stack == frame.stack &&
                        outer[next].address == frame.address &&
                        stack->count + outer_count - next <= NATIVE_STACK_FRAMES;
        if (stack->rooted) {
            memcpy(stack->frames + stack->count, outer + next,
                   (outer_count - next) * sizeof *outer);
            stack->count += outer_count - next;
            return;
        }
        stack->frames[stack->count++] = frame;
    }
}

#else

void unwinder_start(void)
{
}

void unwinder_forget(void)
{
}

void unwinder_follow(const struct stack_copy *copy, struct native_stack *stack)
{
    begin_stack(copy, stack);
}

#endif
