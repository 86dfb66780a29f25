/* Entries and exits off the hot path: new, filtered or marked code, and unbalanced events. */
#include "lib/record/line_times.h"
#include "lib/record/subscriptions.h"
#include "pyhooks/frames.h"
#include "pyhooks/hooks.h"

enum { MARKS = CODE_REGION | CODE_LINES };

/* A marked call must not end on the hot path, so its key matches none. */
static const void *key_for(uint32_t note, const void *key)
{
    return note & MARKS ? NULL : key;
}

static void enter_lines(struct lane *lane, py_object *code, uint32_t function, void *resumed_frame)
{
    struct line_owner owner = {function, frames_line_table_bytes(code)};
    struct spool_lines *lines = line_times_find(lane, owner);
    if (!lines) {
        char file[SPOOL_NAME_BYTES];
        frames_copy_file(code, file, sizeof file);
        lines = line_times_make(lane, owner, file, frames_first_line(code), frames_last_line(code));
    }
    line_times_enter(lane, code, lines,
                     resumed_frame ? frames_line(code, frames_offset(resumed_frame, code)) : 0);
}

void hooks_continue(struct lane *lane, py_object *code, uint32_t note, const void *key, void *frame,
                    int64_t since_ticks)
{
    uint32_t function = note & SPOOL_FUNCTION_MASK;
    call_tree_continue(lane, function, key_for(note, key), note & CODE_REGION ? FRAME_LISTED : 0,
                       since_ticks);
    if (note & CODE_LINES)
        enter_lines(lane, code, function, frame);
}

void hooks_enter_noted(struct lane *lane, py_object *code, uint32_t note, const void *key,
                       void *resumed_frame, bool resumes)
{
    uint32_t function = note & SPOOL_FUNCTION_MASK;
    if (note & CODE_REGION)
        counters_read_next(lane);
    /* A region is one call however often its generator is resumed. */
    if ((note & CODE_REGION) && resumes)
        call_tree_continue(lane, function, NULL, FRAME_LISTED, clock_ticks());
    else if (call_tree_enter(lane, function, key_for(note, key)) && (note & CODE_REGION))
        lane->top->function |= FRAME_LISTED;
    if (note & CODE_LINES)
        enter_lines(lane, code, function, resumed_frame);
}

/* Exits come unbalanced when recording began mid-stack, and when greenlets switch. */
void hooks_exit_noted(struct lane *lane, py_object *code, uint32_t note)
{
    if (note & CODE_LINES)
        line_times_leave(lane, code);
    uint32_t function = note & SPOOL_FUNCTION_MASK;
    struct spool_frame *frame = call_tree_find(lane, function);
    if (!frame)
        return;
    int64_t start_ticks = frame->start_ticks;
    if (note & CODE_REGION)
        counters_read_next(lane);
    call_tree_end(lane, frame);
    if ((note & CODE_REGION) && feed_wants(FEED_RANGES))
        feed_add_range(lane, FEED_RANGES, function, start_ticks, lane->shared->last_ticks);
}

bool hooks_enter(py_object *code, bool resumes)
{
    uint32_t note = code_names_note(code, NULL);
    if (note & CODE_FILTERED)
        return true;
    struct lane *lane = recorder_lane_when(WAKING_AT_ENTRY);
    struct place place = {0};
    if (lane && resumes && (note & CODE_LINES))
        frames_innermost(&place);
    if (lane)
        hooks_enter_noted(lane, code, note, code, place.frame, resumes);
    return false;
}

bool hooks_exit(py_object *code)
{
    uint32_t note = code_names_note(code, NULL);
    struct lane *lane = note & CODE_FILTERED ? NULL : recorder_lane_when(WAKING_WITH_GIL);
    if (lane)
        hooks_exit_noted(lane, code, note);
    return note & CODE_FILTERED;
}

int hooks_line(py_object *code, int line)
{
    struct lane *lane = recorder_lane_when(WAKING_WITH_GIL);
    if (lane)
        line_times_hit(lane, code, line);
    return 0;
}
