/*
 * This module has this node's spools checkpointed. The work is done by mpyprof-keeper, a process of
 * its own, so that the program gains no thread and a rank's death, however sudden, is still
 * noticed.
 */
#pragma once

/* Starts the node's keeper, unless it is running. Only a process that owns its spool calls this. */
void checkpoint_client_start(void);
/* Catches SIGTERM, if the signal would simply kill. It is called after checkpoint_client_start. */
void checkpoint_client_catch_termination(void);
/*
 * Returns when a checkpoint begun after this call is done, or has taken too long. It is safe in a
 * signal handler.
 */
void checkpoint_client_request(void);
/* The folder, beside the trace, that holds this run's checkpoints: one file for each node. */
const char *checkpoint_client_folder(void);
/* Restores SIGTERM's default action, unless the program has since set its own. */
void checkpoint_client_stop(void);
