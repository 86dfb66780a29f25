#include "pyhooks/call_sites.h"

#include "common/number_cache.h"
#include "common/python_paths.h"
#include "lib/process/guard.h"
#include "lib/record/interpreter.h"
#include "lib/record/names/functions.h"
#include "lib/record/names/own_packages.h"
#include "lib/record/names/source_text.h"
#include "lib/record/tracks/call_tree.h"
#include "lib/settings/settings.h"
#include "pyhooks/fingerprint.h"
#include "pyhooks/frames.h"

enum { GENERATION_BITS = 10, DEEPEST_CALLER = 128 };

/* A code object's address is reused, so its place includes how many have died at such addresses. */
static _Atomic uint32_t generations[1 << GENERATION_BITS];
static void (*deallocate)(py_object *);
static struct number_cache known_sites;

static _Atomic uint32_t *generation_of(uintptr_t code)
{
    return &generations[code * HASH_MULTIPLIER >> (64 - GENERATION_BITS)];
}

static void count_and_deallocate(py_object *code)
{
    if (UNLIKELY(interpreter.unnamed_captures))
        interpreter.name_captured();
    atomic_fetch_add_explicit(generation_of((uintptr_t)code), 1, memory_order_relaxed);
    deallocate(code);
}

/* Reading a long line table from its start for each site would take quadratic time. */
static int line_at(py_object *code, int offset)
{
    enum { SHORT_TABLE_BYTES = 1024, MOST_INDEXES = 1024 };
    static struct map indexes; /* by the code's key, under the functions' lock */
    if (frames_line_table_bytes(code) <= SHORT_TABLE_BYTES)
        return frames_line(code, offset);
    GUARD_SCOPE();
    functions_lock();
    if (indexes.count == MOST_INDEXES)
        map_free_with_blocks(&indexes);
    struct line_index *index =
        map_find_or_make(&indexes, call_sites_key((uintptr_t)code), frames_line_index_bytes(code));
    int line;
    if (index)
        line = frames_line_by_index(code, offset, index);
    else
        line = frames_line(code, offset);
    functions_unlock();
    return line;
}

/* A long function has many sites, and would be hashed for each. */
static uint64_t latest_fingerprint(py_object *code, const char *file)
{
    static THREAD_LOCAL uint64_t latest_key;
    static THREAD_LOCAL uint64_t fingerprint;
    uint64_t key = call_sites_key((uintptr_t)code);
    if (key != latest_key)
        fingerprint = fingerprint_of(HELD_CODE(code), file);
    latest_key = key;
    return fingerprint;
}

/* Only the program's own lines keep their text, since a library's would cost a file each. */
static uint32_t site_in_code(py_object *code, const char *file, int line)
{
    static THREAD_LOCAL struct source_text source;
    if (!own_packages_include(file, ""))
        return functions_intern(FUNCTION_LINE, "", file, line, "");
    uint64_t fingerprint = SOURCE_TEXT_ANY_CODE;
    if (code && source_text_is_kept(file))
        fingerprint = latest_fingerprint(code, file);
    return source_text_intern(&source, file, fingerprint, line);
}

uint32_t call_sites_line(py_object *code, int line)
{
    char file[SPOOL_NAME_BYTES];
    frames_copy_file(code, file, sizeof file);
    return site_in_code(code, file, line);
}

static uint32_t site_of_line(const char *file, int line)
{
    return site_in_code(NULL, file, line);
}

void call_sites_forget(void)
{
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        generations[i]++;
}

static COLD uint32_t intern_site(py_object *code, int offset)
{
    return call_sites_line(code, line_at(code, offset));
}

uint64_t call_sites_key(uintptr_t code)
{
    return code * HASH_MULTIPLIER +
           ((uint64_t)atomic_load_explicit(generation_of(code), memory_order_relaxed) << 32);
}

ALWAYS_INLINE uint32_t site_at(const struct place *place, bool may_intern)
{
    uint64_t key = call_sites_key((uintptr_t)place->code) + (uint32_t)place->offset;
    uint32_t site;
    if (number_cache_get(&known_sites, key, &site))
        return site;
    if (!may_intern)
        return SITE_NOT_KNOWN;
    number_cache_put(&known_sites, key, site = intern_site(place->code, place->offset));
    return site;
}

