#include "pyhooks/call_sites.h"

#include "lib/functions.h"
#include "lib/interpreter.h"
#include "pyhooks/frames.h"

enum { CACHE_BITS = 11, GENERATION_BITS = 10 };

/* A site's number, under the high bits of its place's hash. */
static _Atomic uint64_t cache[1 << CACHE_BITS];
/* A code object's address is reused, so its place includes how many have died at such addresses. */
static _Atomic uint32_t generations[1 << GENERATION_BITS];
static void (*deallocate)(py_object *);

static _Atomic uint32_t *generation_of(const py_object *code)
{
    return &generations[(uintptr_t)code * HASH_MULTIPLIER >> (64 - GENERATION_BITS)];
}

static void count_and_deallocate(py_object *code)
{
    atomic_fetch_add_explicit(generation_of(code), 1, memory_order_relaxed);
    deallocate(code);
}

static COLD uint32_t learn(py_object *code, int offset)
{
    char file[SPOOL_NAME_BYTES];
    frames_copy_file(code, file, sizeof file);
    return functions_intern(FUNCTION_LINE, "", file, frames_line(code, offset), "");
}

static uint32_t current_site(void)
{
    struct place place;
    if (!frames_innermost(&place))
        return 0;
    uint64_t generation = atomic_load_explicit(generation_of(place.code), memory_order_relaxed);
    uint64_t hash =
        ((uintptr_t)place.code * HASH_MULTIPLIER + (generation << 32 | (uint32_t)place.offset)) *
        HASH_MULTIPLIER;
    _Atomic uint64_t *slot = &cache[hash >> (64 - CACHE_BITS)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);
    uint64_t tag = hash << CACHE_BITS & ~(uint64_t)SPOOL_FUNCTION_MASK;
    if (UNLIKELY((entry ^ tag) > SPOOL_FUNCTION_MASK)) {
        entry = tag | learn(place.code, place.offset);
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    }
    return entry & SPOOL_FUNCTION_MASK;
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
}
