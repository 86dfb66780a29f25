/* Names the frames that the sampler has copied. Their code may have been freed meanwhile. */
#pragma once

#include "lib/record/interpreter.h"

/* As interpreter.name_stack. */
void sampled_places_name(struct python_stack *stack);
