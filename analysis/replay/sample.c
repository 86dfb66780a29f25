#include "analysis/replay/sample.h"

#include "analysis/replay/kept_stretches.h"
#include "analysis/timeline/holes.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_NODES = 2000000, MOST_RANKS = 1024, FEWEST_RANKS = 16, RANKS_IN_CACHE = 256 };
/* Skipping an event costs a small part of what replaying it does. */
enum { READ_PER_REPLAYED = 12 };

typedef ARRAY(const struct rank_profile *) suspect_list;

/* The ranks that a suspect sends to are the first to wait for it. */
static bool add_with_peers(suspect_list *suspects, struct trace *trace, const rank_profiles *ranks,
                           int64_t rank)
{
    enum { MOST_PEERS = 26 };
    struct rows rows = {0};
    bool well =
        trace_read_rank(trace, TABLE_MESSAGES, rank, &rows) &&
        trace_check_range(trace, TABLE_MESSAGES, &rows, MESSAGES_to, 0, trace->facts.ranks) &&
        ARRAY_PUSH(*suspects, &ranks->items[rank]);
    for (size_t i = 0; i < rows.count && i < MOST_PEERS && well; i++)
        well = ARRAY_PUSH(*suspects, &ranks->items[rows.numbers[MESSAGES_to][i]]);
    rows_free(&rows);
    return well;
}

static bool find_suspects(suspect_list *suspects, const struct profile *profile,
                          const rank_profiles *ranks)
{
    const struct rank_profile *usual[PROFILE_MOST_SUSPECTS];
    size_t count = profile_list_suspects(profile, usual);
    bool well = ARRAY_PUSH(*suspects, ranks->items);
    for (size_t i = 0; i < count && well; i++)
        well = add_with_peers(suspects, profile->trace, ranks, usual[i]->rank);
    return well;
}

/* A replay covers the whole job, even if the profile is limited to some of its ranks. */
static bool list_all_ranks(rank_profiles *ranks, const struct profile *profile)
{
    struct rows rows = profile->rank_rows;
    bool well = ARRAY_RESERVE(*ranks, rows.count);
    for (size_t r = 0; r < rows.count && well; r++)
        well = rank_profile_read(&ranks->items[ranks->count++], profile->trace, &rows, (int64_t)r,
                                 NULL);
    return well;
}

static bool choose_ranks(struct replay_sample *sample, const struct profile *profile,
                         int64_t wanted)
{
    rank_profiles all = {0};
    suspect_list suspects = {0};
    rank_sample chosen = {0};
    bool has_all = (int64_t)profile->ranks.count == profile->facts.ranks;
    const rank_profiles *ranks = has_all ? &profile->ranks : &all;
    sample->weights = calloc((size_t)profile->facts.ranks, sizeof *sample->weights);
    bool well = sample->weights && (has_all || list_all_ranks(&all, profile)) &&
                find_suspects(&suspects, profile, ranks) &&
                rank_sample_choose(&chosen, ranks,
                                   (struct rank_request){.most_ranks = (size_t)wanted,
                                                         .suspects = suspects.items,
                                                         .suspect_count = suspects.count});
    for (size_t i = 0; i < chosen.count && well; i++)
        sample->weights[chosen.items[i].rank->rank] = (float)chosen.items[i].weight;
    sample->ranks = (int64_t)chosen.count;
    free(chosen.items);
    free(suspects.items);
    free(all.items);
    return well || trace_out_of_memory(profile->trace);
}

/*
 * Returns the busiest of the rank's threads that are replayed. The result has no events if there is
 * no such thread.
 */
static struct thread busiest_thread(struct trace *trace, int64_t rank)
{
    thread_list threads = {0};
    struct thread busiest = {0};
    events_list_threads(trace, rank, &threads);
    FOR_EACH (thread, threads) {
        if (replay_covers(thread) && thread->events > busiest.events)
            busiest = *thread;
    }
    free(threads.items);
    return busiest;
}

/* Ends the replay where the busiest thread has had its share of the events. */
static bool choose_end(struct replay_sample *sample, const struct profile *profile,
                       const struct thread *busiest, int64_t events)
{
    int64_t *const *column = profile->rank_rows.numbers;
    int64_t rank = busiest->rank;
    double start_ns = (double)column[RANKS_span_start_ns][rank];
    double until_ns =
        (double)events_end_ns(profile->trace, rank, busiest->first_event + events - 1);
    sample->until_ns = (int64_t)fmin(fmax(until_ns, 1), 1e18);
    sample->count_scale = (double)busiest->events / (double)events;
    /* A burst of calls at the start says nothing of a long, quiet rest. */
    double span_ns = (double)column[RANKS_span_end_ns][rank] - start_ns;
    double length_scale = span_ns / fmax(until_ns - start_ns, 1);
    sample->time_scale = fmax(fmin(length_scale, sample->count_scale), 1);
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
    struct thread busiest = busiest_thread(trace, busiest_rank);
    struct thread most_waiting = busiest_thread(trace, least_useful ? least_useful->rank : 0);
    int64_t events = (int64_t)ceil(read_share * (double)busiest.events);
    if (events)
        stretches_choose(&sample->stretches, trace, &busiest, events, sample->share / read_share,
                         &most_waiting);
    return !trace->failure.text[0] &&
           (events == busiest.events || choose_end(sample, profile, &busiest, events));
}

static bool choose_kept(struct replay_sample *sample, struct trace *trace, double window_share)
{
    struct kept_request request = {.weights = sample->weights, .window_share = window_share};
    bool well = !trace_is_thinned(trace) ||
                kept_stretches_choose(&sample->stretches, &sample->share, trace, request);
    sample->is_thinned = sample->stretches.count > 0;
    return well;
}

bool replay_sample_choose(struct replay_sample *sample, const struct profile *profile,
                          int64_t most_events)
{
    struct trace *trace = profile->trace;
    sample->most_events = most_events;
    if (!most_events)
        return choose_kept(sample, trace, 1);
    int64_t ranks = profile->facts.ranks;
    int64_t events = 0;
    int64_t busiest = 0;
    int64_t wanted =
        MAX(MIN(MOST_RANKS, MOST_NODES / (trace->rows[TABLE_NODES] / ranks + 1)), FEWEST_RANKS);
    if (ranks > wanted && !choose_ranks(sample, profile, MIN(wanted, MOST_RANKS / 2)))
        return false;
    for (int64_t rank = 0; rank < ranks; rank++) {
        int64_t own = trace_rank_rows(trace, TABLE_TIMELINE, rank);
        if (!replay_sample_weight(sample, rank))
            continue;
        events += own;
        if (own > trace_rank_rows(trace, TABLE_TIMELINE, busiest))
            busiest = rank;
    }
    int64_t replayed_ranks = ranks;
    if (sample->weights)
        replayed_ranks = sample->ranks;
    int64_t most_replayed = most_events / (1 + replayed_ranks / RANKS_IN_CACHE);
    if (!choose_kept(sample, trace, fmin((double)most_replayed / (double)MAX(events, 1), 1)))
        return false;
    if (events <= most_replayed || sample->is_thinned)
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
