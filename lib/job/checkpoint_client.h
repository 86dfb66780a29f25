/*
 * Gets this node's spools checkpointed. The work is done by mpyprof-keeper, a process of its own,
 * so that the program gains no thread and a rank's death, however sudden, is still noticed.
 */
#pragma once

/* As MPI starts: starts the node's keeper, and catches SIGTERM if it would simply kill. */
void checkpoint_client_start(void);
/* Returns when a checkpoint begun after this call is done, or has taken too long. Signal-safe. */
void checkpoint_client_request(void);
/* Gives SIGTERM back, unless the program has since taken it. */
void checkpoint_client_stop(void);
