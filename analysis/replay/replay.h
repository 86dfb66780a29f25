/*
 * This module finds wait states by replaying the communication of all ranks, as Scalasca does.
 *
 * A cursor reads each thread's events in order (cursor.h). On entering a call, the thread posts its
 * sends, receives and collectives for matching (call_entry.c, channels.h, collectives.h). It leaves
 * the call once the other side has arrived, or is known to come too late to matter; until then its
 * rank sleeps and others run (schedule.h). On leaving, the wait is measured and blamed on what the
 * latecomer did meanwhile (wait_states.c, history.h), and the thread takes over the latecomer's
 * critical path (critical_path.h).
 *
 * The results depend on the trace alone, and not on the order in which ranks run. So several
 * processes can each replay a block of ranks (partition.h), and get what one process would. All
 * that passes between them goes through mailbox.h, which the matching uses on its own: the code
 * that defines wait states never sees which process has a rank. Threads stand in for processes
 * through analysis/replay/thread_group.h.
 *
 * Each thread also carries a clock for every scenario of changes (scenario_clocks.h), which tells
 * what the run would gain from them.
 *
 * Of a large trace, only some ranks and stretches of time are replayed (sample.h, stretches.h). The
 * calls between the stretches are counted, so that later ones still match (skipping.h).
 */
#pragma once

#include "analysis/replay/results.h"
#include "common/process_group.h"

/*
 * This is collective. It replays all the trace's ranks, whichever the profile has chosen.
 * Zero-initialise `replay`, and free it either way. On failure the trace says why.
 */
bool replay_run(struct replay *replay, const struct profile *profile,
                const struct process_group *group, const struct replay_observer *observer);
void replay_free(struct replay *replay);
