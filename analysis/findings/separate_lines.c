#include "analysis/findings/separate_lines.h"

#include "analysis/findings/undisturbed.h"
#include "common/rank_list.h"

#include <math.h>

enum { RANKS_LOOKED_AT = 3 };
#define ALIKE_RATIO 1.5      /* one fault, such as more data, slows a rank's lines alike */
#define EXPLAINING_SHARE 0.5 /* a share of the waiting */

/* A part is the waiting at one line, with the lines that lead up to that line. */
struct part {
    struct user_line wait_line;
    struct user_line cause_line;
    const struct call_site *site;
    int64_t most_waiting;
    double wait_s;    /* over all ranks */
    double longest_s; /* on the rank that waits most */
    double excess_s;
    char waiters[24];
};

struct parts {
    size_t count;
    struct part list[MOST_SEPARATE_LINES];
};

/* `by_rank` and `members` are scratch space. */
static struct part sum_waits(const struct evidence *evidence, const struct excess *whole,
                             const struct call_site *site, double *by_rank, bool *members)
{
    const struct waits *waits = evidence->waits;
    size_t ranks = (size_t)evidence->profile->facts.ranks;
    struct part part = {.site = site};
    memset(by_rank, 0, ranks * sizeof *by_rank);
    FOR_EACH (delay, waits->delays)
        if (delay->cause == whole->function && waits->sites.items[delay->site].site == site->site)
            by_rank[delay->rank] += (double)delay->ns / 1e9;
    for (size_t rank = 0; rank < ranks; rank++) {
        part.wait_s += by_rank[rank];
        if (by_rank[rank] > part.longest_s)
            part.most_waiting = (int64_t)rank;
        part.longest_s = fmax(part.longest_s, by_rank[rank]);
    }
    for (size_t rank = 0; rank < ranks; rank++)
        members[rank] = by_rank[rank] > part.longest_s / 10;
    rank_list_format(part.waiters, sizeof part.waiters, members, ranks);
    return part;
}

/* Returns false unless all the notable waiting is at lines of the function itself. */
static bool find_parts(struct parts *parts, const struct evidence *evidence,
                       const struct excess *whole)
{
    size_t ranks = (size_t)evidence->profile->facts.ranks;
    double *by_rank = calloc(ranks, sizeof *by_rank);
    bool *members = calloc(ranks, sizeof *members),
         known = (by_rank && members) || trace_out_of_memory(evidence->profile->trace);
    FOR_EACH (site, evidence->waits->sites) {
        if (!known || !by_rank || !members || parts->count == MOST_SEPARATE_LINES ||
            !evidence_may_matter(evidence, site->all_s))
            break;
        struct part part = sum_waits(evidence, whole, site, by_rank, members);
        if (!evidence_may_matter(evidence, part.longest_s))
            continue;
        part.wait_line =
            user_lines_of_call(evidence->lines, part.most_waiting, site->function, site->site);
        known = part.wait_line.function == whole->function;
        bool repeats = false;
        for (size_t i = 0; i < parts->count; i++)
            repeats |= user_line_is_same(parts->list[i].wait_line.site, part.wait_line.site);
        if (!repeats)
            parts->list[parts->count++] = part;
    }
    free(by_rank);
    free(members);
    return known;
}

/*
 * Returns the next wait in the source that is still to come. After a loop's last wait comes its
 * first.
 */
static const struct part *part_after(const struct parts *parts, const struct user_line *line)
{
    const struct part *next = NULL;
    for (const struct part *part = parts->list; part < parts->list + parts->count; part++)
        if (part->wait_line.last_ns >= line->first_ns &&
            (!next || (uint64_t)(part->wait_line.site->line - line->site->line) <
                          (uint64_t)(next->wait_line.site->line - line->site->line)))
            next = part;
    return next;
}

static void find_cause(struct part *part, const struct parts *parts,
                       const struct evidence *evidence, const struct function_profile *function)
{
    int looked_at = 0;
    FOR_EACH (cause, evidence->waits->causes) {
        if (cause->function != function || cause->rank == part->most_waiting ||
            looked_at++ >= RANKS_LOOKED_AT)
            continue;
        user_line_list list = user_lines_list(evidence->lines, cause->rank, part->most_waiting,
                                              user_lines_in_function, function);
        const struct user_line *first = NULL;
        double excess_s = 0;
        FOR_EACH (line, list) {
            if (part_after(parts, line) != part)
                continue;
            if (!first)
                first = line;
            excess_s += line->excess_s;
        }
        if (first && excess_s > part->excess_s) {
            part->cause_line = *first;
            part->excess_s = excess_s;
        }
        free(list.items);
    }
}

static bool are_one_fault(const struct user_line *a, const struct user_line *b)
{
    double a_rest = 1 - a->excess_s / a->time_s;
    double b_rest = 1 - b->excess_s / b->time_s;
    return a->rank == b->rank && fmin(a_rest, b_rest) * ALIKE_RATIO > fmax(a_rest, b_rest);
}

static struct excess excess_of_part(const struct part *part, const struct excess *whole,
                                    const struct evidence *evidence)
{
    double ranks = (double)evidence->profile->facts.ranks;
    struct excess excess = *whole;
    excess.cause_line = part->cause_line;
    const struct user_line *line = &excess.cause_line;
    user_lines_explain(evidence->lines, &excess.cause_line);
    excess.shape = line->excess_s > 0.99 * line->time_s ? EXCESS_ALONE : EXCESS_STEADY;
    excess.slow_rank = line->rank;
    excess.library = line->library;
    excess.is_of_line = true;
    excess.time_s = line->time_s;
    excess.excess_s = part->wait_s / (ranks - 1);
    excess.removal_s = excess.excess_s;
    excess.balancing_s = part->wait_s / ranks;
    excess.waited_at = part->site;
    excess.wait_line = part->wait_line;
    excess.wait_s = part->wait_s;
    excess.most_waiting = part->most_waiting;
    memcpy(excess.waiters, part->waiters, sizeof excess.waiters);
    excess.doubt = undisturbed_judge_excess(evidence, &excess);
    return excess;
}

size_t separate_lines_split(struct excess split[MOST_SEPARATE_LINES], const struct excess *whole,
                            const struct evidence *evidence)
{
    struct parts parts = {0};
    split[0] = *whole;
    if (whole->is_slow_cores || !whole->cause_line.site || !find_parts(&parts, evidence, whole))
        return 1;
    bool differ = false;
    for (struct part *part = parts.list; part < parts.list + parts.count; part++) {
        find_cause(part, &parts, evidence, whole->function);
        if (!(part->excess_s > EXPLAINING_SHARE * part->longest_s))
            return 1;
        differ |= part > parts.list && !are_one_fault(&part->cause_line, &parts.list[0].cause_line);
    }
    if (!differ)
        return 1;
    for (size_t i = 0; i < parts.count; i++)
        split[i] = excess_of_part(&parts.list[i], whole, evidence);
    return parts.count;
}
