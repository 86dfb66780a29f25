/*
 * This module defines the few uses of time that a picture tells apart. Each use is a group of the
 * ledger's classes.
 */
#pragma once

#include "analysis/ledger/classes.h"
#include "analysis/lines/user_lines.h"

enum time_use {
    USE_WORKING,
    USE_WAITING, /* in communication, for the GIL, or blocked */
    USE_IDLE,    /* asleep */
    USE_FILES,
    USE_GPU,
    USE_SPARE, /* idle on a thread other than the main one, which costs the run nothing */
    USE_COUNT
};

const char *time_use_name(enum time_use use);
enum time_use time_use_of_class(enum ledger_class time_class);

/* This says what a function's own time is mostly used for. */
struct function_uses {
    enum time_use on_main_thread;
    enum time_use elsewhere;
};

/*
 * Returns an entry for each function, by id, from the samples of a few ranks. A function that was
 * sampled on one kind of thread only has the same use on both. The caller frees the array, which is
 * NULL on failure.
 */
struct function_uses *time_uses_of_functions(struct user_lines *lines);
