#include "lib/record/tracks/line_times.h"

#include "lib/process/guard.h"
#include "lib/record/names/source_text.h"

#include <sys/param.h>

enum { MOST_LINES = 1 << 16, NO_LINE = -1 };

static uint64_t key_of(struct line_owner owner)
{
    return (uint64_t)owner.function << 32 | owner.variant;
}

struct spool_lines *line_times_find(const struct track *track, struct line_owner owner)
{
    uint32_t offset = (uint32_t)map_get(&track->line_tables, key_of(owner));
    if (!offset)
        return NULL;
    return spool_at(offset);
}

static void name_rows(struct spool_lines *lines, const char *file, uint64_t fingerprint)
{
    struct source_text source = {0};
    for (uint32_t i = 0; i < lines->count; i++)
        lines->rows[i].source =
            source_text_intern(&source, file, fingerprint, lines->first_line + (int)i);
    source_text_free(&source);
}

struct spool_lines *line_times_make(struct track *track, struct line_owner owner, const char *file,
                                    uint64_t fingerprint, int first_line, int last_line)
{
    int64_t count = (int64_t)last_line - first_line + 1;
    count = MIN(MAX(count, 1), MOST_LINES);
    struct spool_lines *lines =
        spool_allocate(sizeof *lines + (size_t)count * sizeof *lines->rows, track->number);
    if (!lines)
        return NULL;
    GUARD_SCOPE();
    *lines = (struct spool_lines){.function = owner.function,
                                  .first_line = first_line,
                                  .count = (uint32_t)count,
                                  .unused = 0};
    name_rows(lines, file, fingerprint);
    spool_publish(lines, CHUNK_LINES);
    map_put(&track->line_tables, key_of(owner), spool_offset(lines));
    return lines;
}

void line_times_enter(struct track *track, const void *code, struct spool_lines *lines, int line)
{
    GUARD_SCOPE();
    if (lines &&
        ARRAY_PUSH(
            track->line_frames,
            (struct line_frame){.code = code, .lines = lines, .row = NULL, .start_ticks = 0}) &&
        line)
        line_times_move(&track->line_frames.items[track->line_frames.count - 1], line,
                        clock_ticks());
}

static struct line_frame *innermost_of(const struct track *track, const void *code)
{
    for (size_t i = track->line_frames.count; i-- > 0;)
        if (track->line_frames.items[i].code == code)
            return &track->line_frames.items[i];
    return NULL;
}

void line_times_hit(struct track *track, const void *code, int line)
{
    struct line_frame *frame = innermost_of(track, code);
    if (!frame)
        return;
    struct spool_line *row = line_times_move(frame, line, clock_ticks());
    if (row)
        row->hits++;
}

static void end_down_to(struct track *track, size_t count, int64_t end_ticks)
{
    while (track->line_frames.count > count) {
        struct line_frame *frame = &track->line_frames.items[--track->line_frames.count];
        line_times_move(frame, NO_LINE, MAX(end_ticks, frame->start_ticks));
    }
}

void line_times_leave(struct track *track, const void *code)
{
    const struct line_frame *frame = innermost_of(track, code);
    if (frame)
        end_down_to(track, (size_t)(frame - track->line_frames.items), clock_ticks());
}

void line_times_clear(struct track *track, int64_t end_ticks)
{
    end_down_to(track, 0, end_ticks);
}
