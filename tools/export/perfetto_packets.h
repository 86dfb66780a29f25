/* This module writes the packets of Perfetto's own trace format to standard output. */
#pragma once

#include "analysis/totals/profile.h"
#include "tools/export/protobuf.h"

struct perfetto {
    const struct profile *profile;
    int64_t zero_ns; /* Perfetto has no negative times */
    bool *interned;  /* by function */
    struct protobuf packet;
};

struct perfetto_argument {
    const char *name; /* NULL ends a list */
    int64_t value;
    const char *text; /* in place of the value, unless NULL */
};

/* Writes the first packet. The caller frees `interned`. */
bool perfetto_begin(struct perfetto *perfetto, const char *signature);

/* Tracks are numbered by the caller, from 1. An owner is a thread, or with `tid` 0 a process. */
void perfetto_owner(struct perfetto *perfetto, int64_t track, int64_t pid, int64_t tid,
                    const char *name);
void perfetto_track(struct perfetto *perfetto, int64_t track, int64_t parent, const char *name,
                    bool is_counter);

/* A mark is an instant, and is not left. `place` and `arguments` may be NULL. */
void perfetto_enter(struct perfetto *perfetto, int64_t track, int64_t at_ns,
                    const struct function_profile *function, const struct function_profile *place,
                    const struct perfetto_argument *arguments);
/* Begins a slice that stands for no function. */
void perfetto_enter_note(struct perfetto *perfetto, int64_t track, int64_t at_ns, const char *note);
void perfetto_leave(struct perfetto *perfetto, int64_t track, int64_t at_ns);
void perfetto_count(struct perfetto *perfetto, int64_t track, int64_t at_ns, int64_t value);
/* Writes an instant at which an arrow begins or ends. */
void perfetto_flow(struct perfetto *perfetto, int64_t track, int64_t at_ns, uint64_t flow,
                   bool ends, const struct perfetto_argument *arguments);
/* Writes an instant that an arrow joins to the previous instant of the same flow. */
void perfetto_link(struct perfetto *perfetto, int64_t track, int64_t at_ns, uint64_t flow);
