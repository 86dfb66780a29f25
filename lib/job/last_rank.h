/*
 * The end of a job whose ranks exchange nothing. No rank waits for another: a node's last rank to
 * end acts for the node, and the last node writes the trace. Where ranks fail or are killed, the
 * recorded process that launched them does the same as it exits.
 */
#pragma once

#include "lib/spool/spool_folder.h"

/* For a new rank: tells the run that it has just left, which is its launcher's, where it went. */
void last_rank_tell_launcher(const struct spool_place *launcher);
bool last_rank_has_launcher(void);
/* For a rank that has stopped recording. */
void last_rank_end(bool failed);
/* For any process that has. Returns whether such a job was started from its run. */
bool last_rank_end_launched_jobs(void);
