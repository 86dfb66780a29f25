/* One rank's samples of the program's own lines. */
#pragma once

#include "analysis/lines/own_code.h"
#include "analysis/timeline/nesting.h"

struct line_sample {
    const struct function_profile *function, *site;
    const struct function_profile *native; /* or NULL. For a wait, the device's work */
    int64_t thread;                        /* or -1 */
    int64_t node;                          /* the innermost recorded call, or -1 */
    enum sample_state state;
    bool on_main_thread, in_child;
    int64_t samples, first_ns, last_ns;
    double time_s;
    int64_t probe_ns; /* of a fixed piece of work on the same core, or 0 */
    bool in_fault;    /* of time in the kernel: in page faults, and not in system calls */
    bool holds_gil;   /* while another thread waits for it */
};

struct sampled_node {
    const struct function_profile *function, *site; /* the second may be NULL */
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
 * With nodes, the lines of a function are scaled to add up to its recorded time, and
 * a wait for a device counts for the lines that launched what it waited for.
 * Within the profile's region. Zero-initialise it; it may be read into again.
 */
bool line_samples_read(struct line_samples *samples, const struct profile *profile,
                       const struct own_code *own, int64_t rank, bool with_nodes);
void line_samples_free(struct line_samples *samples);

/* A row of samples is taken to be spread evenly from its first sample to its last. */
double line_sample_share_within(const struct line_sample *sample, struct interval interval);

/* Whether the time is the line's own, and outside communication and waits for the GIL. */
static inline bool line_sample_is_useful(const struct line_sample *sample)
{
    return sample_state_is_running(sample->state) || sample->state == SAMPLE_BLOCKED ||
           sample->state == SAMPLE_ASLEEP;
}
