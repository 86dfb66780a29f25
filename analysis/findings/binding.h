/* Finds workers that queue for the few cores to which their rank is bound, while others are free.
 */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

/* Fills in the finding for the rank that loses most, but for its line. False if none loses much. */
bool binding_find(struct finding *finding, const struct evidence *evidence);
