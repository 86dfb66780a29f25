/*
 * This module gives each function one id across the inputs. Code that a worker ran without its file
 * gets its file and text here, from the input of the program that sent it.
 */
#pragma once

#include "collector/table.h"
#include "common/map.h"
#include "tools/merge/inputs.h"

/* A row of the table of functions. It owns its texts. */
struct merged_function {
    union cell cells[FUNCTIONS_COLUMN_COUNT];
};

struct merged_functions {
    ARRAY(struct merged_function) list; /* by id */
    struct map by_identity;             /* id + 1 */
};

/*
 * Fills each input's `function_ids`. Zero-initialise `functions`, and free it even if this fails.
 */
bool merged_functions_unify(struct merged_functions *functions, merge_inputs *inputs,
                            struct failure *failure);
void merged_functions_free(struct merged_functions *functions);
