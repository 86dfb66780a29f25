#include "analysis/timeline/overview.h"

struct segment {
    int64_t group;
    int64_t start_ns;
    int64_t end_ns;
    bool communicates;
};

struct merging {
    const struct overview *overview;
    const struct rank_timeline *timeline;
    struct segment joined; /* the segment that the next may yet lengthen */
    struct block block;
    int64_t mpi_ns;
    int64_t *ns_by_group;
    int64_t *touched;
    size_t touched_count;
};

static void end_block(struct merging *merging)
{
    struct block *block = &merging->block;
    if (!merging->touched_count)
        return;
    block->mpi_share = (double)merging->mpi_ns / (double)(block->end_ns - block->start_ns);
    merging->overview->on_block(merging->overview->context, block);
    while (merging->touched_count)
        merging->ns_by_group[merging->touched[--merging->touched_count]] = 0;
    merging->mpi_ns = 0;
}

static void add_to_block(struct merging *merging, const struct segment *segment)
{
    struct block *block = &merging->block;
    int64_t resolution_ns = merging->overview->resolution_ns;
    int64_t ns = segment->end_ns - segment->start_ns;
    if (ns <= 0 || segment->group < 0)
        return;
    if (ns >= resolution_ns || segment->start_ns - block->start_ns >= resolution_ns)
        end_block(merging);
    if (!merging->touched_count)
        *block = (struct block){.start_ns = segment->start_ns, .end_ns = 0, .code = -1, .mpi = -1};
    if (!merging->ns_by_group[segment->group] && merging->touched_count < merging->overview->groups)
        merging->touched[merging->touched_count++] = segment->group;
    merging->ns_by_group[segment->group] += ns;
    int64_t *longest = segment->communicates ? &block->mpi : &block->code;
    if (*longest < 0 || merging->ns_by_group[segment->group] > merging->ns_by_group[*longest])
        *longest = segment->group;
    if (segment->communicates)
        merging->mpi_ns += ns;
    block->end_ns = segment->end_ns;
}

static void join(void *context, int64_t node, int64_t start_ns, int64_t end_ns)
{
    struct merging *merging = context;
    struct segment next = {
        .group = merging->overview->group_by_node[node],
        .start_ns = start_ns,
        .end_ns = end_ns,
        .communicates = function_communicates(rank_timeline_function(merging->timeline, node))};
    if (next.group == merging->joined.group && next.communicates == merging->joined.communicates &&
        start_ns == merging->joined.end_ns) {
        merging->joined.end_ns = end_ns;
    } else {
        add_to_block(merging, &merging->joined);
        merging->joined = next;
    }
}

bool overview_walk(const struct overview *overview, struct rank_timeline *timeline,
                   const struct thread *thread)
{
    int64_t *room = calloc(2 * overview->groups + 1, sizeof *room);
    if (!room)
        return trace_out_of_memory(timeline->profile->trace);
    struct merging merging = {.overview = overview,
                              .timeline = timeline,
                              .joined = {.group = -1},
                              .ns_by_group = room,
                              .touched = room + overview->groups};
    bool well =
        segments_walk(timeline, thread, INTERVAL_ALL, (struct segment_visitor){&merging, join});
    add_to_block(&merging, &merging.joined);
    end_block(&merging);
    free(room);
    return well;
}
