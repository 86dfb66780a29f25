/*
 * This module measures the cores that a process's job was given on this node, and the settings that
 * limit its threads.
 */
#pragma once

#include "format/spool_format.h"

/* Call it for a rank's own process, as recording starts and whenever a setting may have changed. */
void placement_measure(struct spool_placement *placement);
