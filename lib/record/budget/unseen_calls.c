#include "lib/record/budget/unseen_calls.h"

_Atomic uint8_t unseen_calls_states[SPOOL_MAX_FUNCTIONS];
