/* Reads and writes, of MPI-IO or of libc, that move too little at a time. */
#include "analysis/findings/findings.h"

#include <math.h>

enum {
    MANY_CALLS = 1000,
    TINY_BYTES = 4096,
    TINY_SYSTEM_BYTES = 1024 /* below any buffer's size */
};
/* What the same bytes would still cost in large pieces. */
#define LARGE_ACCESS_BYTES_PER_S 5e8

struct accesses {
    int64_t calls, bytes, ns;
};

/* Proposes the line from which the call's slowest rank loses most. */
static bool consider_call(struct findings *findings, const struct profile *profile,
                          const struct function_profile *call)
{
    struct rows nodes = {0};
    struct map by_site = {0};
    struct finding finding = {FINDING_TINY_IO, .rank = call->slowest_rank, .call = call};
    bool well = profile_read(profile, TABLE_NODES, call->slowest_rank, &nodes);
    /* In a collective call, what a rank spends beyond the quickest rank's time is waiting. */
    double busy_share = finding_call_is_collective(call) ? call->min_s / call->max_s : 1;
    int64_t *const *column = nodes.numbers;
    for (size_t i = 0; i < nodes.count && well; i++) {
        if (column[NODES_function][i] != call->id ||
            column[NODES_bytes][i] / (call->kind == FUNCTION_IO ? TINY_SYSTEM_BYTES : TINY_BYTES) >
                column[NODES_calls][i])
            continue;
        int64_t site = column[NODES_site][i];
        struct accesses *sum = map_find_or_make(&by_site, (uint64_t)site, sizeof *sum);
        if (!sum) {
            well = trace_out_of_memory(profile->trace);
            break;
        }
        sum->calls += column[NODES_calls][i];
        sum->bytes += column[NODES_bytes][i];
        sum->ns += column[NODES_inclusive_ns][i];
        double saving_s =
            busy_share * (double)sum->ns / 1e9 - (double)sum->bytes / LARGE_ACCESS_BYTES_PER_S;
        if (sum->calls >= MANY_CALLS && saving_s > finding.saving_s) {
            finding.saving_s = saving_s;
            finding.line = site < 0 ? NULL : &profile->functions[site];
            finding.count = sum->calls;
            finding.bytes_each = sum->bytes / sum->calls;
        }
    }
    /* Whether it matters is known only once the time of making the calls has been added. */
    findings_propose(findings, finding, finding.count ? INFINITY : 0);
    map_free_with_blocks(&by_site);
    rows_free(&nodes);
    return well;
}

bool find_tiny_io(struct findings *findings, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *call = profile->ranked.items[i];
        if ((call->kind == FUNCTION_IO ||
             (function_communicates(call) && text_starts_with(call->name, "MPI_File_"))) &&
            call->bytes && call->calls >= MANY_CALLS && !consider_call(findings, profile, call))
            return false;
    }
    return true;
}
