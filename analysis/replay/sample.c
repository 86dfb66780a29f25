#include "analysis/replay/sample.h"

#include "analysis/timeline/events.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_NODES = 2000000, MOST_RANKS = 1024, FEWEST_RANKS = 16, RANKS_IN_CACHE = 256 };
/* Skipping an event costs a small part of what replaying it does. */
enum { READ_PER_REPLAYED = 12 };

static void add_rank(struct replay_sample *sample, int64_t rank, int64_t most_ranks)
{
    if (sample->ranks < most_ranks && !sample->weights[rank]) {
        sample->weights[rank] = 1;
        sample->ranks++;
    }
}

/* Those that it sends to are the first to wait for it. */
static bool add_with_peers(struct replay_sample *sample, const struct profile *profile,
                           int64_t rank, int64_t most_ranks)
{
    enum { MOST_PEERS = 26 };
    struct rows rows = {0};
    add_rank(sample, rank, most_ranks);
    bool well = trace_read_rank(profile->trace, TABLE_MESSAGES, rank, &rows) &&
                trace_check_range(profile->trace, TABLE_MESSAGES, &rows, MESSAGES_to, 0,
                                  profile->facts.ranks);
    for (size_t i = 0; i < rows.count && i < MOST_PEERS && well; i++)
        add_rank(sample, rows.numbers[MESSAGES_to][i], most_ranks);
    rows_free(&rows);
    return well;
}

/* The ranks that the totals make suspect stand for themselves, and others for all the rest. */
static bool choose_ranks(struct replay_sample *sample, const struct profile *profile,
                         int64_t wanted)
{
    enum { FUNCTIONS_LOOKED_AT = 32 };
    int64_t ranks = profile->facts.ranks;
    if (!(sample->weights = calloc((size_t)ranks, sizeof *sample->weights)))
        return trace_out_of_memory(profile->trace);
    add_rank(sample, 0, wanted);
    bool well =
        !profile->slowest || add_with_peers(sample, profile, profile->slowest->rank, wanted / 2);
    for (size_t i = 0; i < profile->ranked.count && i < FUNCTIONS_LOOKED_AT && well; i++)
        if (!function_communicates(profile->ranked.items[i]))
            well =
                add_with_peers(sample, profile, profile->ranked.items[i]->slowest_rank, wanted / 2);
    /* One from each stretch of the rest, at no fixed place, since ranks' parts often repeat. */
    int64_t rest = ranks - sample->ranks, stretches = wanted - sample->ranks;
    for (int64_t rank = 0, position = 0, stretch = 0; rank < ranks && stretch < stretches; rank++) {
        int64_t first = stretch * rest / stretches, size = (stretch + 1) * rest / stretches - first;
        if (sample->weights[rank] ||
            position++ != first + (int64_t)(hash_add(1, (uint64_t)stretch) >> 33) % size)
            continue;
        sample->weights[rank] = (float)size;
        sample->ranks++;
        stretch++;
    }
    return well;
}

/* Of those that are replayed; it has no events if there is none. */
static struct thread busiest_thread(struct trace *trace, int64_t rank)
{
    thread_list threads = {0};
    struct thread busiest = {0};
    events_list_threads(trace, rank, &threads);
    FOR_EACH (thread, threads)
        busiest = replay_covers(thread) && thread->events > busiest.events ? *thread : busiest;
    free(threads.items);
    return busiest;
}

/* Ends where the busiest thread has had its share of the events. */
static bool choose_end(struct replay_sample *sample, const struct profile *profile,
                       const struct thread *busiest, int64_t events)
{
    int64_t *const *column = profile->rank_rows.numbers, rank = busiest->rank;
    double start_ns = (double)column[RANKS_span_start_ns][rank],
           until_ns =
               (double)events_end_ns(profile->trace, rank, busiest->first_event + events - 1);
    sample->until_ns = (int64_t)fmin(fmax(until_ns, 1), 1e18);
    sample->count_scale = (double)busiest->events / (double)events;
    /* A burst of calls at the start says nothing of a long, quiet rest. */
    sample->time_scale = fmax(
        fmin(((double)column[RANKS_span_end_ns][rank] - start_ns) / fmax(until_ns - start_ns, 1),
             sample->count_scale),
        1);
    return stretches_set(&sample->stretches, sample->until_ns, INT64_MAX, STRETCH_SKIPPED) ||
           trace_out_of_memory(profile->trace);
}

static bool choose_rounds(struct replay_sample *sample, const struct profile *profile,
                          int64_t busiest_rank, double read_share)
{
    struct trace *trace = profile->trace;
    const struct rank_profile *least_useful = NULL;
    FOR_EACH (rank, profile->ranks)
        if (replay_sample_weight(sample, rank->rank) &&
            (!least_useful || rank->useful_s < least_useful->useful_s))
            least_useful = rank;
    struct thread busiest = busiest_thread(trace, busiest_rank),
                  most_waiting = busiest_thread(trace, least_useful ? least_useful->rank : 0);
    int64_t events = (int64_t)ceil(read_share * (double)busiest.events);
    if (events)
        stretches_choose(&sample->stretches, trace, &busiest, events, sample->share / read_share,
                         &most_waiting);
    return !trace->failure.text[0] &&
           (events == busiest.events || choose_end(sample, profile, &busiest, events));
}

bool replay_sample_choose(struct replay_sample *sample, const struct profile *profile,
                          int64_t most_events)
{
    const struct trace *trace = profile->trace;
    int64_t ranks = profile->facts.ranks, events = 0, busiest = 0,
            wanted = MAX(MIN(MOST_RANKS, MOST_NODES / (trace->rows[TABLE_NODES] / ranks + 1)),
                         FEWEST_RANKS);
    if (ranks > wanted && !choose_ranks(sample, profile, MIN(wanted, MOST_RANKS / 2)))
        return false;
    for (int64_t rank = 0; rank < ranks; rank++) {
        int64_t own = trace_rank_rows(trace, TABLE_TIMELINE, rank);
        if (!replay_sample_weight(sample, rank))
            continue;
        events += own;
        busiest = own > trace_rank_rows(trace, TABLE_TIMELINE, busiest) ? rank : busiest;
    }
    int64_t most_replayed =
        most_events / (1 + (sample->weights ? sample->ranks : ranks) / RANKS_IN_CACHE);
    if (events <= most_replayed)
        return true;
    sample->share = (double)most_replayed / 2 / (double)events;
    return choose_rounds(sample, profile, busiest,
                         fmin(READ_PER_REPLAYED * (double)most_events / (double)events, 1));
}

void replay_sample_free(struct replay_sample *sample)
{
    free(sample->weights);
    free(sample->stretches.items);
}
