/* This module finds reads and writes, of MPI-IO or of libc, that move too little at a time. */
#include "analysis/findings/assumptions.h"
#include "analysis/findings/calling_time.h"
#include "analysis/findings/candidates.h"

#include <math.h>

enum {
    MANY_CALLS = 1000,
    TINY_BYTES = 4096,
    TINY_SYSTEM_BYTES = 1024 /* below any buffer's size */
};

struct accesses {
    int64_t calls;
    int64_t bytes;
    int64_t ns;
};

/* Proposes the line from which the call's slowest rank loses most. */
static bool consider_call(struct proposals *proposals, const struct evidence *evidence,
                          const struct function_profile *call)
{
    const struct profile *profile = evidence->profile;
    struct rows nodes = {0};
    struct map by_site = {0};
    struct finding finding = {.kind = FINDING_TINY_IO, .rank = call->slowest_rank, .call = call};
    bool well = profile_read(profile, TABLE_NODES, call->slowest_rank, &nodes);
    /* In a collective call, what a rank spends beyond the quickest rank's time is waiting. */
    double busy_share = 1;
    if (finding_call_is_collective(call))
        busy_share = call->min_s / call->max_s;
    int64_t *const *column = nodes.numbers;
    for (size_t i = 0; i < nodes.count && well; i++) {
        int64_t tiny_bytes = TINY_BYTES;
        if (call->kind == FUNCTION_IO)
            tiny_bytes = TINY_SYSTEM_BYTES;
        if (column[NODES_function][i] != call->id ||
            column[NODES_bytes][i] / tiny_bytes > column[NODES_calls][i])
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
            busy_share * (double)sum->ns / 1e9 - (double)sum->bytes / ASSUMED_FILE_BYTES_PER_S;
        if (sum->calls >= MANY_CALLS && saving_s > finding.saving_s) {
            finding.saving_s = saving_s;
            finding.line = site < 0 ? NULL : &profile->functions[site];
            finding.calls.count = sum->calls;
            finding.calls.bytes_each = sum->bytes / sum->calls;
        }
    }
    if (finding.calls.count) {
        finding_set_call(&finding, evidence, call, finding.line, finding.rank);
        finding.cure = (struct cure){
            .kind = CURE_BATCH_CALLS, .site = finding.line, .function = call, .rank = finding.rank};
        calling_time_add(&finding, evidence);
        if (call->kind == FUNCTION_IO)
            finding.cure = cure_shortening_line(finding.cause_line.site, finding.rank);
        proposals_add(proposals, &finding, finding.saving_s);
    }
    map_free_with_blocks(&by_site);
    rows_free(&nodes);
    return well;
}

bool propose_tiny_io(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *call = profile->ranked.items[i];
        if ((call->kind == FUNCTION_IO ||
             (function_communicates(call) && text_starts_with(call->name, "MPI_File_"))) &&
            call->bytes && call->calls >= MANY_CALLS && !consider_call(proposals, evidence, call))
            return false;
    }
    return true;
}
