#include "analysis/ledger/accounts.h"

#include "analysis/ledger/balance.h"
#include "analysis/ledger/file_shares.h"
#include "analysis/ledger/poll_rows.h"
#include "analysis/phases/idle_threads.h"
#include "common/map.h"

#include <math.h>

/* Samples that saw less than this share of an account's time do not speak for the rest. */
#define LEAST_SAMPLED_SHARE 0.5
#define NANOSECOND_S 1e-9

struct account {
    struct ledger_row row; /* all but the phase and the time */
    int64_t thread;        /* its number among the trace's threads */
    double recorded_s[PHASE_COUNT];
    double sampled_s[PHASE_COUNT];
    double unplaced_s; /* recorded, but no timeline tells in which phase */
};

struct books {
    struct user_lines *lines;
    const struct rank_phases *phases;
    const struct line_samples *samples;
    struct rank_timeline timeline;
    int64_t main_thread; /* may be -1 */
    ARRAY(struct account) accounts;
    struct map places; /* maps a row's key to its account's index + 1 */
    struct node_entry {
        const struct function_profile *owner;
        double own_s;
        bool imports;
        bool is_outside_job;          /* it starts or ends the job, or its caller does */
        enum ledger_class time_class; /* of its own time */
        size_t account;
        size_t gil_account; /* the account of the waits for the GIL directly beneath it */
    } * nodes;
    double *idle_shares; /* by node */
    double *file_shares; /* by sample */
    ledger_rows *rows;
};

static struct ledger_row blank_row(const struct books *books, int64_t thread)
{
    const struct profile *profile = books->lines->profile;
    struct ledger_row row = {.rank = books->phases->rank->rank,
                             .pid =
                                 profile->rank_rows.numbers[RANKS_pid][books->phases->rank->rank],
                             .time_class = LEDGER_UNSAMPLED,
                             .weight = books->phases->weight};
    if (thread == books->main_thread)
        return row;
    bool follows_main = books->main_thread >= 0 && thread > books->main_thread;
    row.thread = follows_main ? thread : thread + 1;
    row.pid = books->timeline.threads.items[thread].pid;
    return row;
}

static uint64_t key_of(const struct ledger_row *row)
{
    uint64_t key = hash_add((uint64_t)row->thread, 2 * (uint64_t)row->time_class + row->imports);
    key = hash_add(key, 2 * (uint64_t)row->placing + row->by_library);
    key = hash_add(key, row->function ? (uint64_t)row->function->id + 1 : 0);
    return hash_add(key, row->site ? (uint64_t)row->site->id + 1 : 0);
}

static struct account *find_account(const struct books *books, const struct ledger_row *row)
{
    uint64_t place = map_get(&books->places, key_of(row));
    if (!place)
        return NULL;
    return &books->accounts.items[place - 1];
}

/* Returns NULL when out of memory. */
static struct account *open_account(struct books *books, struct ledger_row row, int64_t thread)
{
    struct account *known = find_account(books, &row);
    if (known)
        return known;
    if (!ARRAY_PUSH(books->accounts, (struct account){.row = row, .thread = thread}))
        return NULL;
    if (!map_put(&books->places, key_of(&row), books->accounts.count))
        return NULL;
    return find_account(books, &row);
}

/* What runs within a measured call is a part of that call, unless it communicates. */
static enum ledger_class class_of_node(const struct function_profile *function,
                                       const struct node_entry *caller)
{
    enum ledger_class own = ledger_class_of_call(function);
    if (caller && ledger_class_is_measured(caller->time_class) && own != LEDGER_COMMUNICATION)
        return caller->time_class;
    return own;
}

/* Finds each node's owner, class and own time. */
static void describe_nodes(struct books *books)
{
    int64_t *const *column = books->timeline.nodes.numbers;
    bool is_traced = books->lines->profile->facts.mode & MODE_TRACE;
    for (size_t i = 0; i < books->timeline.nodes.count; i++) {
        const struct function_profile *function =
            rank_timeline_function(&books->timeline, (int64_t)i);
        struct node_entry *node = &books->nodes[i];
        int64_t parent = column[NODES_parent][i];
        node->own_s = (double)column[NODES_exclusive_ns][i] / 1e9;
        node->time_class = class_of_node(function, parent < 0 ? NULL : &books->nodes[parent]);
        node->is_outside_job = (function->traits & (TRAIT_STARTS_JOB | TRAIT_ENDS_JOB)) ||
                               (parent >= 0 && books->nodes[parent].is_outside_job);
        if (function->file[0] && own_code_defines(&books->lines->own, function)) {
            node->owner = function;
        } else if (parent >= 0) {
            node->owner = books->nodes[parent].owner;
            node->imports = function->is_import || books->nodes[parent].imports;
        }
        /* A traced function's own time includes what was sampled beneath it. */
        if (is_traced && parent >= 0 && (column[NODES_flags][i] & NODE_SAMPLED) &&
            !(column[NODES_flags][parent] & NODE_SAMPLED))
            books->nodes[parent].own_s -= (double)column[NODES_inclusive_ns][i] / 1e9;
    }
}

