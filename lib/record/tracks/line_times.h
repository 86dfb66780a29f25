/*
 * This module keeps hits and time for each line of chosen functions. A line's time runs until the
 * next line of the same call, callees included. All functions run on the track's own thread, and
 * keep errno.
 */
#pragma once

#include "lib/process/clock.h"
#include "lib/record/tracks/track.h"

/* Past a limit, pieces of generated code are one function, but may differ in length. */
struct line_owner {
    uint32_t function;
    uint32_t variant;
};

/* Returns NULL until line_times_make has made the table. */
struct spool_lines *line_times_find(const struct track *track, struct line_owner owner);
/* Reads the lines' text from `file` now, before anyone edits it. */
struct spool_lines *line_times_make(struct track *track, struct line_owner owner, const char *file,
                                    uint64_t fingerprint, int first_line, int last_line);

/* A call of `code` begins, or with a `line` other than 0, goes on in that line. */
void line_times_enter(struct track *track, const void *code, struct spool_lines *lines, int line);
/* Ends the innermost call of `code`, if any, and all within it. */
void line_times_leave(struct track *track, const void *code);
void line_times_clear(struct track *track, int64_t end_ticks);

/* Moves the call on to `line`, and returns its row: NULL if there is none. */
ALWAYS_INLINE struct spool_line *line_times_move(struct line_frame *frame, int line,
                                                 int64_t now_ticks)
{
    if (frame->row && !--frame->row->running)
        frame->row->ticks += now_ticks - frame->start_ticks;
    uint32_t index = (uint32_t)(line - frame->lines->first_line);
    frame->row = index < frame->lines->count ? &frame->lines->rows[index] : NULL;
    frame->start_ticks = now_ticks;
    if (frame->row)
        frame->row->running++;
    return frame->row;
}

void line_times_hit(struct track *track, const void *code, int line);

/*
 * This is the usual hit, which calls nothing. It returns false, and has done nothing, where
 * line_times_hit is needed.
 */
ALWAYS_INLINE bool line_times_try_hit(struct track *track, const void *code, int line)
{
    if (UNLIKELY(!track || !track->line_frames.count || !clock_uses_counter))
        return false;
    struct line_frame *frame = &track->line_frames.items[track->line_frames.count - 1];
    if (UNLIKELY(frame->code != code))
        return false;
    struct spool_line *row = line_times_move(frame, line, clock_read_counter());
    if (LIKELY(row))
        row->hits++;
    return true;
}
