#include "analysis/ledger/time_split.h"

#include <math.h>

static bool add_native(struct time_split *split, struct map *by_name,
                       const struct function_profile *function, double own_s)
{
    const char *name = function->module[0] ? function->module : function->name;
    uint64_t key = hash_text(0, name);
    if (!map_get(by_name, key) && !(ARRAY_PUSH(split->libraries, (struct library_time){name}) &&
                                    map_put(by_name, key, split->libraries.count)))
        return false;
    struct library_time *library = &split->libraries.items[map_get(by_name, key) - 1];
    library->time_s += own_s;
    if (function->unnamed) {
        library->unnamed_s += own_s;
        library->unnamed_samples += function->samples;
    }
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const struct library_time *a = left;
    const struct library_time *b = right;
    int order = ORDER(b->time_s, a->time_s);
    if (order)
        return order;
    return strcmp(a->name, b->name);
}

/* The samples of whole stacks name the libraries, which share out no more than the native time. */
static bool find_libraries(struct time_split *split, const struct profile *profile)
{
    struct map by_name = {0};
    bool well = true;
    double sum_s = 0;
    for (size_t i = 0; i < profile->ranked.count && well; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        double own_s = function->exclusive_sum_s / (double)profile->ranks_present;
        if (function->kind != FUNCTION_NATIVE || !(own_s > 0) ||
            ledger_class_of_call(function) != LEDGER_NATIVE)
            continue;
        well = add_native(split, &by_name, function, own_s);
        sum_s += own_s;
    }
    map_free(&by_name);
    FOR_EACH (library, split->libraries) {
        library->time_s *= fmin(split->native_s / sum_s, 1);
        library->unnamed_s *= fmin(split->native_s / sum_s, 1);
    }
    SORT(split->libraries, longest_first);
    return well;
}

static double *part_of(struct time_split *split, enum ledger_class time_class)
{
    switch (time_class) {
    case LEDGER_INTERPRETER:
    case LEDGER_COMPUTING:
        return &split->python_s;
    case LEDGER_GIL:
    case LEDGER_BLOCKED:
    case LEDGER_ASLEEP:
    case LEDGER_IDLE:
        return &split->blocked_s;
    case LEDGER_COMMUNICATION:
        return &split->mpi_s;
    case LEDGER_UNSAMPLED:
        return &split->unsampled_s;
    default:
        return &split->native_s;
    }
}

bool time_split_compute(struct time_split *split, const struct profile *profile,
                        const struct ledger *ledger)
{
    *split = (struct time_split){.libraries = split->libraries};
    split->libraries.count = 0;
    FOR_EACH (row, ledger->rows) {
        double time_s = row->time_s * row->weight / (double)profile->ranks_present;
        *part_of(split, row->time_class) += time_s;
        split->total_s += time_s;
    }
    FOR_EACH (rank, profile->ranks) {
        split->samples += rank->samples;
        split->samples_cut += rank->samples_cut;
    }
    return find_libraries(split, profile) || trace_out_of_memory(profile->trace);
}
