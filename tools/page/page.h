/*
 * This module writes what the pages of mpyprof-report and mpyprof-diff share. A page is its markup,
 * a block of JSON and its script, and goes to standard output.
 */
#pragma once

#include "tools/json.h"

/* Prints the markup up to the place of the data, and opens the outermost object. */
void page_begin(struct json *json, const char *markup);
/* Closes the outermost object, and prints the rest of the markup. */
void page_end(struct json *json, const char *markup);
