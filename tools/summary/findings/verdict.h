/* This module shortens the verdict on a slow rank whose figures a finding has given already. */
#pragma once

#include "tools/summary/summary.h"

/* Returns the verdict without figures, or no text if no shown finding is about the slowest rank. */
struct words summary_word_brief_verdict(const struct summary *summary);
