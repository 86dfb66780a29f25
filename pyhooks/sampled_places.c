#include "pyhooks/sampled_places.h"

#include "common/python_paths.h"
#include "common/safe_read.h"
#include "lib/record/names/own_packages.h"
#include "lib/record/names/source_text.h"
#include "lib/record/tracks/call_tree.h"
#include "lib/settings/settings.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/frames.h"
#include "pyhooks/hooks.h"

#include <stdlib.h>

enum { CODE_BYTES = 240, MOST_CACHED = 1 << 16, MOST_OBJECT_BYTES = 1 << 20 };

/*
 * Where code comes from. Above these bits is a hash of its package, or of a name such as <string>.
 */
enum origin {
    ORIGIN_OTHER = 1,
    ORIGIN_PROGRAM,
    ORIGIN_LAUNCHER, /* an installer's script in a bin folder, or a program that looks like one */
    ORIGIN_PACKAGE,
    ORIGIN_STRING,
    ORIGIN_BITS = 3,
    ORIGIN_MASK = (1 << ORIGIN_BITS) - 1
};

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
    size_t length = CPYTHON_MEMBER(size_t, head, PY_OBJECT_SIZE);
    size_t width = state & PY_TEXT_WIDTH;
    if (length > MOST_OBJECT_BYTES ||
        (is_text && (!(state & PY_TEXT_COMPACT) || __builtin_popcountl(width) != 1)))
        return false;
    size_t size_bytes;
    if (!is_text)
        size_bytes = py.layout.object_bytes + PY_BYTES_DATA + length + 1;
    else if (state & PY_TEXT_ASCII)
        size_bytes = py.layout.ascii_bytes + length * width;
    else
        size_bytes = py.layout.wide_bytes + length * width;
    *field = malloc(size_bytes);
    if (!*field || !safe_read(*field, address, size_bytes))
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
    if (offset < 0 || offset / 2 >= CPYTHON_MEMBER(ssize_t, code, PY_OBJECT_SIZE))
        return -1;
    return (int)offset;
}

static uint64_t info_of(const char *code)
{
    uintptr_t extra = CPYTHON_FIELD(uintptr_t, code, py.layout.code_extra);
    if (code_names_index < 0 || (ssize_t)safe_read_word(extra) <= code_names_index)
        return 0;
    uintptr_t values = extra + offsetof(struct py_code_extra, values);
    return safe_read_word(values + sizeof extra * (size_t)code_names_index) >> 32;
}

/*
 * The hooks may know the code better: by its qualified name, or as one that the program has marked.
 */
static uint32_t function_of(char *code, struct code_address original)
{
    uint64_t info = info_of(code);
    bool is_plain = (info & (CODE_REGISTERED | CODE_REGION | CODE_FILTERED)) == CODE_REGISTERED &&
                    (settings.mode & MODE_TRACE);
    if (is_plain)
        return info & SPOOL_FUNCTION_MASK;
    return call_sites_describe((py_object *)code, original);
}

static bool copy_code(char code[CODE_BYTES], uintptr_t address)
{
    size_t size_bytes = py.layout.code_instructions;
    if (!size_bytes)
        size_bytes = py.layout.code_extra + 8;
    return safe_read(code, address, size_bytes) && CPYTHON_TYPE(code) == py.code_type;
}

/* Reading a fingerprint takes hundreds of system calls, and all places in the code share it. */
static struct code_address with_fingerprint(uintptr_t code, const char *file)
{
    static struct map cache;
    uint64_t key = call_sites_key(code);
    struct code_address original = {code, .fingerprint = map_get(&cache, key)};
    if (!original.fingerprint)
        map_put_in_cache(&cache, key, original.fingerprint = fingerprint_of(original, file),
                         MOST_CACHED);
    return original;
}

static uint64_t describe(const struct python_frame *frame)
{
    static struct source_text source;
    const struct cpython_layout *layout = &py.layout;
    _Alignas(8) char code[CODE_BYTES];
    if (!copy_code(code, frame->code))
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
        struct code_address original = with_fingerprint(frame->code, file);
        place =
            function_of(code, original) | source_text_intern(&source, file, original.fingerprint,
                                                             frames_line((py_object *)code, offset))
                                              << SPOOL_FUNCTION_BITS;
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        free(CPYTHON_FIELD(void *, code, fields[i]));
    return place;
}

