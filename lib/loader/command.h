/* This module runs one of mpyprof's own commands from within the program, without the preload. */
#pragma once

#include "common/text.h"

/* The command's standard output goes to our standard error. `arguments` ends with NULL. */
void command_show(const char *const *arguments);
/* Names the native functions of a sampled trace from local files, if built with libdw. */
void command_add_symbols(const char *trace);
/* Gives the last line that the command writes to standard output or error, without the newline. */
bool command_ask(const char *const *arguments, char *answer, size_t size, struct failure *failure);
