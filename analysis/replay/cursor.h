/*
 * This module reads one thread's events in order, and accounts for its time between communication
 * calls.
 */
#pragma once

#include "analysis/replay/arrival.h"
#include "analysis/replay/poll_loop.h"
#include "analysis/timeline/events.h"

enum { CURSOR_GAPS = 32, CURSOR_GUESSES = 48 };

/*
 * A gap is the time between two events. Events come as they end, so the call that it lies in may
 * come later.
 */
struct gap {
    int64_t start_ns;
    int64_t end_ns;
    int32_t from; /* the path that was running before it, or -1 */
    int32_t to;   /* the path that was running after it, or -1 */
};

/* This says when a call that is still running is taken to have begun, within a gap. */
struct guessed_start {
    int64_t gap_start_ns;
    int64_t gap_end_ns;
    int64_t ns;
    int32_t path;
};

/* An outcome says how a request will end. */
struct outcome {
    bool known;
    bool cancelled;
    int64_t peer;
    int64_t tag;
};

struct cursor {
    struct paths *paths;
    struct events events;
    int32_t first_path; /* a node of the rank plus this is a path */
    int32_t thread;
    int64_t rank;
    bool is_main;
    bool is_thinned;   /* the stretches that it skips are holes */
    bool by_samples;   /* time outside calls is known from samples, not from events */
    bool has_started;  /* MPI has been initialised; no earlier time counts */
    int64_t *shift_ns; /* by how much its rank's clock has been put forward */
    const struct map *rounds_by_function; /* NULL if its regions count in no rounds */

    const struct stretch *stretch; /* of the event that was read last */
    struct event call; /* the communication call that is next, or under way; its node is a path */
    int64_t now_ns;    /* up to which its time is accounted for */
    int64_t ideal_ns;  /* what `now_ns` would be on an instant network */
    struct scenario_clocks clocks;
    int64_t useful_ns;
    int64_t overlap_ns;     /* cut from the starts of its calls, since earlier events cover it */
    struct poll_loop polls; /* polls that are not yet accounted for, unless the loop's end is 0 */
    int32_t running;        /* a path, or -1 */
    int32_t last_call;      /* a path, or -1 */
    struct critical_path critical_path;
    struct history *history;
    int gap_count;
    struct gap gaps[CURSOR_GAPS];
    int guess_count;
    struct guessed_start guesses[CURSOR_GUESSES]; /* the outermost call's first */

    struct events lookahead;  /* a second reader, opened when first needed */
    struct map outcomes;      /* what the second reader has found, by request */
    bool looks_ahead_for_all; /* for all requests, and not only for wildcard receives */
};

/*
 * Reads on to the next communication call. Returns false at the end, or at a stretch that is
 * skipped.
 */
bool cursor_advance(struct cursor *cursor);
/* Accounts for `ns` of an activity, spent somewhere between two times. */
void cursor_spend(struct cursor *cursor, int64_t activity, int64_t start_ns, int64_t end_ns,
                  int64_t ns);
/*
 * Moves only the scenarios' clocks, for `ns` of a path's work. A negative `ns` takes that work
 * back.
 */
void cursor_change_work(struct cursor *cursor, int32_t path, int64_t start_ns, int64_t end_ns,
                        int64_t ns);
/* Returns how a request that the present call begins will end on this thread. */
struct outcome cursor_look_ahead(struct cursor *cursor, int64_t request);
/* Frees the cursor's readers. Its history and critical path stay. */
void cursor_close(struct cursor *cursor);

static inline bool cursor_skips(const struct cursor *cursor)
{
    return cursor->stretch->scale < 0;
}

/* Returns what a time or a count in the present stretch stands for. */
static inline double cursor_scaled(const struct cursor *cursor, int64_t amount)
{
    return cursor->stretch->scale * (double)amount;
}

/* Sets `arrival` to the thread's arrival at the present call. The caller then owns it. */
static inline void cursor_arrive(const struct cursor *cursor, int64_t synced_ns,
                                 struct arrival *arrival)
{
    arrival->history = cursor->history;
    arrival->critical_path = cursor->critical_path;
    arrival->rank = (int32_t)cursor->rank;
    arrival->thread = cursor->thread;
    arrival->intervals = cursor->history->count;
    arrival->ns = cursor->call.start_ns;
    arrival->shift_ns = *cursor->shift_ns;
    arrival->ideal_ns = cursor->ideal_ns;
    arrival->synced_ns = synced_ns;
    scenario_clocks_read(&cursor->clocks, cursor->call.start_ns, &arrival->changed);
    arrival_keep(arrival);
}
