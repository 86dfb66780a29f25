#include "collector/names.h"

/* A name is sent as this label and then the spool's record, padded to a multiple of eight bytes. */
struct label {
    uint64_t identity;
    uint32_t size_bytes; /* of the record */
    uint32_t order; /* its lowest number in any process, which numbers them as they first run */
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
    ARRAY(size_t) asked[NAMES_MOST_STEPS]; /* the indexes of the names received in each step */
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

/*
 * Returns a hash that is equal for functions that only their code tells apart, so that one writer
 * gets all such functions.
 */
static uint64_t place_of(const struct spool_function *record)
{
    struct spool_function head = *record;
    if (record->kind == FUNCTION_PYTHON)
        head.address = 0;
    const char *file = after(record->text);
    return spool_function_identity(&head, record->text, file, after(file));
}

static size_t index_of(struct unification *work, struct label label,
                       const struct spool_function *record)
{
    const struct process_group *group = work->group;
    struct known fresh = {.label = label,
                          .record = record,
                          .distance = process_group_distance(
                              group, group->rank, (int)(place_of(record) % (uint64_t)group->size))};
    work->failed |= !map_get(&work->by_identity, label.identity) &&
                    !(ARRAY_PUSH(work->known, fresh) &&
                      map_put(&work->by_identity, label.identity, work->known.count));
    size_t index = map_get(&work->by_identity, label.identity) - 1;
    if (index < work->known.count && label.order < work->known.items[index].label.order)
        work->known.items[index].label.order = label.order;
    return index;
}

/*
 * Copies the function's id. The first call, before there are any ids, only makes the function
 * known.
 */
static void take_id(struct unification *work, struct process_function *function, uint32_t number)
{
    const struct spool_function *record = function->record;
    const char *file = after(record->text);
    struct label label = {spool_function_identity(record, record->text, file, after(file)),
                          function->size_bytes, number};
    size_t index = index_of(work, label, record);
    function->id = index < work->known.count ? work->known.items[index].id : 0;
}

static void take_ids(struct unification *work, struct rank *ranks, size_t rank_count)
{
    for (const struct rank *rank = ranks; rank < ranks + rank_count; rank_rest(rank++))
        FOR_EACH (process, rank->processes)
            FOR_EACH (function, process->functions)
                if (function->used)
                    take_id(work, function, (uint32_t)(function - process->functions.items));
}

static bool leaves_in(const struct known *known, int step)
{
    return (known->distance & -known->distance) == 1 << step;
}

static bool pack_name(byte_buffer *sent, const struct known *known)
{
    size_t size_bytes = known->label.size_bytes;
    size_t padding_bytes = padded(size_bytes) - size_bytes;
    return ARRAY_RESERVE(*sent, sizeof known->label + padded(size_bytes)) &&
           buffer_add(sent, &known->label, sizeof known->label) &&
           buffer_add(sent, known->record, size_bytes) &&
           buffer_add(sent, &(uint64_t){0}, padding_bytes);
}

static void pass_names_on(struct unification *work, int step, byte_buffer *received)
{
    byte_buffer sent = {0};
    for (size_t i = 0; i < work->known.count && !work->failed; i++) {
        const struct known *known = &work->known.items[i];
        if (leaves_in(known, step))
            work->failed = !pack_name(&sent, known);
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

static bool is_generated(const char *file)
{
    return file[0] == '<' && text_ends_with(file, ">");
}

static const char *module_shown(const struct spool_function *record)
{
    const char *file = after(record->text);
    return is_generated(file) ? after(file) : "";
}

static int by_place(const void *left, const void *right)
{
    const struct named_function *a = *(struct named_function *const *)left;
    const struct named_function *b = *(struct named_function *const *)right;
    if (a->place != b->place)
        return ORDER(a->place, b->place);
    return strcmp(module_shown(a->record), module_shown(b->record)) ?: ORDER(a->order, b->order) ?: ORDER(a->record->address, b->record->address);
}

static bool number_alike(struct names *names)
{
    ARRAY(struct named_function *) sorted = {0};
    if (!ARRAY_RESERVE(sorted, names->functions.count))
        return false;
    FOR_EACH (function, names->functions)
        if (function->record->kind == FUNCTION_PYTHON)
            sorted.items[sorted.count++] = function;
    SORT(sorted, by_place);
    for (size_t first = 0, end = 0; first < sorted.count; first = end) {
        struct named_function **all = sorted.items;
        while (end < sorted.count && all[end]->place == all[first]->place)
            end++;
        bool modules_differ =
            strcmp(module_shown(all[first]->record), module_shown(all[end - 1]->record)) != 0;
        for (size_t i = first; i < end; i++) {
            all[i]->shows_module = modules_differ && module_shown(all[i]->record)[0];
            if (i > first &&
                !strcmp(module_shown(all[i]->record), module_shown(all[i - 1]->record)))
                all[i]->alike_before = all[i - 1]->alike_before + 1;
        }
    }
    free(sorted.items);
    return true;
}

static void number_own(struct unification *work, struct names *names)
{
    FOR_EACH (known, work->known)
        work->failed |=
            !known->distance &&
            !ARRAY_PUSH(names->functions, (struct named_function){.record = known->record,
                                                                  .place = place_of(known->record),
                                                                  .order = known->label.order});
    work->failed |= !number_alike(names);
    int64_t id = (int64_t)names->functions.count;
    work->group->reduce(work->group, REDUCE_SUM_BEFORE, &id, 1);
    FOR_EACH (known, work->known)
        if (!known->distance)
            known->id = id++;
}

static void pass_ids_back(struct unification *work, int step)
{
    byte_buffer sent = {0};
    byte_buffer received = {0};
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
    FOR_EACH (named, names->functions) {
        const struct spool_function *function = named->record;
        const char *file = after(function->text);
        const char *module = after(file);
        char name[SPOOL_NAME_BYTES];
        char place[SPOOL_NAME_BYTES];
        char number[16] = "";
        if (named->alike_before)
            TEXT_SET(number, " #%u", named->alike_before + 1);
        bool is_labelled = is_generated(file) && (named->shows_module || number[0]);
        if (is_labelled) {
            int before_bracket = (int)strlen(file) - 1;
            if (named->shows_module)
                TEXT_SET(place, "%.*s in %s%s>", before_bracket, file, module, number);
            else
                TEXT_SET(place, "%.*s%s>", before_bracket, file, number);
            TEXT_SET(name, "%s", function->text);
            file = place;
        } else {
            TEXT_SET(name, "%s%s", function->text, number);
        }
        TABLE_ADD(
            table,
            FUNCTIONS, [FUNCTIONS_kind] = {function->kind}, [FUNCTIONS_name] = {.text = name},
            [FUNCTIONS_file] = {.text = file}, [FUNCTIONS_line] = {function->line},
            [FUNCTIONS_module] = {.text = module}, [FUNCTIONS_library] = {function->library},
            [FUNCTIONS_address] = {function->kind == FUNCTION_PYTHON ? 0 : function->address});
    }
}

void names_free(struct names *names)
{
    for (int step = 0; step < NAMES_MOST_STEPS; step++)
        free(names->received[step].items);
    free(names->functions.items);
}
