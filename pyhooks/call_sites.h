/*
 * This module finds the Python line and call path that this thread is at, in every mode and without
 * the GIL.
 */
#pragma once

#include "pyhooks/fingerprint.h"

/* Gives the recorder `site` and `caller_node`. It needs the GIL, and a known version. */
void call_sites_start(void);

/* A key for a code object, which differs from that of any later one at its address. */
uint64_t call_sites_key(uintptr_t code);
/* Changes every such key, so that all that is cached under one is found anew. */
void call_sites_forget(void);
/* The function number of a code object or of its copy, by what can be read without the GIL. */
uint32_t call_sites_describe(py_object *code, struct code_address original);
/* Whether the code is standard, installed or generated. It needs no GIL. */
bool call_sites_is_library(py_object *code);
/* Returns the function number of code that this thread is running, through a cache. */
uint32_t call_sites_function(py_object *code);
/* The number of a line of code that this thread holds, or 0. */
uint32_t call_sites_line(py_object *code, int line);
