/*
 * This module is the quickest way past the recorder, for the BLAS calls that come so often that
 * even a gate (kernel_calls.c) costs too much. A shortcut is a few instructions that find the
 * call's size class, count its gap down and jump to the routine. In every other case they go on to
 * the gate.
 *
 * Nothing of ours runs when the routine returns. So a shortcut cannot see that a call was slow, and
 * cannot hide the kernels that the routine calls.
 */
#pragma once

#include "lib/record/tracks/track.h"
#include "sources/blas/stubs.h"

enum { SHORTCUTS_MOST = 32, SHORTCUT_CLASSES = 64 };

/*
 * Each track has countdowns, which say how many more calls of each routine and class may take the
 * shortcut.
 */
struct countdowns {
    int32_t left[(SHORTCUTS_MOST + 1) * SHORTCUT_CLASSES];
};

/*
 * Sends the routine's calls through its shortcut, and has this thread use `countdowns` for as long
 * as it records on `track`. Returns the routine's part of them, or NULL if it can have no shortcut.
 * The binding must have a gate.
 */
int32_t *shortcuts_open(struct kernel_binding *binding, const struct track *track,
                        struct countdowns *countdowns);
