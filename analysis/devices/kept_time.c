#include "analysis/devices/kept_time.h"

#include <math.h>
#include <sys/param.h>

/* These are the parts of an interval that lie in no hole. */
struct kept_parts {
    int64_t exact_ns;
    int64_t sampled_ns;
};

struct measuring {
    const struct kept_time *kept;
    const struct derived_rank *rank;
    struct kept_parts *by_node;
};

static struct interval thinned_span(const struct kept_time *kept)
{
    return (struct interval){.from_ns = kept->holes.items[0].from_ns,
                             .to_ns = kept->holes.items[kept->holes.count - 1].to_ns};
}

static struct kept_parts parts_of(const struct kept_time *kept, struct interval interval)
{
    struct interval span = thinned_span(kept);
    int64_t thinned_ns =
        MAX(MIN(interval.to_ns, span.to_ns) - MAX(interval.from_ns, span.from_ns), 0);
    return (struct kept_parts){
        .exact_ns = interval.to_ns - interval.from_ns - thinned_ns,
        .sampled_ns = thinned_ns - interval_set_overlap_ns(&kept->holes, interval),
    };
}

static bool is_wait(const struct derived_rank *rank, int64_t node)
{
    return derived_node_kind(rank, node) == FUNCTION_DEVICE_WAIT;
}

static void measure_waits(const struct measuring *measuring, const struct thread *thread)
{
    const struct derived_rank *rank = measuring->rank;
    struct events events;
    events_open(&events, rank->trace, rank->rank, 1);
    events_seek(&events, thread);
    for (struct event event; events_next(&events, &event);) {
        if (!is_wait(rank, event.node))
            continue;
        struct interval interval = {.from_ns = event.start_ns, .to_ns = event.end_ns};
        struct kept_parts parts = parts_of(measuring->kept, interval);
        measuring->by_node[event.node].exact_ns += parts.exact_ns;
        measuring->by_node[event.node].sampled_ns += parts.sampled_ns;
    }
    events_close(&events);
}

static void find_weights(struct kept_time *kept, const struct measuring *measuring,
                         const struct thread *thread)
{
    const struct derived_rank *rank = measuring->rank;
    struct interval span = thinned_span(kept);
    double other_ns = (double)(span.to_ns - span.from_ns);
    double other_sampled_ns = (double)parts_of(kept, span).sampled_ns;
    for (int64_t node = 0; node < (int64_t)kept->nodes; node++) {
        const int64_t *cells = derived_node_cells(rank, node);
        if (cells[NODES_thread] != thread->number || !is_wait(rank, node))
            continue;
        struct kept_parts parts = measuring->by_node[node];
        int64_t thinned_ns = MAX(cells[NODES_inclusive_ns] - parts.exact_ns, 0);
        other_ns -= (double)thinned_ns;
        other_sampled_ns -= (double)parts.sampled_ns;
        if (parts.sampled_ns)
            kept->wait_weights[node] = (double)thinned_ns / (double)parts.sampled_ns;
        else
            kept->unsampled_ns += thinned_ns;
    }
    kept->other_weight = fmax(other_ns / fmax(other_sampled_ns, 1), 1);
}

bool kept_time_read(struct kept_time *kept, const struct derived_rank *rank,
                    const struct thread *main_thread)
{
    FOR_EACH (thread, rank->threads)
        if (thread->pid == main_thread->pid && !holes_read(&kept->holes, rank->trace, thread))
            return false;
    if (!kept->holes.count)
        return true;
    kept->nodes = rank->measured_nodes.count;
    kept->wait_weights = calloc(kept->nodes + 1, sizeof *kept->wait_weights);
    struct measuring measuring = {.kept = kept, .rank = rank};
    measuring.by_node = calloc(kept->nodes + 1, sizeof *measuring.by_node);
    if (kept->wait_weights && measuring.by_node) {
        measure_waits(&measuring, main_thread);
        find_weights(kept, &measuring, main_thread);
    } else {
        trace_out_of_memory(rank->trace);
    }
    free(measuring.by_node);
    return !rank->trace->failure.text[0];
}

void kept_time_free(struct kept_time *kept)
{
    free(kept->holes.items);
    free(kept->wait_weights);
}

int64_t kept_time_weigh_ns(const struct kept_time *kept, int64_t node, struct interval interval)
{
    if (!kept->holes.count)
        return interval.to_ns - interval.from_ns;
    double weight = kept->other_weight;
    if ((size_t)node < kept->nodes && kept->wait_weights[node] > 0)
        weight = kept->wait_weights[node];
    struct kept_parts parts = parts_of(kept, interval);
    return parts.exact_ns + (int64_t)fmin(weight * (double)parts.sampled_ns, 1e17);
}
