#include "format/time_cells.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_CELLS_IN_SECOND = 64,
    LARGEST_SHIFT = 48,
};
#define LARGEST_AMOUNT 1e17
/* What is left of a long cell after its short ones are taken out may be an error of rounding. */
#define ROUNDING_SHARE 1e-4

static uint32_t shift_for(int64_t least_ticks)
{
    uint32_t shift = 0;
    while (shift < LARGEST_SHIFT && INT64_C(1) << shift < least_ticks)
        shift++;
    return shift;
}

void time_cells_start(struct time_cells *cells, int64_t ticks_in_second)
{
    cells->whole_shift = shift_for(ticks_in_second / FIRST_CELLS_IN_SECOND);
    cells->recent_shift = shift_for(ticks_in_second);
}

static void merge_pairs(struct time_cells *cells)
{
    for (size_t i = 0; i < TIME_CELLS_WHOLE / 2; i++)
        cells->whole[i] = cells->whole[2 * i] + cells->whole[2 * i + 1];
    memset(&cells->whole[TIME_CELLS_WHOLE / 2], 0, sizeof cells->whole / 2);
    cells->whole_shift++;
}

static int64_t oldest_recent_cell(const struct time_cells *cells)
{
    return MAX((cells->latest_ticks >> cells->recent_shift) - (TIME_CELLS_RECENT - 1), 0);
}

static void advance(struct time_cells *cells, int64_t ticks)
{
    if (ticks <= cells->latest_ticks)
        return;
    while (ticks >> cells->whole_shift >= TIME_CELLS_WHOLE)
        merge_pairs(cells);
    int64_t first_new = (cells->latest_ticks >> cells->recent_shift) + 1;
    cells->latest_ticks = ticks;
    for (int64_t cell = MAX(first_new, oldest_recent_cell(cells));
         cell <= ticks >> cells->recent_shift; cell++)
        cells->recent[cell % TIME_CELLS_RECENT] = 0;
}

static float part_in_cell(struct time_cell added, int64_t cell, uint32_t shift)
{
    int64_t ticks = MIN(added.to_ticks, (cell + 1) << shift) - MAX(added.from_ticks, cell << shift);
    return (float)(added.amount * (double)ticks / (double)(added.to_ticks - added.from_ticks));
}

void time_cells_add(struct time_cells *cells, int64_t from_ticks, int64_t to_ticks, double amount)
{
    struct time_cell added = {.from_ticks = MAX(from_ticks, 0), .amount = amount};
    added.to_ticks = MAX(to_ticks, added.from_ticks + 1);
    int64_t last_ticks = added.to_ticks - 1;
    advance(cells, last_ticks);
    uint32_t shift = cells->whole_shift;
    for (int64_t cell = added.from_ticks >> shift; cell <= last_ticks >> shift; cell++)
        cells->whole[cell] += part_in_cell(added, cell, shift);
    shift = cells->recent_shift;
    for (int64_t cell = MAX(added.from_ticks >> shift, oldest_recent_cell(cells));
         cell <= last_ticks >> shift; cell++)
        cells->recent[cell % TIME_CELLS_RECENT] += part_in_cell(added, cell, shift);
}

static int list_cell(const struct time_cells *cells, struct time_cell *list, struct time_cell cell)
{
    cell.to_ticks = MIN(cell.to_ticks, cells->latest_ticks + 1);
    if (!(cell.amount > 0 && cell.amount < LARGEST_AMOUNT) || cell.to_ticks <= cell.from_ticks)
        return 0;
    *list = cell;
    return 1;
}

int time_cells_list(const struct time_cells *cells,
                    struct time_cell list[TIME_CELLS_WHOLE + TIME_CELLS_RECENT])
{
    uint32_t shift = cells->whole_shift;
    uint32_t recent_shift = cells->recent_shift;
    if (shift > LARGEST_SHIFT || recent_shift > LARGEST_SHIFT || cells->latest_ticks < 0 ||
        cells->latest_ticks >> LARGEST_SHIFT >= TIME_CELLS_WHOLE)
        return 0;
    int64_t recent = oldest_recent_cell(cells);
    int64_t last_recent = cells->latest_ticks >> recent_shift;
    bool uses_recent = recent_shift < shift;
    int64_t recent_from_ticks = INT64_MAX;
    if (uses_recent)
        recent_from_ticks = recent << recent_shift;
    int count = 0;
    for (int64_t cell = 0; cell < TIME_CELLS_WHOLE && cell << shift < recent_from_ticks; cell++) {
        int64_t end_ticks = (cell + 1) << shift;
        double amount = cells->whole[cell];
        for (int64_t i = recent; uses_recent && i <= last_recent && i << recent_shift < end_ticks;
             i++)
            amount -= cells->recent[i % TIME_CELLS_RECENT];
        if (amount > ROUNDING_SHARE * cells->whole[cell])
            count += list_cell(cells, &list[count],
                               (struct time_cell){.from_ticks = cell << shift,
                                                  .to_ticks = MIN(end_ticks, recent_from_ticks),
                                                  .amount = amount});
    }
    for (int64_t cell = recent; uses_recent && cell <= last_recent; cell++)
        count += list_cell(cells, &list[count],
                           (struct time_cell){.from_ticks = cell << recent_shift,
                                              .to_ticks = (cell + 1) << recent_shift,
                                              .amount = cells->recent[cell % TIME_CELLS_RECENT]});
    return count;
}
