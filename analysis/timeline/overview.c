#include "analysis/timeline/overview.h"

#include <stdlib.h>

struct stretch {
    int64_t class, start_ns, end_ns;
    bool is_mpi;
};

struct mixing {
    const struct overview *overview;
    const struct rank_timeline *timeline;
    struct stretch joined; /* that the next may yet lengthen */
    struct block block;
    int64_t mpi_ns;
    int64_t *ns_by_class, *touched;
    size_t touched_count;
};

static void end_block(struct mixing *mixing)
{
    struct block *block = &mixing->block;
    if (!mixing->touched_count)
        return;
    block->mpi_share = (double)mixing->mpi_ns / (double)(block->end_ns - block->start_ns);
    mixing->overview->on_block(mixing->overview->context, block);
    while (mixing->touched_count)
        mixing->ns_by_class[mixing->touched[--mixing->touched_count]] = 0;
    mixing->mpi_ns = 0;
}

static void mix(struct mixing *mixing, const struct stretch *stretch)
{
    struct block *block = &mixing->block;
    int64_t resolution_ns = mixing->overview->resolution_ns,
            ns = stretch->end_ns - stretch->start_ns;
    if (ns <= 0 || stretch->class < 0)
        return;
    if (ns >= resolution_ns || stretch->start_ns - block->start_ns >= resolution_ns)
        end_block(mixing);
    if (!mixing->touched_count)
        *block = (struct block){stretch->start_ns, 0, -1, -1};
    if (!mixing->ns_by_class[stretch->class] && mixing->touched_count < mixing->overview->classes)
        mixing->touched[mixing->touched_count++] = stretch->class;
    mixing->ns_by_class[stretch->class] += ns;
    int64_t *longest = stretch->is_mpi ? &block->mpi : &block->code;
    if (*longest < 0 || mixing->ns_by_class[stretch->class] > mixing->ns_by_class[*longest])
        *longest = stretch->class;
    mixing->mpi_ns += stretch->is_mpi ? ns : 0;
    block->end_ns = stretch->end_ns;
}

static void join(void *context, int64_t node, int64_t start_ns, int64_t end_ns)
{
    struct mixing *mixing = context;
    struct stretch next = {mixing->overview->class_by_node[node], start_ns, end_ns,
                           rank_timeline_function(mixing->timeline, node)->kind == FUNCTION_MPI};
    if (next.class == mixing->joined.class && next.is_mpi == mixing->joined.is_mpi &&
        start_ns == mixing->joined.end_ns) {
        mixing->joined.end_ns = end_ns;
    } else {
        mix(mixing, &mixing->joined);
        mixing->joined = next;
    }
}

bool overview_walk(const struct overview *overview, struct rank_timeline *timeline,
                   const struct thread *thread)
{
    int64_t *room = calloc(2 * overview->classes + 1, sizeof *room);
    if (!room)
        return trace_out_of_memory(timeline->profile->trace);
    struct mixing mixing = {
        overview, timeline, {-1}, .ns_by_class = room, room + overview->classes};
    bool well =
        stretches_walk(timeline, thread, INTERVAL_ALL, (struct stretch_visitor){&mixing, join});
    mix(&mixing, &mixing.joined);
    end_block(&mixing);
    free(room);
    return well;
}
