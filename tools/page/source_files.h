/* This module gives a page the whole texts of the user's files. */
#pragma once

#include "analysis/ledger/line_grid.h"
#include "tools/json.h"

/*
 * Lists the files, with those whose lines take longest first. A file has its text, with secrets
 * masked, if it is still as the run saw it and all texts fit into `most_bytes`. Otherwise its entry
 * says why not.
 */
void source_files_print(struct json *json, const struct line_grid *grid,
                        const struct user_lines *lines, size_t most_bytes);
