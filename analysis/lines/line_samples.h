/* This module reads one rank's samples of the program's own lines. */
#pragma once

#include "analysis/lines/own_code.h"
#include "analysis/timeline/nesting.h"

struct line_sample {
    const struct function_profile *function;
    const struct function_profile *site;
    const struct function_profile *native; /* may be NULL; for a wait, it is the device's work */
    int64_t thread;                        /* may be -1 */
    int64_t node;                          /* the innermost recorded call, or -1 */
    enum sample_state state;
    bool on_main_thread;
    bool in_child;
    int64_t samples;
    int64_t first_ns;
    int64_t last_ns;
    double time_s;
    int64_t probe_ns; /* how long a fixed piece of work took on the same core, or 0 */
    bool in_fault;    /* its time in the kernel was in page faults, and not in system calls */
    bool holds_gil;   /* it holds the GIL while another thread waits for it */
};

struct sampled_node {
    const struct function_profile *function;
    const struct function_profile *site; /* may be NULL */
    int64_t parent;
    double useful_s; /* with its callees, but without waits for the GIL */
    int64_t owner;   /* the nearest node, itself or above, that is the program's own; or -1 */
    bool is_brief_communication;
};

struct line_samples {
    int64_t rank;
    ARRAY(struct line_sample) list;
    ARRAY(struct sampled_node) nodes; /* empty unless asked for */
};

/*
 * Reads the samples within the profile's region. With nodes, the lines of a function are scaled to
 * add up to its recorded time, and a wait for a device counts for the lines that launched what it
 * waited for. Zero-initialise `samples`; it may be read into again.
 */
bool line_samples_read(struct line_samples *samples, const struct profile *profile,
                       const struct own_code *own, int64_t rank, bool with_nodes);
void line_samples_free(struct line_samples *samples);

/* A row of samples is taken to be spread evenly from its first sample to its last. */
double line_sample_share_within(const struct line_sample *sample, struct interval interval);

/* Returns whether the time is the line's own, and outside communication and waits for the GIL. */
static inline bool line_sample_is_useful(const struct line_sample *sample)
{
    return sample_state_is_running(sample->state) || sample->state == SAMPLE_BLOCKED ||
           sample->state == SAMPLE_ASLEEP;
}
