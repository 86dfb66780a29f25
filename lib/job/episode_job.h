/*
 * This module begins and ends episodes (lib/record/episode.h). An episode sends no messages and
 * writes no trace: it leaves its spool in a folder, and the caller gives that to mpyprof-recover.
 * One thread calls these, and it holds the GIL, so that no other thread is within a Python hook.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Comes before each episode. The first call takes the recorder over. A recording of the whole
 * process, which a preload has begun, ends there and is written as at an exit.
 */
void episode_job_prepare(void);
/*
 * The spool is made within `folder`. Ranks that give one `key`, other than 0, are one run. `title`
 * stands for the command. On failure, settings.warnings says why.
 */
bool episode_job_begin(const char *folder, uint64_t key, const char *title);
void episode_job_end(void);
