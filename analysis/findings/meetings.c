/*
 * This module finds a barrier or a collective that makes the ranks meet, and so turns uneven steps
 * into waiting. Without the call, each rank's slow and quick steps would even out, with no change
 * to the work.
 */
#include "analysis/findings/candidates.h"
#include "analysis/findings/excess.h"
#include "analysis/what_if/predictions.h"

#define NEARLY_ALL 0.75 /* of what balancing would save */
/* A collective's result may well be needed, unless it is a few numbers, asked for very often. */
enum { MANY_CALLS = 100, CALLS_PER_S = 100, FEW_BYTES = 256 };

/* A barrier may order one-sided calls or accesses to a file, which the replay does not match. */
static bool has_other_channels(const struct profile *profile)
{
    FOR_EACH (function, profile->ranked)
        if (text_starts_with((*function)->name, "MPI_Win_") ||
            text_starts_with((*function)->name, "MPI_File_"))
            return true;
    return false;
}

static struct finding finding_at(enum finding_kind kind, const struct excess *moving)
{
    return (struct finding){
        .kind = kind,
        .rank = TRACE_UNKNOWN,
        .call = moving->waited_at->function,
        .line = moving->waited_at->site,
        .cause_line = moving->wait_line,
        .wait_line = moving->wait_line,
        .wait_s = moving->wait_s,
        .cure = {.kind = CURE_REMOVE_CALLS, .least_s = NEARLY_ALL * moving->balancing_s},
        .claim = {.depth = DEPTH_PATTERN, .lateness_at_call = true, .is_alternative = true},
        .doubt = moving->doubt,
    };
}

static void propose_no_barriers(struct proposals *proposals, const struct evidence *evidence,
                                const struct excess *moving)
{
    struct finding finding = finding_at(FINDING_NEEDLESS_BARRIER, moving);
    finding.cure.function = finding.call;
    finding.saving_s = predictions_saving_s(&evidence->waits->replay, evidence->profile,
                                            SCENARIO_WITHOUT_BARRIERS);
    finding.is_replayed = true;
    proposals_add(proposals, &finding, finding.saving_s);
}

/*
 * Returns how often a rank makes the call from its site, or 0 if the calls carry more than a few
 * bytes.
 */
static int64_t count_small_calls(const struct profile *profile, const struct call_site *site,
                                 int64_t rank)
{
    struct rows nodes = {0};
    int64_t calls = 0;
    int64_t bytes = 0;
    profile_read(profile, TABLE_NODES, rank, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.numbers[NODES_site][i] != site->site->id)
            continue;
        bytes += nodes.numbers[NODES_bytes][i];
        if (nodes.numbers[NODES_function][i] == site->function->id)
            calls += nodes.numbers[NODES_calls][i];
    }
    rows_free(&nodes);
    if (calls && bytes / calls / profile->facts.ranks <= FEW_BYTES)
        return calls;
    return 0;
}

/* The user cannot change how often a library makes its own collectives. */
static void propose_rarer_collective(struct proposals *proposals, const struct evidence *evidence,
                                     const struct excess *moving)
{
    const struct call_site *site = moving->waited_at;
    if (!user_lines_has(evidence->lines, site->site) ||
        site->total_s[WAIT_AT_COLLECTIVE] < site->all_s / 2)
        return;
    struct finding finding = finding_at(FINDING_FREQUENT_COLLECTIVE, moving);
    finding.calls.count = count_small_calls(evidence->profile, site, moving->most_waiting);
    finding.cure.site = site->site;
    finding.cure.needs_replay = true;
    finding.saving_s = moving->balancing_s;
    double span_s;
    if (evidence->phases->steps)
        span_s = evidence->phases->loop_s;
    else
        span_s = evidence->profile->facts.runtime_s;
    if (finding.calls.count >= MANY_CALLS && (double)finding.calls.count >= CALLS_PER_S * span_s)
        proposals_add(proposals, &finding, finding.saving_s);
}

bool propose_fewer_meetings(struct proposals *proposals, const struct evidence *evidence)
{
    if (has_other_channels(evidence->profile))
        return true;
    FOR_EACH (excess, evidence->excesses->list) {
        if (excess->shape != EXCESS_MOVING || !excess->waited_at ||
            !excess_matters(excess, evidence))
            continue;
        if (strcasestr(excess->waited_at->function->name, "barrier"))
            propose_no_barriers(proposals, evidence, excess);
        else
            propose_rarer_collective(proposals, evidence, excess);
        break;
    }
    return true;
}
