/* This module parses durations as users type them on a command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads a number and its unit, such as 2.5s or 10 us. Returns false for any other text. */
bool duration_parse(const char *text, int64_t *ns);
