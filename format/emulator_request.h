/* This header defines how a program under mpyprof's Valgrind tool asks for its counts. */
#pragma once

/*
 * The request's first argument says where to put two 64-bit counts, double precision first. Its
 * second argument is 1 to count all threads.
 */
#define EMULATOR_REQUEST (('M' << 24) | ('P' << 16) | 1)
#define EMULATOR_TOOL "mpyflops"
