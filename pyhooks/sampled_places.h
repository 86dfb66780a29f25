/*
 * This module names the frames that the sampler has copied. Their code may have been freed
 * meanwhile.
 */
#pragma once

#include "lib/record/interpreter.h"

/* This is interpreter.name_stack. */
void sampled_places_name(struct python_stack *stack);
