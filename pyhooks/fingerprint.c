#include "pyhooks/fingerprint.h"

#include "common/map.h"
#include "common/safe_read.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "lib/record/names/functions.h"

enum {
    MOST_OBJECTS = 2048, /* that are read for one fingerprint */
    MOST_BYTES = 1 << 16,
    DEEPEST = 6,
    PIECE_BYTES = 256,
    /*
     * The next two limits make a program that evaluates ever new texts leave room for its other
     * functions.
     */
    MOST_AT_ONE_PLACE = 1000,
    MOST_ALIKE = 8000,
};

struct hashing {
    uint64_t hash;
    bool held;
    bool is_generated;
    int objects_left;
};

/* What cannot be read counts as zeros. */
ALWAYS_INLINE void copy(const struct hashing *hashing, void *to, uintptr_t from, size_t size_bytes)
{
    if (hashing->held)
        memcpy(to, (const void *)from, size_bytes);
    else if (!safe_read(to, from, size_bytes))
        memset(to, 0, size_bytes);
}

static uintptr_t word_at(const struct hashing *hashing, uintptr_t address)
{
    uintptr_t word;
    copy(hashing, &word, address, sizeof word);
    return word;
}

static size_t at_most(size_t size, size_t limit)
{
    return size < limit ? size : limit;
}

static size_t size_of(const struct hashing *hashing, uintptr_t object)
{
    return at_most(word_at(hashing, object + py.layout.object_bytes + PY_OBJECT_SIZE), MOST_BYTES);
}

static void add_memory(struct hashing *hashing, uintptr_t address, size_t size_bytes)
{
    char piece[PIECE_BYTES];
    for (size_t done = 0; done < size_bytes; done += sizeof piece) {
        size_t piece_bytes = at_most(size_bytes - done, sizeof piece);
        const void *bytes = (const void *)(address + done);
        if (!hashing->held) {
            copy(hashing, piece, address + done, piece_bytes);
            bytes = piece;
        }
        hashing->hash = hash_bytes(hashing->hash, bytes, piece_bytes);
    }
}

static void add_text(struct hashing *hashing, uintptr_t text)
{
    uint32_t state;
    copy(hashing, &state, text + py.layout.object_bytes + PY_TEXT_STATE, sizeof state);
    state >>= cpython_text_state_shift(&py.layout);
    if (!(state & PY_TEXT_COMPACT))
        return;
    size_t header_bytes = state & PY_TEXT_ASCII ? py.layout.ascii_bytes : py.layout.wide_bytes;
    add_memory(hashing, text + header_bytes, size_of(hashing, text) * (state & PY_TEXT_WIDTH));
}

/*
 * From 3.11 on, opcodes and the caches between them change as code runs, but arguments do not. A
 * range of the line table begins at an instruction, unless it continues one of the greatest length.
 */
static void add_arguments(struct hashing *hashing, uintptr_t code)
{
    enum { LONGEST_RANGE = 8 };
    uintptr_t table = word_at(hashing, code + py.layout.code_line_table);
    size_t table_bytes = size_of(hashing, table);
    size_t units = size_of(hashing, code);
    size_t unit = 0;
    size_t length = 0;
    uint8_t piece[PIECE_BYTES];
    for (size_t i = 0; i < table_bytes && unit < units && hashing->objects_left > 0; i++) {
        if (i % sizeof piece == 0)
            copy(hashing, piece, table + py.layout.object_bytes + PY_BYTES_DATA + i,
                 at_most(table_bytes - i, sizeof piece));
        uint8_t head = piece[i % sizeof piece];
        if (!(head & 128))
            continue;
        if (length != LONGEST_RANGE)
            add_memory(hashing, code + py.layout.code_instructions + 2 * unit + 1, 1);
        length = (head & 7U) + 1;
        unit += length;
        hashing->objects_left--;
    }
}

static void add_object(struct hashing *hashing, uintptr_t object, int depth);

