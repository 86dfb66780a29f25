/*
 * This module finds memory that ran out, that keeps growing, or that one rank has far more of. None
 * of these findings saves time.
 */
#include "analysis/findings/candidates.h"

#include <math.h>

enum { FEWEST_GROWTHS = 8, LEAST_GROWTH_BYTES = 64 << 20, LEAST_EXCESS_BYTES = 128 << 20 };
/* Memory is full at this share of the limit, which also covers files and other processes. */
#define FULL_SHARE 0.8
#define NOTABLE_SHARE 0.1 /* a share of a rank's peak */
#define COVERED_SHARE 0.7 /* a share of the loop */
#define PRESSING_RUNTIMES 10

static struct finding finding_about(enum finding_kind kind, const struct evidence *evidence,
                                    const struct memory_row *row, int64_t rank)
{
    struct user_line line = {.rank = rank};
    if (row) {
        line.function = row->function;
        if (user_lines_has(evidence->lines, row->site))
            line.site = row->site;
    }
    return (struct finding){.kind = kind,
                            .rank = rank,
                            .function = line.function,
                            .cause_line = line,
                            .memory = {.use = evidence->memory,
                                       .lines = {row},
                                       .bytes_per_s = NAN,
                                       .until_limit_s = NAN},
                            .saving_s = NAN};
}

static bool find_kill(struct proposals *proposals, const struct evidence *evidence)
{
    const struct memory_use *use = evidence->memory;
    const struct rank_profile *rank = use->largest;
    bool is_certain = evidence->profile->rank_rows.numbers[RANKS_memory_kills][rank->rank] > 0;
    if (rank->state != RANK_INCOMPLETE ||
        !(is_certain || (use->limit_bytes > 0 &&
                         (double)use->node_bytes > FULL_SHARE * (double)use->limit_bytes)))
        return false;
    const struct memory_row *lines[COUNT_OF((struct memory_evidence){0}.lines)] = {NULL};
    size_t count = 0;
    FOR_EACH (row, use->lines)
        if (count < COUNT_OF(lines) && (row->site || row->function) &&
            (!count || (double)memory_sums_held(use, &row->most) >
                           NOTABLE_SHARE * (double)rank_peak_bytes(rank)))
            lines[count++] = row;
    struct finding finding = finding_about(FINDING_OUT_OF_MEMORY, evidence, lines[0], rank->rank);
    memcpy(finding.memory.lines, lines, sizeof lines);
    finding.memory.is_certain = is_certain;
    finding.urgency_s = INFINITY;
    proposals_add(proposals, &finding, INFINITY);
    return true;
}

/* A temporary grows again and again too, but what it holds at the peak is one of many growths. */
static bool grows_with_rounds(const struct evidence *evidence, const struct memory_row *row)
{
    const struct memory_sums *sums = &row->most;
    int64_t *const *column = evidence->profile->rank_rows.numbers;
    struct interval when = evidence->phases->loop;
    if (!evidence->phases->steps) {
        when.from_ns = column[RANKS_span_start_ns][row->rank];
        when.to_ns = column[RANKS_span_end_ns][row->rank];
    }
    double covered_ns = fmin((double)sums->last_ns, (double)when.to_ns) -
                        fmax((double)sums->first_ns, (double)when.from_ns);
    int64_t held_bytes = memory_sums_held(evidence->memory, sums);
    if (sums->growths < FEWEST_GROWTHS || held_bytes < LEAST_GROWTH_BYTES || !row->site ||
        user_line_imports(row->site) || function_loads_modules(row->site) ||
        covered_ns < COVERED_SHARE * ((double)when.to_ns - (double)when.from_ns))
        return false;
    enum { PARTS = 4 };
    struct rows curve = {0};
    int64_t most_bytes[PARTS] = {0};
    trace_read_rank(evidence->profile->trace, TABLE_MEMORY, row->rank, &curve);
    for (size_t i = 0; i < curve.count; i++) {
        double part = PARTS * ((double)curve.numbers[MEMORY_at_ns][i] - (double)sums->first_ns) /
                      ((double)sums->last_ns - (double)sums->first_ns + 1);
        int64_t bytes = memory_use_curve_bytes(&curve, i);
        if (part >= 0 && part < PARTS && bytes > most_bytes[(int)part])
            most_bytes[(int)part] = bytes;
    }
    rows_free(&curve);
    for (int part = 1; part < PARTS; part++)
        if (most_bytes[part] - most_bytes[part - 1] < held_bytes / PARTS / 3)
            return false;
    return true;
}

static const struct memory_row *find_growth(struct proposals *proposals,
                                            const struct evidence *evidence)
{
    enum { ROWS_LOOKED_AT = 4 };
    const struct memory_use *use = evidence->memory;
    for (size_t i = 0; i < use->lines.count && i < ROWS_LOOKED_AT; i++) {
        const struct memory_row *row = &use->lines.items[i];
        if (!grows_with_rounds(evidence, row))
            continue;
        struct finding finding = finding_about(FINDING_MEMORY_GROWTH, evidence, row, row->rank);
        double held_bytes = (double)memory_sums_held(use, &row->most);
        double growing_ranks = fmax(
            (double)row->sum_bytes / held_bytes * (double)use->node_ranks / (double)use->ranks, 1);
        finding.memory.has_rounds = evidence->phases->steps > 0;
        finding.memory.bytes_per_s =
            held_bytes / ((double)row->most.last_ns - (double)row->most.first_ns) * 1e9;
        if (use->limit_bytes > 0)
            finding.memory.until_limit_s = fmax((double)(use->limit_bytes - use->node_bytes), 0) /
                                           finding.memory.bytes_per_s / growing_ranks;
        if (finding.memory.until_limit_s < PRESSING_RUNTIMES * evidence->profile->facts.runtime_s)
            finding.urgency_s = evidence->profile->facts.runtime_s;
        proposals_add(proposals, &finding, INFINITY);
        return row;
    }
    return NULL;
}

bool propose_memory_faults(struct proposals *proposals, const struct evidence *evidence)
{
    const struct memory_use *use = evidence->memory;
    if (!use->largest || !use->lines.count || evidence->profile->region ||
        find_kill(proposals, evidence))
        return true;
    const struct memory_row *growing = find_growth(proposals, evidence);
    const struct memory_row *cause = NULL;
    int64_t excess_bytes = rank_peak_bytes(use->largest) - use->median_bytes;
    if (use->median_bytes < 0 || excess_bytes < use->median_bytes ||
        excess_bytes < LEAST_EXCESS_BYTES)
        return true;
    double most_bytes = 0;
    FOR_EACH (row, use->lines) {
        double own_bytes = (double)memory_sums_held(use, &row->most);
        double more_bytes =
            own_bytes - ((double)row->sum_bytes - own_bytes) / fmax((double)use->ranks - 1, 1);
        if (row->rank == use->largest->rank && more_bytes > most_bytes) {
            most_bytes = more_bytes;
            cause = row;
        }
    }
    struct finding finding =
        finding_about(FINDING_MEMORY_IMBALANCE, evidence, cause, use->largest->rank);
    if (!growing || cause != growing)
        proposals_add(proposals, &finding, INFINITY);
    return true;
}
