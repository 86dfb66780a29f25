/*
 * This module keeps an amount over time in fixed room. The whole run has equal cells, which merge
 * in pairs as the run grows. A ring of short cells holds the last minute or so a second time. One
 * thread adds to the cells, and a reader may find any bytes in them.
 */
#pragma once

#include <stdint.h>

enum { TIME_CELLS_WHOLE = 128, TIME_CELLS_RECENT = 64 };

/* Times are ticks since the process's first tick. A cell lasts 2^shift ticks. */
struct time_cells {
    uint32_t whole_shift;
    uint32_t recent_shift;
    int64_t latest_ticks;
    float whole[TIME_CELLS_WHOLE];
    float recent[TIME_CELLS_RECENT];
};

/* Prepares cells that are all zero. */
void time_cells_start(struct time_cells *cells, int64_t ticks_in_second);
/* Spreads an amount evenly between two times. */
void time_cells_add(struct time_cells *cells, int64_t from_ticks, int64_t to_ticks, double amount);

struct time_cell {
    int64_t from_ticks;
    int64_t to_ticks;
    double amount;
};

/* Lists the cells that hold something, in order and without overlap. Returns their number. */
int time_cells_list(const struct time_cells *cells,
                    struct time_cell list[TIME_CELLS_WHOLE + TIME_CELLS_RECENT]);
