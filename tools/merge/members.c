#include "tools/merge/members.h"

#include "common/hash.h"
#include "config.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* Two records of one process may place its start this far apart. */
enum { SAME_START_NS = 10000000 };
/* No sum of two times that are below this can overflow. */
#define LATEST_NS (INT64_MAX / 2)

static bool is_time(int64_t time_ns)
{
    return time_ns > -LATEST_NS && time_ns < LATEST_NS;
}

static bool add_ranks(merge_members *members, struct input *input, struct trace *trace,
                      const struct rows *ranks)
{
    if (strcmp(input->facts.command, TRACE_ANONYMOUS_COMMAND) == 0)
        return failure_set(&trace->failure,
                           "%s is anonymized; merge the original traces, and anonymize the result",
                           input->name);
    input->merged_ranks = malloc((ranks->count + 1) * sizeof *input->merged_ranks);
    if (!input->merged_ranks)
        return trace_out_of_memory(trace);
    int64_t *const *column = ranks->numbers;
    int64_t zero_ns = input->facts.start_unix_ns;
    for (size_t r = 0; r < ranks->count; r++) {
        input->merged_ranks[r] = -1;
        /* A worker that fails under a launcher is written as one rank of the launcher's many. */
        if (column[RANKS_state][r] == RANK_MISSING)
            continue;
        if (zero_ns < 0 || !is_time(zero_ns) || !is_time(column[RANKS_start_ns][r]) ||
            !is_time(column[RANKS_end_ns][r]))
            return trace_damaged(trace, TABLE_RANKS);
        struct member member = {
            .input = input,
            .rank = (int64_t)r,
            .process = hash_text((uint64_t)column[RANKS_pid][r], rows_text(ranks, RANKS_host, r)),
            .start_unix_ns = zero_ns + column[RANKS_start_ns][r],
            .end_unix_ns = zero_ns + column[RANKS_end_ns][r],
            .is_complete = column[RANKS_state][r] == RANK_COMPLETE};
        if (!ARRAY_PUSH(*members, member))
            return trace_out_of_memory(trace);
    }
    return true;
}

static bool add_input(merge_members *members, struct input *input, struct failure *failure)
{
    struct trace trace;
    struct rows ranks = {0};
    if (trace_open(&trace, input->path) &&
        trace_read(&trace, TABLE_RANKS, 0, trace.facts.ranks, &ranks))
        add_ranks(members, input, &trace, &ranks);
    rows_free(&ranks);
    return inputs_close(&trace, failure);
}

static int by_start(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    return ORDER(a->start_unix_ns, b->start_unix_ns) ?: ORDER(a->input, b->input)
                                                     ?: ORDER(a->rank, b->rank);
}

static bool is_longer(const struct member *a, const struct member *b)
{
    if (a->is_complete != b->is_complete)
        return a->is_complete;
    return a->end_unix_ns > b->end_unix_ns;
}

/* Returns another record of `member` among the first `count` members, which are sorted, or NULL. */
static struct member *find_copy(const merge_members *members, size_t count,
                                const struct member *member)
{
    while (count-- > 0 &&
           member->start_unix_ns - members->items[count].start_unix_ns < SAME_START_NS)
        if (members->items[count].process == member->process)
            return &members->items[count];
    return NULL;
}

static void drop_copies(merge_members *members)
{
    size_t kept = 0;
    FOR_EACH (member, *members) {
        struct member *copy = find_copy(members, kept, member);
        if (!copy)
            members->items[kept++] = *member;
        else if (is_longer(member, copy))
            *copy = *member;
    }
    members->count = kept;
}

static bool check_together(const merge_members *members, struct failure *failure)
{
    const struct member *latest = members->items;
    FOR_EACH (member, *members) {
        if (member->input->facts.mode != latest->input->facts.mode)
            return failure_set(failure,
                               "%s and %s were recorded in different modes, and cannot be merged",
                               latest->input->name, member->input->name);
        if (member->start_unix_ns > latest->end_unix_ns)
            return failure_set(
                failure,
                "%s ended %s before %s began, so they are of different runs, or their nodes' "
                "calendar clocks disagree; name only the files of one run",
                latest->input->name,
                wording_seconds((double)(member->start_unix_ns - latest->end_unix_ns) / 1e9).text,
                member->input->name);
        if (member->end_unix_ns > latest->end_unix_ns)
            latest = member;
    }
    return true;
}

bool members_choose(merge_members *members, merge_inputs *inputs, struct failure *failure)
{
    FOR_EACH (input, *inputs)
        if (!add_input(members, input, failure))
            return false;
    SORT(*members, by_start);
    drop_copies(members);
    if (members->count < 2)
        return failure_set(failure, "there is nothing to merge: the inputs hold %s",
                           members->count ? "only one program" : "no program");
    for (size_t i = 0; i < members->count; i++)
        members->items[i].input->merged_ranks[members->items[i].rank] = (int64_t)i;
    return check_together(members, failure);
}

struct trace_facts members_facts(const merge_members *members)
{
    const struct member *first = members->items;
    struct trace_facts facts = first->input->facts;
    bool has_devices = false;
    bool is_thinned = false;
    int64_t end_unix_ns = first->end_unix_ns;
    facts.complete = true;
    FOR_EACH (member, *members) {
        const struct trace_facts *own = &member->input->facts;
        has_devices |= trace_version_has_devices(own->format_version);
        is_thinned |= own->format_version >= TRACE_THINNED;
        facts.complete &= member->is_complete;
        end_unix_ns = MAX(end_unix_ns, member->end_unix_ns);
        if (!facts.python[0])
            TEXT_SET(facts.python, "%s", own->python);
    }
    facts.format_version = trace_version_of(has_devices, is_thinned);
    facts.ranks = (int64_t)members->count;
    facts.start_unix_ns = first->start_unix_ns;
    trace_facts_rate(&facts, 0, 0, 0, end_unix_ns - first->start_unix_ns);
    TEXT_SET(facts.producer, "%s", PACKAGE_STRING);
    TEXT_SET(facts.writer, "%s", TRACE_MERGING_WRITER);
    TEXT_SET(facts.command, "programs that were started separately");
    return facts;
}
