/*
 * This module finds workers that queue for the few cores to which their rank is bound, while others
 * are free.
 */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

/*
 * Fills in all of the finding but its line, for the rank that loses most. Returns false if no rank
 * loses much.
 */
bool binding_find(struct finding *finding, const struct evidence *evidence);
