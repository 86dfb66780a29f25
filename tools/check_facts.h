/*
 * This module carries the facts of a trial's trace to mpyprof-run --check. mpyprof-run starts every
 * rank, so it does not link to HDF5. It has mpyprof-summary read the trace instead, which prints
 * one fact to a line, as NAME=VALUE.
 */
#pragma once

#include <stdint.h>

/* With this option and a trace, mpyprof-summary prints only the facts. It is not for users. */
#define CHECK_FACTS_OPTION "--facts-for-check"

/* A text is empty if the trace does not have it. */
struct check_facts {
    char python[64];
    char mpi_library[160];
    char writer[16];
    char flops_note[256]; /* why there are no FLOP counts */
    int64_t shortfalls;
};

void check_facts_print(const struct check_facts *facts);

/* Reads what check_facts_print printed, and passes over any other line. It overwrites `lines`. */
void check_facts_parse(struct check_facts *facts, char *lines);
