/*
 * This file handles entries and exits off the hot path: new, filtered or marked code, and
 * unbalanced events.
 */
#include "lib/record/subscriptions.h"
#include "lib/record/tracks/line_times.h"
#include "pyhooks/counting.h"
#include "pyhooks/fingerprint.h"
#include "pyhooks/frames.h"
#include "pyhooks/hooks.h"
#include "pyhooks/python_exit.h"

enum { MARKS = CODE_REGION | CODE_LINES | CODE_COMPILED | CODE_MAIN | CODE_OPENS_RANGE };

/* A marked call must not end on the hot path, so its key matches none. */
static const void *key_for(uint32_t info, const void *key)
{
    return info & MARKS ? NULL : key;
}

static void enter_lines(struct track *track, py_object *code, uint32_t function,
                        void *resumed_frame)
{
    struct line_owner owner = {function, frames_line_table_bytes(code)};
    struct spool_lines *lines = line_times_find(track, owner);
    if (!lines) {
        char file[SPOOL_NAME_BYTES];
        frames_copy_file(code, file, sizeof file);
        lines = line_times_make(track, owner, file, fingerprint_of(HELD_CODE(code), file),
                                frames_first_line(code), frames_last_line(code));
    }
    int line = 0;
    if (resumed_frame)
        line = frames_line(code, frames_offset(resumed_frame, code));
    line_times_enter(track, code, lines, line);
}

void hooks_continue(struct track *track, py_object *code, uint32_t info, const void *key,
                    void *frame, int64_t since_ticks)
{
    uint32_t function = info & SPOOL_FUNCTION_MASK;
    /* A frame that began while the hook was removed will end unheard. */
    if ((info & CODE_COUNTED) || (spool->hook_was_removed && !(info & MARKS)))
        call_tree_continue(
            track, COUNTED_KEY(function),
            (const void *)counted_calls_id((uintptr_t)(frame ?: key), (uintptr_t)code),
            FRAME_COUNTED, since_ticks);
    else
        call_tree_continue(track, function, key_for(info, key),
                           info & CODE_REGION ? FRAME_LISTED : 0, since_ticks);
    if (info & CODE_LINES)
        enter_lines(track, code, function, frame);
}

void hooks_enter_slowly(struct track *track, py_object *code, uint32_t info, const void *key,
                        void *resumed_frame, bool resumes)
{
    uint32_t function = info & SPOOL_FUNCTION_MASK;
    if (info & CODE_COUNTED) {
        counting_enter(track, code, function, key == code ? NULL : (void *)key);
        return;
    }
    if (info & CODE_CLOSES_RANGE)
        torch_ranges_close(track);
    if (info & CODE_REGION)
        counters_read_next(track);
    /* A region is one call however often its generator is resumed. */
    if ((info & CODE_REGION) && resumes)
        call_tree_continue(track, function, NULL, FRAME_LISTED, clock_ticks());
    else if (call_tree_enter(track, function, key_for(info, key)) && (info & CODE_REGION))
        track->top->function |= FRAME_LISTED;
    if (info & CODE_LINES)
        enter_lines(track, code, function, resumed_frame);
}

/* Exits come unbalanced when recording began mid-stack. */
void hooks_exit_slowly(struct track *track, py_object *code, uint32_t info, void *own_frame,
                       py_object *result)
{
    if ((info & CODE_COUNTED) && counting_takes_exit(track, code, own_frame))
        return;
    if (info & CODE_LINES)
        line_times_leave(track, code);
    uint32_t function = info & SPOOL_FUNCTION_MASK;
    struct spool_frame *frame = call_tree_find(track, function);
    if (!frame)
        return;
    struct spool_node *node = spool_at(frame->node);
    int64_t start_ticks = frame->start_ticks;
    if (info & CODE_REGION)
        counters_read_next(track);
    call_tree_end(track, frame);
    if (call_tree_is_for_review(node))
        counting_consider(track, code, node);
    if ((info & CODE_OPENS_RANGE) && result)
        torch_ranges_open(code, result);
    if (info & CODE_MAIN)
        python_exit_begin(track, code);
    if ((info & CODE_REGION) && subscriptions_want(TOPIC_RANGES))
        subscriptions_publish_range(track, TOPIC_RANGES, function, start_ticks,
                                    track->shared->last_ticks);
}

bool hooks_enter(py_object *code, bool resumes)
{
    uint32_t info = code_names_info(code, NULL);
    if (info & CODE_FILTERED)
        return true;
    struct track *track = recorder_track_when(RESUMING_AT_ENTRY);
    struct place place = {0};
    if (track && resumes && (info & CODE_LINES))
        frames_innermost(&place);
    if (track)
        hooks_enter_slowly(track, code, info, code, place.frame, resumes);
    return false;
}

bool hooks_exit(py_object *code, py_object *result)
{
    uint32_t info = code_names_info(code, NULL);
    if (info & CODE_FILTERED)
        return true;
    struct track *track = recorder_track_when(RESUMING_WITH_GIL);
    if (track)
        hooks_exit_slowly(track, code, info, NULL, result);
    return false;
}

int hooks_line(py_object *code, int line)
{
    struct track *track = recorder_track_when(RESUMING_WITH_GIL);
    if (track)
        line_times_hit(track, code, line);
    return 0;
}
