#include "collector/hole_tables.h"

#include <sys/param.h>

/* A thread has at most this many stalls, since shorter ones are left to the sample. */
enum { MOST_STALLS = 4096 };

/* One side of a wait may see a somewhat shorter pause than the other. */
#define STALL_MARGIN 1.25

void hole_rows_agree(struct rank *ranks, size_t count, const struct process_group *group)
{
    int64_t shortest_ns = 0;
    for (struct rank *rank = ranks; rank < ranks + count; rank++) {
        FOR_EACH (process, rank->processes) {
            const struct spool_header *header = process->header;
            if (header->rare_ticks <= 0 || !rank->processes.items[0].header->keeps_timeline)
                continue;
            double ticks =
                MAX(STALL_MARGIN * (double)header->rare_ticks,
                    ((double)process->end_ticks - (double)header->first.ticks) / MOST_STALLS);
            shortest_ns = MAX(shortest_ns, (int64_t)MIN(ticks * rank->clock.ns_per_tick + 1, 1e18));
        }
    }
    group->reduce(group, REDUCE_MAX, &shortest_ns, 1);
    for (struct rank *rank = ranks; rank < ranks + count; rank++)
        rank->shortest_stall_ns = shortest_ns;
}

void hole_rows_finish(struct hole_rows *rows)
{
    if (rows->events)
        TABLE_ADD(&rows->tables[TABLE_HOLES], HOLES, [HOLES_thread] = {rows->thread},
                  [HOLES_start_ns] = {rank_time_ns(rows->rank, rows->start_ticks) + 1},
                  [HOLES_end_ns] = {rank_time_ns(rows->rank, rows->end_ticks) + 1},
                  [HOLES_events] = {rows->events},
                  [HOLES_tag_modulus] = {rows->process->header->folds_tags ? FOLDED_TAGS : 0});
    rows->all_events += rows->events;
    rows->events = 0;
}

static void add_hole(struct hole_rows *rows, const struct spool_record *hole)
{
    if (!rows->events)
        rows->start_ticks = rows->last_end_ticks ?: rows->process->header->first.ticks;
    rows->events += (int64_t)(hole->head >> RECORD_KIND_BITS) & (INT64_MAX >> 16);
    rows->end_ticks = rows->last_end_ticks = hole->call.end_ticks;
}

void hole_rows_add(struct hole_rows *rows, const struct spool_record *records, size_t count)
{
    const struct rank *rank = rows->rank;
    double stall_ticks = (double)rank->shortest_stall_ns / rank->clock.ns_per_tick;
    for (const struct spool_record *record = records; record < records + count; record++) {
        if ((uint8_t)record->head == RECORD_HOLE)
            add_hole(rows, record);
        if ((uint8_t)record->head == RECORD_STRETCH)
            hole_rows_finish(rows);
        if (!record_is_call(record))
            continue;
        if (rows->last_end_ticks &&
            (double)record->call.end_ticks - (double)rows->last_end_ticks >= stall_ticks)
            TABLE_ADD(&rows->tables[TABLE_STALLS], STALLS, [STALLS_thread] = {rows->thread},
                      [STALLS_start_ns] = {rank_time_ns(rank, rows->last_end_ticks)},
                      [STALLS_end_ns] = {rank_time_ns(rank, record->call.end_ticks)},
                      [STALLS_shortest_ns] = {rank->shortest_stall_ns});
        rows->last_end_ticks = record->call.end_ticks;
    }
}
