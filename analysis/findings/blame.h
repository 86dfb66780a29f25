/* This module measures the excess behind each of the functions that the replay blames most. */
#pragma once

#include "analysis/findings/excess.h"

/* On failure the trace says why. Free the list's items either way. */
bool blame_measure(struct excesses *excesses, const struct evidence *evidence);
