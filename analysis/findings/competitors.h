/* This module finds who had a rank's core while the rank waited for it. */
#pragma once

#include "analysis/findings/finding.h"

/*
 * Sets the finding's kind, rank and `machine`. Returns false if nobody is known to have had the
 * core.
 */
bool competitors_find(struct finding *finding, const struct profile *profile,
                      const struct rank_profile *rank);
