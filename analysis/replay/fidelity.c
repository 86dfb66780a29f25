#include "analysis/replay/fidelity.h"

#include <sys/param.h>

void fidelity_finish(struct replay_context *context)
{
    struct replay_fidelity *fidelity = &context->replay->fidelity;
    const int64_t *recorded_ns = context->profile->rank_rows.numbers[RANKS_mpi_ns];
    for (const struct replay_rank *rank = context->first_own; rank < context->end_own; rank++) {
        int64_t in_calls_ns = 0;
        FOR_EACH (location, rank->locations) {
            in_calls_ns += (*location)->in_calls_ns + (*location)->cursor.overlap_ns;
            if ((*location)->cursor.is_main)
                fidelity->unexplained_ns =
                    MAX(fidelity->unexplained_ns, (*location)->unexplained_ns);
        }
        int64_t missing_ns = recorded_ns[rank - context->ranks] - in_calls_ns;
        fidelity->missing_ns = MAX(fidelity->missing_ns, missing_ns);
        fidelity->shift_ns = MAX(fidelity->shift_ns, rank->shift_ns);
    }
    const struct process_group *group = context->mailbox.group;
    group->reduce(group, REDUCE_MAX, (int64_t *)fidelity, sizeof *fidelity / sizeof(int64_t));
}
