/*
 * This module gets the hooks into CPython with no change to the script, its modules or its
 * environment.
 */
#pragma once

/*
 * These two serve episodes (lib/record/episode.h), in an interpreter that is running. Both need the
 * GIL. The first comes before the library is told that it has been loaded, and the second once the
 * episode has its spool.
 */
void attach_prepare_episode(void);
void attach_begin_episode(void);
