/* How a program under mpyprof's Valgrind tool asks for its counts. */
#pragma once

/* The arguments: where to put two 64-bit counts, double precision first; and 1 for all threads. */
#define EMULATOR_REQUEST (('M' << 24) | ('P' << 16) | 1)
#define EMULATOR_TOOL "mpyflops"
