/*
 * This module defines the ledger's classes of time, and tells which of them a call or a sample
 * belongs to.
 */
#pragma once

#include "analysis/lines/line_samples.h"

enum ledger_class {
    LEDGER_INTERPRETER,
    LEDGER_NATIVE,
    LEDGER_KERNEL,
    LEDGER_COMPUTING, /* one of the three above, but the sample does not tell which */
    LEDGER_COMMUNICATION,
    LEDGER_IO,
    LEDGER_DEVICE_WAIT,
    LEDGER_GIL, /* waiting for the GIL */
    LEDGER_BLOCKED,
    LEDGER_ASLEEP,
    LEDGER_IDLE, /* blocked or asleep, on a thread other than the main one, without the GIL */
    LEDGER_UNSAMPLED,
    LEDGER_CLASS_COUNT
};

const char *ledger_class_name(enum ledger_class time_class);

/* Returns whether each rank's time in this class is measured, and so is a part of its division. */
static inline bool ledger_class_is_measured(enum ledger_class time_class)
{
    return time_class == LEDGER_COMMUNICATION || time_class == LEDGER_IO ||
           time_class == LEDGER_DEVICE_WAIT;
}

/*
 * Returns the class of a call's own time, which is LEDGER_UNSAMPLED where only line samples can
 * tell.
 */
enum ledger_class ledger_class_of_call(const struct function_profile *function);
enum ledger_class ledger_class_of_sample(const struct line_samples *samples,
                                         const struct line_sample *sample);