static uint32_t current_site(void)
{
    struct place place;
    if (!frames_innermost(&place))
        return 0;
    return site_at(&place, true);
}

bool call_sites_is_library(py_object *code)
{
    static struct number_cache cache;
    uint64_t key = call_sites_key((uintptr_t)code);
    uint32_t is_library;
    if (!number_cache_get(&cache, key, &is_library)) {
        char file[SPOOL_NAME_BYTES];
        frames_copy_file(code, file, sizeof file);
        is_library = !own_packages_include(file, "") || python_path_origin(file) == PYTHON_LAUNCHER;
        number_cache_put(&cache, key, is_library);
    }
    return is_library;
}

ALWAYS_INLINE bool find_own_place(struct place *place)
{
    for (bool found = frames_innermost(place); found; found = frames_caller(place))
        if (!call_sites_is_library(place->code))
            return true;
    return frames_innermost(place);
}

static uint32_t own_site(void)
{
    struct place place;
    if (!find_own_place(&place))
        return 0;
    return site_at(&place, true);
}

static uint32_t known_own_site(void)
{
    struct place place;
    if (!find_own_place(&place))
        return 0;
    return site_at(&place, false);
}

static int own_line(char *file, size_t size)
{
    struct place place;
    if (!find_own_place(&place))
        return 0;
    frames_copy_file(place.code, file, size);
    return frames_line(place.code, place.offset);
}

/*
 * A module's name is in a dictionary, which cannot be read without the GIL. Most names can be told
 * from the file.
 */
static void module_of(const char *file, char *module, size_t size)
{
    const char *part = python_path_module_part(file);
    text_format(module, size, "%s", part ? part : "");
    static const char *const endings[] = {">", ".py", "/__init__"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(module, endings[i]))
            module[strlen(module) - strlen(endings[i])] = '\0';
    for (char *slash = strchr(module, '/'); slash; slash = strchr(slash, '/'))
        *slash = '.';
}

uint32_t call_sites_describe(py_object *code, struct code_address original)
{
    char name[SPOOL_NAME_BYTES];
    char file[SPOOL_NAME_BYTES];
    char module[256];
    frames_copy_name(code, name, sizeof name);
    frames_copy_file(code, file, sizeof file);
    module_of(file, module, sizeof module);
    return fingerprint_intern(original, name, file, frames_first_line(code), module);
}

uint32_t call_sites_function(py_object *code)
{
    static struct number_cache cache;
    uint64_t key = call_sites_key((uintptr_t)code);
    uint32_t function;
    if (!number_cache_get(&cache, key, &function))
        number_cache_put(&cache, key, function = call_sites_describe(code, HELD_CODE(code)));
    return function;
}

static uint32_t caller_node(struct track *track)
{
    uint16_t functions[DEEPEST_CALLER];
    size_t depth = 0;
    struct place place;
    for (bool found = frames_innermost(&place); found; found = frames_caller(&place)) {
        if (depth == DEEPEST_CALLER)
            return 0;
        functions[depth++] = (uint16_t)call_sites_function(place.code);
    }
    uint32_t node = track->top->node;
    while (depth && node)
        node = call_tree_descend(track, node, COUNTED_KEY(functions[--depth]), NODE_SAMPLED);
    return node;
}

void call_sites_start(void)
{
    __typeof__(deallocate) *slot =
        &CPYTHON_MEMBER(__typeof__(deallocate), py.code_type, PY_TYPE_DEALLOCATE);
    if (*slot != count_and_deallocate) {
        deallocate = *slot;
        *slot = count_and_deallocate;
    }
    interpreter.site = current_site;
    interpreter.own_site = own_site;
    interpreter.own_line = own_line;
    interpreter.site_of_line = site_of_line;
    interpreter.known_own_site = known_own_site;
    if (settings.mode == MODE_SAMPLE)
        interpreter.caller_node = caller_node;
}