static void add_code(struct hashing *hashing, uintptr_t code, int depth)
{
    const struct cpython_layout *layout = &py.layout;
    const size_t fields[] = {layout->code_line_table, layout->code_bytecode, layout->code_names,
                             layout->code_constants};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i])
            add_object(hashing, word_at(hashing, code + fields[i]), depth + 1);
    /* The JIT compiler does change a loop's argument. In a file, the columns are enough. */
    if (hashing->is_generated && !layout->code_bytecode)
        add_arguments(hashing, code);
}

/* A set's order differs between processes, so it is among the constants that add nothing. */
static void add_object(struct hashing *hashing, uintptr_t object, int depth)
{
    if (depth > DEEPEST || hashing->objects_left-- <= 0)
        return;
    uintptr_t body = object + py.layout.object_bytes;
    py_object *type = (py_object *)word_at(hashing, body - sizeof body);
    hashing->hash = hash_add(hashing->hash, (uint64_t)depth);
    if (!type) /* it could not be read */
        return;
    if (type == py.text_type) {
        add_text(hashing, object);
    } else if (type == py.bytes_type) {
        add_memory(hashing, body + PY_BYTES_DATA, size_of(hashing, object));
    } else if (type == py.integer_type || type == py.boolean_type) {
        /* The size and the lowest digit, which zero lacks in some versions. */
        add_memory(hashing, body, word_at(hashing, body) ? sizeof(size_t) + sizeof(uint32_t) : 0);
    } else if (type == py.float_type) {
        add_memory(hashing, body, sizeof(double));
    } else if (type == py.complex_type) {
        add_memory(hashing, body, 2 * sizeof(double));
    } else if (type == py.tuple_type) {
        uintptr_t items = object + CPYTHON_MEMBER(size_t, type, PY_TYPE_BASIC_SIZE);
        for (size_t i = 0, count = size_of(hashing, object); i < count && hashing->objects_left > 0;
             i++)
            add_object(hashing, word_at(hashing, items + i * sizeof items), depth + 1);
    } else if (type == py.code_type && (hashing->is_generated || !depth)) {
        add_code(hashing, object, depth);
    }
}

uint64_t fingerprint_of(struct code_address code, const char *file)
{
    if (!py.known || code.fingerprint)
        return code.fingerprint;
    struct hashing hashing = {.held = code.held,
                              .is_generated = !text_starts_with(file, "<frozen ") &&
                                              !text_ends_with(file, ".py"),
                              .objects_left = MOST_OBJECTS};
    add_memory(&hashing, code.address + py.layout.code_first_line, sizeof(int));
    add_object(&hashing, code.address, 0);
    return hashing.hash | 1;
}

static bool may_stand_apart(uint64_t place, uint64_t fingerprint)
{
    /*
     * The map holds how many fingerprints each place has, and a 1 for each pair of place and
     * fingerprint. The functions' lock protects it.
     */
    static struct map seen;
    static size_t alike;
    GUARD_SCOPE();
    functions_lock();
    uint64_t key = hash_add(place, fingerprint);
    uint64_t others = map_get(&seen, place);
    bool may = map_get(&seen, key);
    if (!may && seen.count < (size_t)2 * SPOOL_MAX_FUNCTIONS &&
        (!others || (others < MOST_AT_ONE_PLACE && alike < MOST_ALIKE))) {
        may = map_put(&seen, place, others + 1) && map_put(&seen, key, 1);
        alike += others > 0;
    }
    functions_unlock();
    return may;
}

uint32_t fingerprint_intern(struct code_address code, const char *name, const char *file, int line,
                            const char *module)
{
    struct spool_function head = {.line = line, .kind = FUNCTION_PYTHON};
    uint64_t fingerprint = fingerprint_of(code, file);
    if (may_stand_apart(spool_function_identity(&head, name, file, module), fingerprint))
        head.address = (int64_t)fingerprint;
    return functions_intern_native(&head, name, file, module);
}
