#include "collector/names.h"

#include "common/map.h"

#include <stdlib.h>

/* What travels: this, then the spool's record, padded to a multiple of eight bytes. */
struct entry {
    uint64_t identity;
    uint64_t size_bytes; /* of the whole */
};

/* One direction of an exchange: a stretch of `bytes` for each member. */
struct parcels {
    int *sizes, *offsets;
    char *bytes;
};

struct local_function {
    const struct process_function *function;
    uint64_t identity;
    int owner;
    size_t answer_index; /* among this owner's answers */
};

struct unification {
    const struct team *team;
    ARRAY(struct local_function) locals;
    struct map local_by_identity; /* index + 1 */
    struct parcels questions, asked, answers, answered;
};

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static uint64_t identity_of(const struct spool_function *record)
{
    const char *file = after(record->text);
    return spool_function_identity(record, record->text, file, after(file));
}

static size_t entry_bytes(const struct process_function *function)
{
    return sizeof(struct entry) + ((size_t)function->size_bytes + 7) / 8 * 8;
}

static bool open_parcels(struct parcels *parcels, int members)
{
    parcels->sizes = calloc(2 * (size_t)members, sizeof *parcels->sizes);
    parcels->offsets = parcels->sizes ? parcels->sizes + members : NULL;
    return parcels->sizes;
}

static bool lay_out(struct parcels *parcels, int members)
{
    int64_t total = 0;
    for (int i = 0; i < members && total <= INT_MAX; i++) {
        parcels->offsets[i] = (int)total;
        total += parcels->sizes[i];
    }
    return total <= INT_MAX && (parcels->bytes = calloc((size_t)total + 1, 1));
}

static void exchange(const struct team *team, const struct parcels *sent, struct parcels *received)
{
    team->exchange(team, sent->bytes, sent->sizes, sent->offsets, received->bytes, received->sizes,
                   received->offsets);
}

/* Leaves in each `id` the index of the local function. */
static bool list_functions(struct unification *work, struct process *process)
{
    if (!ARRAY_RESERVE(work->locals, process->functions.count))
        return false;
    for (size_t i = 0; i < process->functions.count; i++) {
        struct process_function *function = &process->functions.items[i];
        if (!function->used)
            continue;
        uint64_t identity = identity_of(function->record);
        if (!map_get(&work->local_by_identity, identity)) {
            int owner = (int)(identity % (uint64_t)work->team->size);
            struct local_function local = {function, identity, owner,
                                           (size_t)work->answered.sizes[owner] / sizeof(int64_t)};
            if (work->questions.sizes[owner] > INT_MAX / 2 || !ARRAY_PUSH(work->locals, local) ||
                !map_put(&work->local_by_identity, identity, work->locals.count))
                return false;
            work->questions.sizes[owner] += (int)entry_bytes(function);
            work->answered.sizes[owner] += (int)sizeof(int64_t);
        }
        function->id = (int64_t)map_get(&work->local_by_identity, identity) - 1;
    }
    return true;
}

static bool pack_questions(struct unification *work, struct rank *ranks, size_t rank_count)
{
    int members = work->team->size;
    bool well = open_parcels(&work->questions, members) && open_parcels(&work->asked, members) &&
                open_parcels(&work->answers, members) && open_parcels(&work->answered, members);
    for (size_t r = 0; r < rank_count; r++)
        for (size_t p = 0; p < ranks[r].processes.count && well; p++)
            well = list_functions(work, &ranks[r].processes.items[p]);
    if (!well || !lay_out(&work->questions, members) || !lay_out(&work->answered, members))
        return false;
    int *packed = work->asked.sizes; /* not yet in use */
    for (const struct local_function *local = work->locals.items;
         local < work->locals.items + work->locals.count; local++) {
        struct entry *entry =
            (struct entry *)(work->questions.bytes + work->questions.offsets[local->owner] +
                             packed[local->owner]);
        *entry = (struct entry){local->identity, entry_bytes(local->function)};
        memcpy(entry + 1, local->function->record, local->function->size_bytes);
        packed[local->owner] += (int)entry->size_bytes;
    }
    return true;
}

/* Answers each question with the function's place in this member's share. */
static bool answer_questions(struct unification *work, struct names *names, size_t *answer_count)
{
    struct map places = {0};
    ARRAY(int64_t) answers = {0};
    bool well = ARRAY_RESERVE(answers, 1);
    for (int member = 0; member < work->team->size && well; member++) {
        work->answers.offsets[member] = (int)(answers.count * sizeof(int64_t));
        const char *cursor = work->asked.bytes + work->asked.offsets[member],
                   *end = cursor + work->asked.sizes[member];
        for (; cursor < end && well; cursor += ((const struct entry *)cursor)->size_bytes) {
            const struct entry *entry = (const struct entry *)cursor;
            if (!map_get(&places, entry->identity))
                well = ARRAY_PUSH(names->functions, (const struct spool_function *)(entry + 1)) &&
                       map_put(&places, entry->identity, names->functions.count);
            well = well && ARRAY_PUSH(answers, (int64_t)map_get(&places, entry->identity) - 1);
            work->answers.sizes[member] += (int)sizeof(int64_t);
        }
    }
    map_free(&places);
    work->answers.bytes = (char *)answers.items;
    *answer_count = answers.count;
    return well;
}

static void take_ids(const struct unification *work, struct process *process)
{
    for (size_t i = 0; i < process->functions.count; i++) {
        struct process_function *function = &process->functions.items[i];
        if (!function->used)
            continue;
        const struct local_function *local = &work->locals.items[function->id];
        function->id =
            ((const int64_t *)(work->answered.bytes +
                               work->answered.offsets[local->owner]))[local->answer_index];
    }
}

static bool unify(struct unification *work, struct names *names, struct rank *ranks,
                  size_t rank_count)
{
    const struct team *team = work->team;
    struct failure unused = {""};
    bool well = pack_questions(work, ranks, rank_count);
    if (!team_agree(team, well, &unused) || !well)
        return false;
    team->exchange_sizes(team, work->questions.sizes, work->asked.sizes);
    well = lay_out(&work->asked, team->size);
    if (!team_agree(team, well, &unused) || !well)
        return false;
    exchange(team, &work->questions, &work->asked);
    size_t answer_count;
    well = answer_questions(work, names, &answer_count);
    if (!team_agree(team, well, &unused) || !well)
        return false;
    int64_t first_id = (int64_t)names->functions.count;
    team->reduce(team, TEAM_SUM_BEFORE, &first_id, 1);
    for (size_t i = 0; i < answer_count; i++)
        ((int64_t *)work->answers.bytes)[i] += first_id;
    exchange(team, &work->answers, &work->answered);
    for (size_t r = 0; r < rank_count; r++)
        for (size_t p = 0; p < ranks[r].processes.count; p++)
            take_ids(work, &ranks[r].processes.items[p]);
    return true;
}

bool names_unify(struct names *names, const struct team *team, struct rank *ranks,
                 size_t rank_count, struct failure *failure)
{
    struct unification work = {.team = team};
    bool unified = unify(&work, names, ranks, rank_count);
    names->received = work.asked.bytes;
    work.asked.bytes = NULL;
    struct parcels *all[] = {&work.questions, &work.asked, &work.answers, &work.answered};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        free(all[i]->sizes);
        free(all[i]->bytes);
    }
    free(work.locals.items);
    map_free(&work.local_by_identity);
    return unified || failure_set(failure, "out of memory while unifying function names");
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
    free(names->received);
    free(names->functions.items);
}