/* A wait for a device belongs to the function that launched the work. */
static const struct function_profile *owner_of(const struct books *books, size_t node)
{
    const struct rows *nodes = &books->timeline.nodes;
    if (!function_is_awaited_work(rank_timeline_function(&books->timeline, (int64_t)node)))
        return books->nodes[node].owner;
    int64_t work = nodes->numbers[NODES_origin][node];
    int64_t launcher = work < 0 ? -1 : nodes->numbers[NODES_origin][work];
    if (launcher < 0)
        return books->nodes[node].owner;
    return books->nodes[launcher].owner;
}

static struct ledger_row row_of_node(const struct books *books, size_t node)
{
    int64_t *const *column = books->timeline.nodes.numbers;
    const struct function_profile *call = rank_timeline_function(&books->timeline, (int64_t)node);
    struct ledger_row row = blank_row(books, column[NODES_thread][node]);
    row.function = owner_of(books, node);
    row.time_class = books->nodes[node].time_class;
    row.placing = books->nodes[node].is_outside_job ? PLACING_KNOWN : PLACING_GUESSED;
    row.imports = books->nodes[node].imports;
    /* Samples of whole stacks tell the class, but the samples of lines tell the line as well. */
    if (row.function && books->samples->list.count && !(call->traits & TRAIT_INTERCEPTED) &&
        !ledger_class_is_measured(row.time_class) && row.time_class != LEDGER_GIL)
        row.time_class = LEDGER_UNSAMPLED;
    if (column[NODES_flags][node] & NODE_SAMPLED)
        row.imports = false;
    if (row.thread && row.time_class == LEDGER_BLOCKED)
        row.time_class = LEDGER_IDLE;
    int64_t site = column[NODES_site][node];
    if (site >= 0 && (call->traits & TRAIT_INTERCEPTED) &&
        user_lines_has(books->lines, &books->lines->profile->functions[site]))
        row.site = &books->lines->profile->functions[site];
    if (call->kind == FUNCTION_MPI && site >= 0 && !books->nodes[node].is_outside_job)
        row.by_library = !row.site || !user_lines_names_call(books->lines, row.site, call);
    return row;
}

static struct account *credit(struct books *books, size_t node, struct ledger_row row,
                              double time_s)
{
    int64_t *const *column = books->timeline.nodes.numbers;
    struct account *account = open_account(books, row, column[NODES_thread][node]);
    if (!account)
        return NULL;
    account->row.estimated |=
        time_s > 0 && (row.estimated || (column[NODES_flags][node] &
                                         (NODE_SAMPLED | NODE_COUNTED | NODE_CALLS_ESTIMATED)));
    uint32_t traits = rank_timeline_function(&books->timeline, (int64_t)node)->traits;
    if (!books->phases->has_loop) {
        account->recorded_s[PHASE_WHOLE_RUN] += time_s;
    } else if (!books->phases->nodes && (traits & (TRAIT_STARTS_JOB | TRAIT_ENDS_JOB))) {
        enum phase phase = PHASE_START_UP;
        if (traits & TRAIT_ENDS_JOB)
            phase = PHASE_SHUTDOWN;
        account->recorded_s[phase] += time_s;
    } else if (!books->phases->nodes) {
        account->unplaced_s += time_s;
    } else {
        const struct node_phases *shares = &books->phases->nodes[node];
        account->recorded_s[PHASE_START_UP] += time_s * (1 - shares->within - shares->after);
        account->recorded_s[PHASE_LOOP] += time_s * shares->within;
        account->recorded_s[PHASE_SHUTDOWN] += time_s * shares->after;
        account->row.estimated |= shares->estimated && time_s > 0;
    }
    return account;
}

static bool credit_nodes(struct books *books)
{
    for (size_t i = 0; i < books->timeline.nodes.count; i++) {
        int64_t thread = books->timeline.nodes.numbers[NODES_thread][i];
        if (books->timeline.threads.items[thread].name[0])
            continue;
        struct ledger_row row = row_of_node(books, i);
        double own_s = fmax(books->nodes[i].own_s, 0);
        /* Beneath the program's own code, it is the samples that tell which lines are idle. */
        bool has_samples = row.function && books->samples->list.count;
        bool awaits_gil = row.time_class == LEDGER_GIL;
        double idle_s = has_samples || awaits_gil ? 0 : own_s * books->idle_shares[i];
        struct account *account = credit(books, i, row, own_s - idle_s);
        if (!account)
            return false;
        books->nodes[i].account = (size_t)(account - books->accounts.items) + 1;
        int64_t parent = books->timeline.nodes.numbers[NODES_parent][i];
        if (awaits_gil && parent >= 0)
            books->nodes[parent].gil_account = books->nodes[i].account;
        row.time_class = LEDGER_IDLE;
        row.estimated = true;
        if (idle_s > 0 && !credit(books, i, row, idle_s))
            return false;
    }
    return true;
}