static uint64_t origin_of_file(const char *file)
{
    if (own_packages_include(file, ""))
        return python_path_origin(file) == PYTHON_LAUNCHER ? ORIGIN_LAUNCHER : ORIGIN_PROGRAM;
    const char *part = python_path_module_part(file);
    if (part && (python_path_is_stdlib(file) || text_starts_with(part, "mpi4py/")))
        return ORIGIN_OTHER;
    char name[128];
    const char *path = part ? part : file;
    TEXT_SET(name, "%.*s", (int)strcspn(path, "/."), path);
    return (uint32_t)hash_text(0, name) << ORIGIN_BITS | (part ? ORIGIN_PACKAGE : ORIGIN_STRING);
}

static uint64_t find_origin(const struct python_frame *frame)
{
    _Alignas(8) char code[CODE_BYTES];
    if (!copy_code(code, frame->code) || (info_of(code) & CODE_OURS))
        return ORIGIN_OTHER;
    char file[SPOOL_NAME_BYTES];
    bool copied = copy_field(code, py.layout.code_file, true);
    if (copied)
        frames_copy_file((py_object *)code, file, sizeof file);
    free(CPYTHON_FIELD(void *, code, py.layout.code_file));
    if (!copied)
        return ORIGIN_OTHER;
    return origin_of_file(file);
}

static uint32_t cached(struct map *cache, uint64_t key, const struct python_frame *frame,
                       uint64_t (*find)(const struct python_frame *))
{
    uint64_t known = map_get(cache, key);
    if (!known)
        map_put_in_cache(cache, key, known = find(frame) | UINT64_C(1) << 32, MOST_CACHED);
    return (uint32_t)known;
}

/*
 * The program is the user's own code, and a string that it was started from.
 * Where no such code is on the stack, it is the outermost package.
 */
static void find_own_frames(struct python_stack *stack)
{
    static struct map cache;
    uint32_t entry = 0;
    bool has_program = false;
    for (size_t i = stack->count; i-- > 0;) {
        struct python_frame *frame = &stack->frames[i];
        uint32_t origin = frame->place =
            cached(&cache, call_sites_key(frame->code), frame, find_origin);
        has_program |= origin == ORIGIN_PROGRAM;
        if (!entry && ((origin & ORIGIN_MASK) == ORIGIN_PACKAGE ||
                       ((origin & ORIGIN_MASK) == ORIGIN_STRING && i == stack->count - 1)))
            entry = origin;
    }
    if (has_program && (entry & ORIGIN_MASK) == ORIGIN_PACKAGE)
        entry = 0;
    for (struct python_frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        frame->is_own = frame->place == ORIGIN_PROGRAM || frame->place == ORIGIN_LAUNCHER ||
                        frame->place == entry;
}

static uint32_t place_of(const struct python_frame *frame)
{
    static struct map cache;
    return cached(&cache, hash_add(call_sites_key(frame->code), frame->instruction), frame,
                  describe);
}

/*
 * Returns the function that the hooks would record, or 0. Code that is not registered may be
 * registered later.
 */
static uint16_t recorded_function(const struct python_frame *frame)
{
    static struct map cache;
    uint64_t key = call_sites_key(frame->code);
    uint64_t info = map_get(&cache, key);
    _Alignas(8) char code[CODE_BYTES];
    if (!info && copy_code(code, frame->code)) {
        info = info_of(code);
        if (info & CODE_REGISTERED)
            map_put_in_cache(&cache, key, info, MOST_CACHED);
    }
    if (info & CODE_REGISTERED)
        return info & CODE_FILTERED ? 0 : (uint16_t)info;
    if (!code_names_shows_unregistered())
        return 0;
    return (uint16_t)place_of(frame);
}

void sampled_places_name(struct python_stack *stack)
{
    find_own_frames(stack);
    for (struct python_frame *frame = stack->frames; frame < stack->frames + stack->count;
         frame++) {
        frame->place = 0;
        frame->function = 0;
        if (frame->is_own || settings_sample_stacks())
            frame->place = place_of(frame);
        if (call_tree_lacks_calls)
            frame->function = recorded_function(frame);
    }
}
