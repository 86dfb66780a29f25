/*
 * This module records ProcessGroupGloo's collectives and messages. Issuing one is a call that
 * begins a request. A wait for it is a later piece of the same call, at the line that waits, and
 * ends the request.
 */
#pragma once

#include "sources/torch/call.h"

/* The table ends with a row of zeros. */
extern HIDDEN const struct torch_hook gloo_calls_hooks[];
/* Returns the name of a function that the library lacks, or NULL. */
const char *gloo_calls_find_functions(void *library);