/* The main thread lives outside recorded calls too, and the samples may have seen it there. */
static bool credit_rest_of_main_thread(struct books *books)
{
    double rest_s[PHASE_COUNT];
    double unplaced_s = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        rest_s[phase] = rank_phases_length_s(books->phases, phase);
    FOR_EACH (account, books->accounts) {
        if (account->row.thread)
            continue;
        unplaced_s += account->unplaced_s;
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            rest_s[phase] -= account->recorded_s[phase];
    }
    struct account *rest =
        open_account(books, blank_row(books, books->main_thread), books->main_thread);
    for (enum phase phase = 0; phase < PHASE_COUNT && rest && unplaced_s == 0; phase++)
        rest->recorded_s[phase] += fmax(rest_s[phase], 0);
    return rest;
}

static struct account *account_of_gil_sample(const struct books *books,
                                             const struct line_sample *sample)
{
    if (sample->node >= 0 && books->nodes[sample->node].gil_account)
        return &books->accounts.items[books->nodes[sample->node].gil_account - 1];
    struct ledger_row outside_calls = blank_row(books, sample->thread);
    outside_calls.time_class = LEDGER_GIL;
    return find_account(books, &outside_calls);
}

/* Returns the account that holds the time which a sample saw, or NULL. */
static struct account *account_of_sample(const struct books *books,
                                         const struct line_sample *sample)
{
    bool is_launch = sample->native && (sample->native->traits & TRAIT_ON_DEVICE);
    if (sample->state == SAMPLE_IN_CALLEE || is_launch || sample->thread < 0)
        return NULL;
    if (sample->state == SAMPLE_AWAITING_GIL)
        return account_of_gil_sample(books, sample);
    struct account *account = NULL;
    if (sample->node < 0) {
        struct ledger_row row = blank_row(books, sample->thread);
        struct account *outside_calls = find_account(books, &row);
        row.function = sample->function;
        account = find_account(books, &row);
        if (!account)
            account = outside_calls;
    } else if (books->nodes[sample->node].account) {
        account = &books->accounts.items[books->nodes[sample->node].account - 1];
    }
    if (!account)
        return NULL;
    bool communicates = account->row.time_class == LEDGER_COMMUNICATION;
    if (communicates != (sample->state == SAMPLE_COMMUNICATING))
        return NULL;
    return account;
}

static double sampled_in_phase_s(const struct books *books, const struct line_sample *sample,
                                 enum phase phase)
{
    double time_s = sample->time_s * (1 - books->file_shares[sample - books->samples->list.items]);
    if (!books->phases->has_loop)
        return phase == PHASE_WHOLE_RUN ? time_s : 0;
    return time_s * line_sample_share_within(sample, books->phases->intervals[phase]);
}

/* Without a timeline, time lies in the phases as its samples do, or else evenly. */
static void place_by_samples(const struct books *books, struct account *account)
{
    double sampled_s = 0;
    double life_s = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        sampled_s += account->sampled_s[phase];
        life_s += rank_phases_length_s(books->phases, phase);
    }
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        double share;
        if (sampled_s > 0)
            share = account->sampled_s[phase] / sampled_s;
        else
            share = rank_phases_length_s(books->phases, phase) / fmax(life_s, NANOSECOND_S);
        account->recorded_s[phase] += share * account->unplaced_s;
    }
    account->row.estimated = true;
}

/* Returns the part of an account that the samples share out. */
static double explained_s(const struct account *account, enum phase phase)
{
    if (account->row.site)
        return 0;
    if (account->sampled_s[phase] < LEAST_SAMPLED_SHARE * account->recorded_s[phase])
        return account->sampled_s[phase];
    return account->recorded_s[phase];
}

static bool post(struct books *books, struct ledger_row row, enum phase phase, double time_s,
                 double runtime_share)
{
    double length_s = rank_phases_length_s(books->phases, phase);
    if (books->phases->in_runtime_s[phase] >= length_s - NANOSECOND_S)
        runtime_share = 1;
    else if (!(books->phases->in_runtime_s[phase] > 0))
        runtime_share = 0;
    row.phase = phase;
    row.time_s = time_s;
    row.in_runtime_s = runtime_share * time_s;
    return !(time_s > LEDGER_SHORTEST_S) || ARRAY_PUSH(*books->rows, row);
}

