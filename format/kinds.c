#include "format/kinds.h"

#include <fnmatch.h>

#define ROW(id, number, name, time_class, traits) [number] = {name, CLASS_##time_class, traits},

static const struct kind_row functions[FUNCTION_KIND_COUNT] = {
#define FUNCTION_KIND ROW
#include "format/kinds.def"
};

static const struct kind_row operations[OPERATION_KIND_END] = {
#define OPERATION_KIND ROW
#include "format/kinds.def"
};

static const struct kind_row unknown = {"unknown", CLASS_COMPUTE,
                                        TRAIT_UNKNOWN | TRAIT_INTERCEPTED | TRAIT_LABELLED};

const struct kind_row *function_kind(int64_t number)
{
    if ((uint64_t)number < FUNCTION_KIND_COUNT && functions[number].name)
        return &functions[number];
    return &unknown;
}

const struct kind_row *operation_kind(int64_t number)
{
    if ((uint64_t)number < OPERATION_KIND_END && operations[number].name)
        return &operations[number];
    return &unknown;
}

uint32_t function_traits(int64_t kind, const char *name)
{
    uint32_t traits = function_kind(kind)->traits;
#define FUNCTION_TRAITS(id, pattern, more) \
    if (kind == FUNCTION_##id && fnmatch(pattern, name, 0) == 0) \
        traits |= (more);
#include "format/kinds.def"
    return traits;
}
