#include "collector/names.h"

/* A name as it is sent: this, then the spool's record, padded to a multiple of eight bytes. */
struct label {
    uint64_t identity;
    uint64_t size_bytes; /* of the record */
};

/* A function of this writer's own ranks, or one that another writer has forwarded to it. */
struct known {
    struct label label;
    const struct spool_function *record;
    int distance; /* to the writer that numbers it */
    int64_t id;
};

struct unification {
    const struct process_group *group;
    ARRAY(struct known) known;
    struct map by_identity;                /* index + 1 */
    ARRAY(size_t) asked[NAMES_MOST_STEPS]; /* the indexes of those received in each step */
    bool failed;
};

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static size_t padded(size_t size_bytes)
{
    return (size_bytes + 7) / 8 * 8;
}

static size_t index_of(struct unification *work, struct label label,
                       const struct spool_function *record)
{
    const struct process_group *group = work->group;
    struct known fresh = {
        label, record,
        process_group_distance(group, group->rank, (int)(label.identity % (uint64_t)group->size))};
    work->failed |= !map_get(&work->by_identity, label.identity) &&
                    !(ARRAY_PUSH(work->known, fresh) &&
                      map_put(&work->by_identity, label.identity, work->known.count));
    return map_get(&work->by_identity, label.identity) - 1;
}

/* Copies the id. The first call, before there are any ids, only makes the function known. */
static void take_id(struct unification *work, struct process_function *function)
{
    const struct spool_function *record = function->record;
    const char *file = after(record->text);
    struct label label = {spool_function_identity(record, record->text, file, after(file)),
                          function->size_bytes};
    size_t index = index_of(work, label, record);
    function->id = index < work->known.count ? work->known.items[index].id : 0;
}

static void take_ids(struct unification *work, struct rank *ranks, size_t rank_count)
{
    for (const struct rank *rank = ranks; rank < ranks + rank_count; rank++)
        FOR_EACH (process, rank->processes)
            FOR_EACH (function, process->functions)
                if (function->used)
                    take_id(work, function);
}

static bool leaves_in(const struct known *known, int step)
{
    return (known->distance & -known->distance) == 1 << step;
}

static void pass_names_on(struct unification *work, int step, byte_buffer *received)
{
    byte_buffer sent = {0};
    for (size_t i = 0; i < work->known.count && !work->failed; i++) {
        const struct known *known = &work->known.items[i];
        size_t size_bytes = known->label.size_bytes;
        work->failed = leaves_in(known, step) &&
                       !(ARRAY_RESERVE(sent, sizeof known->label + padded(size_bytes)) &&
                         buffer_add(&sent, &known->label, sizeof known->label) &&
                         buffer_add(&sent, known->record, size_bytes) &&
                         buffer_add(&sent, &(uint64_t){0}, padded(size_bytes) - size_bytes));
    }
    work->failed |= !process_group_pass(work->group, 1 << step, &sent, received);
    free(sent.items);
    for (size_t at = 0; at < received->count && !work->failed;) {
        const struct label *label = (const struct label *)(received->items + at);
        size_t index = index_of(work, *label, (const struct spool_function *)(label + 1));
        work->failed |= !ARRAY_PUSH(work->asked[step], index);
        at += sizeof *label + padded(label->size_bytes);
    }
}

static void number_own(struct unification *work, struct names *names)
{
    FOR_EACH (known, work->known)
        work->failed |= !known->distance && !ARRAY_PUSH(names->functions, known->record);
    int64_t id = (int64_t)names->functions.count;
    work->group->reduce(work->group, REDUCE_SUM_BEFORE, &id, 1);
    FOR_EACH (known, work->known)
        if (!known->distance)
            known->id = id++;
}

static void pass_ids_back(struct unification *work, int step)
{
    byte_buffer sent = {0}, received = {0};
    for (size_t i = 0; i < work->asked[step].count && !work->failed; i++)
        work->failed =
            !buffer_add(&sent, &work->known.items[work->asked[step].items[i]].id, sizeof(int64_t));
    work->failed |= !process_group_pass(work->group, -(1 << step), &sent, &received);
    for (size_t i = 0, taken = 0; i < work->known.count && taken < received.count / sizeof(int64_t);
         i++)
        if (leaves_in(&work->known.items[i], step))
            work->known.items[i].id = ((const int64_t *)received.items)[taken++];
    free(sent.items);
    free(received.items);
    free(work->asked[step].items);
}

bool names_unify(struct names *names, const struct process_group *group, struct rank *ranks,
                 size_t rank_count, struct failure *failure)
{
    struct unification work = {.group = group};
    take_ids(&work, ranks, rank_count);
    int step = 0;
    for (; step < NAMES_MOST_STEPS && 1 << step < group->size; step++)
        pass_names_on(&work, step, &names->received[step]);
    number_own(&work, names);
    while (step--)
        pass_ids_back(&work, step);
    bool unified = process_group_agree(
        group, !work.failed || failure_set(failure, "out of memory while unifying function names"),
        failure);
    if (unified)
        take_ids(&work, ranks, rank_count);
    free(work.known.items);
    map_free(&work.by_identity);
    return unified;
}

void names_add_rows(const struct names *names, struct table *table)
{
    for (size_t i = 0; i < names->functions.count; i++) {
        const struct spool_function *function = names->functions.items[i];
        const char *file = after(function->text);
        TABLE_ADD(
            table, FUNCTIONS, [FUNCTIONS_kind] = {function->kind},
            [FUNCTIONS_name] = {.text = function->text}, [FUNCTIONS_file] = {.text = file},
            [FUNCTIONS_line] = {function->line}, [FUNCTIONS_module] = {.text = after(file)},
            [FUNCTIONS_library] = {function->library}, [FUNCTIONS_address] = {function->address});
    }
}

void names_free(struct names *names)
{
    for (int step = 0; step < NAMES_MOST_STEPS; step++)
        free(names->received[step].items);
    free(names->functions.items);
}