/*
 * Imports, and code that runs beneath no function of the program's own, mostly come before the job
 * or after it.
 */
static double guessed_runtime_share(const struct ledger_row *row)
{
    if (row->placing == PLACING_KNOWN)
        return 0;
    return row->thread || row->time_class == LEDGER_COMMUNICATION ||
           (row->function && !row->imports);
}

static double sampled_runtime_share(const struct books *books, const struct line_sample *sample,
                                    enum phase phase)
{
    struct interval interval = books->phases->intervals[phase];
    double in_phase = line_sample_share_within(sample, interval);
    interval = interval_common(interval, books->phases->runtime);
    if (in_phase > 0)
        return line_sample_share_within(sample, interval) / in_phase;
    return 0;
}

static bool post_sample(struct books *books, const struct line_sample *sample,
                        const struct account *account)
{
    struct ledger_row row = account->row;
    row.function = sample->function;
    row.site = sample->site;
    row.imports |= user_line_imports(sample->site);
    row.estimated = true;
    if (row.placing == PLACING_GUESSED)
        row.placing = PLACING_SAMPLED;
    if (row.time_class == LEDGER_UNSAMPLED)
        row.time_class = ledger_class_of_sample(books->samples, sample);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        double time_s = sampled_in_phase_s(books, sample, phase);
        if (!(time_s > 0))
            continue;
        time_s *= explained_s(account, phase) / account->sampled_s[phase];
        double share = 0;
        if (row.placing != PLACING_KNOWN)
            share = sampled_runtime_share(books, sample, phase);
        if (!post(books, row, phase, time_s, share))
            return false;
    }
    return true;
}

static bool post_accounts(struct books *books)
{
    FOR_EACH (sample, books->samples->list) {
        struct account *account = account_of_sample(books, sample);
        for (enum phase phase = 0; phase < PHASE_COUNT && account; phase++)
            account->sampled_s[phase] += sampled_in_phase_s(books, sample, phase);
    }
    FOR_EACH (account, books->accounts) {
        if (account->unplaced_s > 0)
            place_by_samples(books, account);
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
            struct ledger_row row = account->row;
            row.estimated |= explained_s(account, phase) > 0;
            if (!post(books, row, phase, account->recorded_s[phase] - explained_s(account, phase),
                      guessed_runtime_share(&row)))
                return false;
        }
    }
    FOR_EACH (sample, books->samples->list) {
        const struct account *account = account_of_sample(books, sample);
        if (account && !account->row.site && !post_sample(books, sample, account))
            return false;
    }
    return true;
}

/* The rank's time in a region is that of one thread, which need not be the main one. */
static int64_t find_main_thread(const struct books *books)
{
    struct region *region = books->lines->profile->region;
    if (region && region_visit(region, books->phases->rank->rank) && region->thread >= 0)
        return region->thread;
    FOR_EACH (thread, books->timeline.threads)
        if (thread->is_main)
            return thread->number;
    return -1;
}

static bool post_books(struct books *books)
{
    size_t first_row = books->rows->count;
    books->main_thread = find_main_thread(books);
    describe_nodes(books);
    if (!credit_nodes(books) || !credit_rest_of_main_thread(books) || !post_accounts(books))
        return false;
    if (!poll_rows_reclassify(books->rows, first_row, books->phases->rank, &books->timeline,
                              books->main_thread, &books->lines->own))
        return false;
    return balance_rows(books->rows, first_row, books->phases,
                        blank_row(books, books->main_thread));
}

bool accounts_post_rank(ledger_rows *rows, struct user_lines *lines,
                        const struct rank_phases *phases)
{
    const struct profile *profile = lines->profile;
    struct books books = {.lines = lines,
                          .phases = phases,
                          .samples = user_lines_samples(lines, phases->rank->rank),
                          .rows = rows};
    bool well = rank_timeline_open(&books.timeline, profile, phases->rank->rank);
    if (well && profile->region)
        well = profile_read(profile, TABLE_NODES, phases->rank->rank, &books.timeline.nodes);
    well = well && !profile->trace->failure.text[0];
    if (well) {
        books.nodes = calloc(books.timeline.nodes.count + 1, sizeof *books.nodes);
        books.idle_shares = idle_threads_shares(&books.timeline, books.samples);
        books.file_shares = file_shares_find(books.samples);
        well = (books.nodes && books.idle_shares && books.file_shares && post_books(&books)) ||
               trace_out_of_memory(profile->trace);
    }
    rank_timeline_close(&books.timeline);
    map_free(&books.places);
    free(books.accounts.items);
    free(books.nodes);
    free(books.idle_shares);
    free(books.file_shares);
    return well;
}
