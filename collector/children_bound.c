#include "collector/children_bound.h"

#include "collector/track_records.h"
#include "common/file.h"

#include <sys/param.h>

enum {
    OCTAVES = 64 - RECORD_KIND_BITS + 1,
    RECORD_BYTES = 8,        /* packed, roughly */
    LEAST_ROOM_DIVISOR = 10, /* of the bound: the children's share if the rank fills its own */
    LEAST_ROOM_BYTES = 1 << 20,
};

/*
 * For each octave, this counts the records of the calls that last less than 2^octave ticks, and at
 * least half as long.
 */
struct histogram {
    int64_t records[OCTAVES];
    int64_t all_records;
};

static int64_t timeline_bytes(const struct process *process)
{
    int64_t bytes = 0;
    FOR_EACH (track, process->tracks) {
        FOR_EACH (block, track->blocks)
            bytes += (int64_t)(block->end - block->offset);
        bytes += RECORD_BYTES * (int64_t)spool_track_tail_records(track->data.records);
    }
    return bytes;
}

/* The replay and the sweep of a device need every call of a process that takes part in them. */
static bool may_be_cut(const struct process *process)
{
    return !process->communicators.count && !process_has_device(process);
}

static void count_track(struct histogram *histogram, struct track_records *reader)
{
    int64_t waiting = 0;
    const struct spool_record *records;
    for (size_t count; (count = track_records_next(reader, &records));) {
        histogram->all_records += (int64_t)count;
        for (size_t i = 0; i < count; i++) {
            waiting++;
            if (!record_is_call(&records[i]))
                continue;
            uint64_t ticks = records[i].head >> RECORD_KIND_BITS;
            int octave = 0;
            if (ticks)
                octave = 64 - __builtin_clzll(ticks);
            histogram->records[octave] += waiting;
            waiting = 0;
        }
    }
}

static bool count_children(struct histogram *histogram, struct process *processes, size_t count)
{
    struct track_records *reader = malloc(sizeof *reader);
    if (!reader)
        return false;
    for (size_t i = 1; i < count; i++) {
        struct process *child = &processes[i];
        if (!may_be_cut(child))
            continue;
        SCOPED_FILE events_file = track_records_open_file(child);
        FOR_EACH (track, child->tracks) {
            track_records_start(reader, child, track, events_file);
            count_track(histogram, reader);
        }
    }
    free(reader);
    return true;
}

static int64_t shortest_that_fit_ticks(const struct histogram *histogram, double share)
{
    double room = share * (double)histogram->all_records;
    for (int octave = OCTAVES - 1; octave >= 0; octave--) {
        room -= (double)histogram->records[octave];
        if (room < 0)
            return INT64_C(1) << octave;
    }
    return 0;
}

bool children_bound_apply(struct process *processes, size_t count)
{
    const struct process *owner = processes;
    int64_t bytes = 0;
    int64_t shortest_ticks = 0;
    for (size_t i = 1; i < count; i++) {
        const struct process *child = &processes[i];
        if (may_be_cut(child))
            bytes += timeline_bytes(child);
        shortest_ticks = MAX(shortest_ticks, child->header->shortest_folded_ticks);
    }
    int64_t bound_bytes = owner->header->timeline_bound_bytes;
    int64_t room_bytes = MAX(bound_bytes / LEAST_ROOM_DIVISOR, LEAST_ROOM_BYTES);
    if (bound_bytes > 0)
        room_bytes = MAX(room_bytes, bound_bytes - timeline_bytes(owner));
    /* A spool of an earlier release states no bound. */
    if (bound_bytes > 0 && bytes > room_bytes) {
        struct histogram histogram = {0};
        if (!count_children(&histogram, processes, count))
            return false;
        double share = (double)room_bytes / (double)bytes;
        shortest_ticks = MAX(shortest_ticks, shortest_that_fit_ticks(&histogram, share));
    }
    for (size_t i = 1; i < count && shortest_ticks; i++) {
        struct process *child = &processes[i];
        if (may_be_cut(child)) {
            child->shortest_listed_ticks = shortest_ticks;
            child->header->shortfalls |= SHORTFALL_CHILDREN_OFF_TIMELINE;
        }
    }
    return true;
}
