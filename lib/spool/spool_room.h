/*
 * This module decides how much of the spool's file system the spool may take. A run spares half of
 * what was free when it began, up to a gigabyte, for the program. The timeline stops there. Totals
 * are small and worth more, so they may take half of what is spared, and no more. Callers serialise
 * these functions.
 */
#pragma once

#include "lib/spool/spool_folder.h"

enum spool_use { SPOOL_FOR_TOTALS, SPOOL_FOR_TIMELINE };

/* Measures what is to be spared. The owner of a new run calls it, for its header. */
int64_t spool_room_measure(const char *folder);
/* Every process of the run then keeps to the owner's figure. */
void spool_room_spare(int64_t bytes);
/* If there is no room, errno is ENOSPC. This is safe in a signal handler. */
bool spool_room_allows(const char *folder, enum spool_use use, size_t size_bytes);
