/*
 * This module adds up the memory that children hold because of one line. Children that lived at the
 * same time are added up, and children that ran one after another are not. So each amount goes with
 * the time in which it was held, and the two make an episode.
 */
#pragma once

#include "format/spool_format.h"

#include <sys/param.h>

static inline int64_t memory_line_at_peak(const struct spool_memory_line *line,
                                          const struct spool_header *header,
                                          enum memory_measure measure)
{
    const struct spool_holding *held = &line->held[measure];
    if (held->peak == header->memory_peaks[measure])
        return held->at_peak_bytes;
    return held->bytes;
}

/* Returns the episode of a line. Its process has `header`, and was last alive at `end_ticks`. */
static inline struct spool_memory_episode memory_episode_of(const struct spool_memory_line *line,
                                                            const struct spool_header *header,
                                                            int64_t end_ticks)
{
    struct spool_memory_episode episode = {
        .from_ticks = line->growths ? line->first_ticks : header->first.ticks,
        .growths = line->growths,
        .first_ticks = line->first_ticks,
        .last_ticks = line->last_ticks,
        .grown_bytes = memory_line_at_peak(line, header, MEMORY_RESIDENT),
        .at_peak_bytes = -1,
        .at_end_bytes = -1};
    episode.until_ticks = MAX(end_ticks, episode.from_ticks);
    if (header->samples_memory) {
        episode.at_peak_bytes = memory_line_at_peak(line, header, MEMORY_ALLOCATED);
        episode.at_end_bytes = line->held[MEMORY_ALLOCATED].bytes;
    }
    return episode;
}

/*
 * Returns the best figure that is known for what the episode holds, or 0 if it is not worth a row.
 */
static inline int64_t memory_episode_bytes(const struct spool_memory_episode *episode)
{
    return MAX(MAX(episode->grown_bytes, 0), MAX(episode->at_peak_bytes, episode->at_end_bytes));
}

static inline void memory_episode_join(struct spool_memory_episode *sum,
                                       const struct spool_memory_episode *more)
{
    sum->from_ticks = MAX(sum->from_ticks, more->from_ticks);
    sum->until_ticks = MIN(sum->until_ticks, more->until_ticks);
    if (more->growths) {
        if (sum->growths)
            sum->first_ticks = MIN(sum->first_ticks, more->first_ticks);
        else
            sum->first_ticks = more->first_ticks;
        sum->last_ticks = MAX(sum->last_ticks, more->last_ticks);
        sum->growths += more->growths;
    }
    sum->grown_bytes += more->grown_bytes;
    if (sum->at_peak_bytes >= 0 && more->at_peak_bytes >= 0) {
        sum->at_peak_bytes += more->at_peak_bytes;
        sum->at_end_bytes += more->at_end_bytes;
    }
}

/* Adds a child's episode to a record that began as zeros. Children come roughly as they ended. */
static inline void memory_episode_fold(struct spool_folded_memory_line *line,
                                       const struct spool_memory_episode *episode)
{
    if (!memory_episode_bytes(episode))
        return;
    if (episode->from_ticks <= line->latest.until_ticks &&
        line->latest.from_ticks <= episode->until_ticks)
        memory_episode_join(&line->latest, episode);
    else
        line->latest = *episode;
    if (memory_episode_bytes(&line->latest) > memory_episode_bytes(&line->most))
        line->most = line->latest;
}
