/*
 * This module ends a job whose ranks exchange nothing. No rank waits for another: a node's last
 * rank to end acts for the node, and the last node writes the trace. Where ranks fail or are
 * killed, the recorded process that launched them acts for the node as it exits.
 */
#pragma once

#include "lib/spool/spool_folder.h"

/* A new rank calls this to tell its launcher's run, which it has just left, where it went. */
void last_rank_tell_launcher(const struct spool_place *launcher);
bool last_rank_has_launcher(void);
/* A rank calls this once it has stopped recording. */
void last_rank_end(bool failed);
/*
 * Any process calls this once it has stopped recording. It returns whether a job of this kind was
 * started from the process's run.
 */
bool last_rank_end_launched_jobs(void);
