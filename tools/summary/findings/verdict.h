/* The verdict on a slow rank whose figures a finding has given already. */
#pragma once

#include "tools/summary/summary.h"

/* The verdict without figures. It is empty unless a shown finding tells of the slowest rank. */
struct words summary_word_brief_verdict(const struct summary *summary);
