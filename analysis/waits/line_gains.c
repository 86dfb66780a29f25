#include "analysis/waits/line_gains.h"

#include "analysis/what_if/predictions.h"

#include <math.h>

/* A line is tried if it takes this share of the runtime on the rank where it takes longest. */
#define SMALLEST_SHARE 0.005

static bool mostly_communicates(const struct grid_line *line)
{
    return line->communication_s > line->mean_s / 2;
}

static double first_gain_s(const struct grid_line *line, const struct profile *profile,
                           const struct waits *waits, const struct hot_lines *hot)
{
    for (size_t i = 0; i < hot->count; i++) {
        const struct hot_line *tried = &hot->list[i];
        if (tried->planned < 0 || !user_line_is_same(tried->line.site, line->line.site))
            continue;
        if (mostly_communicates(line) && !(tried->library_comm_s > 0))
            return NAN;
        return predictions_saving_s(&waits->replay, profile,
                                    SCENARIO_OF_FIRST_LINE + tried->planned);
    }
    return NAN;
}

/* The replay follows neither other threads nor pools, and it leaves imports as they are. */
static bool can_be_tried(const struct grid_line *line, const struct profile *profile,
                         const struct pools *pools)
{
    return line->line.on_main_thread && !line->imports &&
           !map_get(&pools->waiting_lines, pools_line_key(line->line.site)) &&
           line->line.time_s > SMALLEST_SHARE * profile->facts.runtime_s;
}

static void add_removal(struct changes *changes, const struct grid_line *line, int scenario)
{
    struct change *change = &changes->list[changes->count++];
    *change = (struct change){.kind = CHANGE_SCALE,
                              .scenario = scenario,
                              .line = line->line.site->line,
                              .spares_callees = true,
                              .takes_library_comm = mostly_communicates(line)};
    TEXT_SET(change->name, "%s", line->line.site->file);
}

bool line_gains_find(double gains_s[GRID_MOST_LINES], const struct line_grid *grid,
                     const struct profile *profile, const struct waits *waits,
                     const struct hot_lines *hot, const struct pools *pools)
{
    struct changes changes = {0};
    size_t tried[SCENARIOS] = {0};
    for (size_t i = 0; i < grid->lines.count; i++) {
        const struct grid_line *line = &grid->lines.items[i];
        gains_s[i] = first_gain_s(line, profile, waits, hot);
        if (isnan(gains_s[i]) && changes.count < SCENARIOS && can_be_tried(line, profile, pools)) {
            tried[changes.count] = i;
            add_removal(&changes, line, changes.count);
        }
    }
    if (!changes.count || !waits->analysed || predictions_refusal(&waits->replay, profile))
        return true;
    struct waits again = {.replay.changes = &changes};
    bool well = waits_compute(&again, profile, &process_group_alone, &(struct replay_observer){0},
                              WAITS_QUICKLY);
    for (int scenario = 0; scenario < changes.count && well; scenario++)
        gains_s[tried[scenario]] = predictions_saving_s(&again.replay, profile, scenario);
    waits_free(&again);
    return well;
}
