#include "analysis/phases/phases.h"

#include "analysis/phases/idle_threads.h"
#include "analysis/totals/flops.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_RANKS = 8, MOST_EVENTS = 8000000, MOST_EVENTS_OF_ONE = 16000000 };
#define NOTABLE_SHARE 0.1 /* a share of the loop's time */
#define NEGLIGIBLE_SHARE 0.001

/* A view holds one rank that is looked at. */
struct view {
    const struct rank_profile *rank;
    double weight;
    struct rank_timeline timeline;
    const struct thread *main_thread;
    struct main_loop loop;
    struct loop_time *within; /* by function */
};

struct views {
    size_t count;
    struct view list[MOST_RANKS];
    struct loop_time *all; /* by function, summed over these ranks */
};

static bool has_readable_timeline(const struct rank_profile *rank)
{
    return rank->state != RANK_MISSING && (rank->has_whole_timeline || rank->is_thinned) &&
           rank->timeline_events > 0 && rank->timeline_events <= MOST_EVENTS_OF_ONE &&
           !(rank->paused_s > 0);
}

static bool shows_phases(const struct profile *profile, const struct rank_profile *rank)
{
    return !profile->region && flops_have_real_times(profile) && has_readable_timeline(rank);
}

/* The ranks come from among those with a timeline, if any has one. */
static bool choose_ranks(struct views *views, const struct profile *profile)
{
    int64_t with_phases = 0;
    int64_t events = 0;
    FOR_EACH (rank, profile->ranks) {
        with_phases += shows_phases(profile, rank);
        if (shows_phases(profile, rank))
            events += rank->timeline_events;
    }
    int64_t places = MOST_RANKS;
    if (events)
        places = MOST_EVENTS * with_phases / events;
    rank_sample sample = {0};
    bool well = profile_choose_ranks(&sample, profile, (size_t)MAX(MIN(places, MOST_RANKS), 1),
                                     with_phases ? has_readable_timeline : NULL);
    FOR_EACH (chosen, sample)
        views->list[views->count++] = (struct view){.rank = chosen->rank, .weight = chosen->weight};
    free(sample.items);
    return well;
}

static void close_view(struct view *view)
{
    rank_timeline_close(&view->timeline);
    free(view->loop.starts.items);
    free(view->loop.holes.items);
    free(view->within);
}

static bool open_view(struct view *view, const struct profile *profile)
{
    if (!rank_timeline_open(&view->timeline, profile, view->rank->rank))
        return false;
    view->within = calloc(profile->function_rows.count + 1, sizeof *view->within);
    if (!view->within)
        return trace_out_of_memory(profile->trace);
    FOR_EACH (thread, view->timeline.threads) {
        if (thread->is_main)
            view->main_thread = thread;
    }
    /* Separate programs have no loop in common. */
    if (!view->main_thread || !shows_phases(profile, view->rank) ||
        trace_facts_are_merged(&profile->facts))
        return true;
    return main_loop_find(&view->loop, &view->timeline, view->main_thread);
}

/*
 * Returns a rank whose count of steps most others share, and prefers the longest rank. Returns NULL
 * unless half of the ranks have a loop.
 */
static struct view *typical_view(struct views *views, const struct profile *profile)
{
    struct view *typical = NULL;
    struct view *end = views->list + views->count;
    size_t most_votes = 0;
    size_t with_loop = 0;
    for (struct view *view = views->list; view < end; view++) {
        if (!view->loop.steps)
            continue;
        size_t votes = 0;
        for (const struct view *other = views->list; other < end; other++)
            votes += other->loop.steps == view->loop.steps;
        with_loop++;
        if (votes > most_votes || (votes == most_votes && view->rank == profile->longest)) {
            typical = view;
            most_votes = votes;
        }
    }
    if (2 * with_loop >= views->count)
        return typical;
    return NULL;
}

/* A pause is taken to lie in the longest phase. */
static void divide_runtime(struct rank_phases *divided)
{
    enum phase longest = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        struct interval part = interval_common(divided->intervals[phase], divided->runtime);
        divided->in_runtime_s[phase] = ((double)part.to_ns - (double)part.from_ns) / 1e9;
        if (divided->in_runtime_s[phase] > divided->in_runtime_s[longest])
            longest = phase;
    }
    divided->in_runtime_s[longest] =
        fmax(divided->in_runtime_s[longest] - divided->rank->paused_s, 0);
}

/* The typical rank's loop divides a rank that has none of its own, and also the longest rank. */
static struct rank_phases divide_life(const struct phases *phases, const struct view *view)
{
    const struct profile *profile = view->timeline.profile;
    int64_t *const *facts = profile->rank_rows.numbers;
    int64_t rank = view->rank->rank;
    struct interval span = {facts[RANKS_span_start_ns][rank], facts[RANKS_span_end_ns][rank]};
    struct interval life = {facts[RANKS_start_ns][rank], facts[RANKS_end_ns][rank]};
    life = interval_common(INTERVAL_ALL, profile->region ? span : life);
    struct rank_phases divided = {.rank = view->rank,
                                  .weight = view->weight,
                                  .has_loop = phases->steps > 0,
                                  .runtime = profile->region ? INTERVAL_ALL : span};
    if (divided.has_loop) {
        bool uses_own_loop = view->loop.steps && view->rank != profile->longest;
        struct interval found;
        if (uses_own_loop)
            found = view->loop.interval;
        else
            found = phases->loop;
        struct interval loop = interval_common(life, found);
        divided.intervals[PHASE_START_UP] = (struct interval){life.from_ns, loop.from_ns};
        divided.intervals[PHASE_LOOP] = loop;
        divided.intervals[PHASE_SHUTDOWN] = (struct interval){loop.to_ns, life.to_ns};
    } else {
        divided.intervals[PHASE_WHOLE_RUN] = life;
    }
    divide_runtime(&divided);
    return divided;
}

static bool begin_division(struct rank_phases *divided, const struct phases *phases,
                           const struct view *view)
{
    const struct profile *profile = view->timeline.profile;
    *divided = divide_life(phases, view);
    if (!divided->has_loop || !phases->functions_of_loop || !view->main_thread ||
        !shows_phases(profile, view->rank))
        return true;
    divided->nodes = calloc(view->timeline.nodes.count + 1, sizeof *divided->nodes);
    return divided->nodes || trace_out_of_memory(profile->trace);
}

/* An import that ends after the interval runs the program itself, and does not count. */
static double imports_within_s(struct view *view, struct interval interval)
{
    double time_s = 0;
    if (!(view->rank->import_s > 0))
        return 0;
    events_seek(&view->timeline.events, view->main_thread);
    for (struct event event;
         events_next(&view->timeline.events, &event) && event.end_ns <= interval.to_ns;) {
        if (!rank_timeline_function(&view->timeline, event.node)->is_import ||
            (view->timeline.nodes.numbers[NODES_flags][event.node] & NODE_RECURSIVE))
            continue;
        struct interval part =
            interval_common(interval, (struct interval){event.start_ns, event.end_ns});
        time_s += (double)(part.to_ns - part.from_ns) / 1e9;
    }
    return fmin(time_s, view->rank->import_s);
}

static void time_phases(struct phases *phases, struct view *typical)
{
    const struct profile *profile = typical->timeline.profile;
    phases->loop = typical->loop.interval;
    phases->steps = typical->loop.steps;
    struct view longest = {.rank = profile->longest ?: typical->rank, .timeline.profile = profile};
    struct rank_phases divided = divide_life(phases, &longest);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        phases->whole_s[phase] = rank_phases_length_s(&divided, phase);
    phases->start_up_s = divided.in_runtime_s[PHASE_START_UP];
    phases->loop_s = divided.in_runtime_s[PHASE_LOOP];
    phases->shutdown_s = divided.in_runtime_s[PHASE_SHUTDOWN];
    phases->import_s = imports_within_s(
        typical, interval_common(divided.intervals[PHASE_START_UP], divided.runtime));
}

static bool find_growth(struct phases *phases, struct views *views)
{
    size_t growing = 0;
    for (struct view *view = views->list; view < views->list + views->count; view++) {
        struct growth growth;
        if (!growth_find(&growth, phases->grows, &view->timeline, view->main_thread, &view->loop))
            return false;
        growing += growth.function != NULL;
        if (growth.function && growth.saving_s > phases->growth.saving_s) {
            phases->growth = growth;
            phases->growing_rank = view->rank->rank;
        }
    }
    if (growing > 1 || views->count < 2)
        phases->growing_rank = TRACE_UNKNOWN;
    return true;
}

static double share_of(double part, double whole)
{
    return whole > 0 ? fmin(part / whole, 1) : 1;
}

/*
 * The figures are measured if every rank was looked at. Otherwise the whole run's figures are
 * scaled.
 */
static struct function_profile limit_function(const struct function_profile *whole,
                                              const struct views *views, bool measured)
{
    struct function_profile function = *whole;
    struct loop_time sum = {0};
    struct loop_time all = views->all[whole->id];
    double min_s = INFINITY;
    double max_s = 0;
    double exclusive_max_s = 0;
    double ranks = (double)views->count;
    for (const struct view *view = views->list; view < views->list + views->count; view++) {
        const struct loop_time *time = &view->within[whole->id];
        sum.calls += time->calls;
        sum.time_s += time->time_s;
        sum.exclusive_s += time->exclusive_s;
        min_s = fmin(min_s, time->time_s);
        max_s = fmax(max_s, time->time_s);
        exclusive_max_s = fmax(exclusive_max_s, time->exclusive_s);
    }
    double share = share_of(sum.time_s, all.time_s);
    double exclusive_share = share_of(sum.exclusive_s, all.exclusive_s);
    if (!whole->estimated)
        function.calls = llround((double)whole->calls * share_of(sum.calls, all.calls));
    if (whole->flops > 0 && share < 0.99)
        function.flops = TRACE_UNKNOWN;
    if (measured) {
        function.min_s = min_s;
        function.max_s = max_s;
    } else {
        function.min_s = whole->min_s * share;
        function.max_s = whole->max_s * share;
    }
    function.mean_s = whole->mean_s * share;
    function.exclusive_sum_s *= exclusive_share;
    if (measured)
        function.exclusive_max_s = exclusive_max_s;
    else
        function.exclusive_max_s = whole->exclusive_max_s * exclusive_share;
    if (measured)
        function_rate_imbalance(&function, ranks);
    return function;
}

static int by_exclusive_time(const void *left, const void *right)
{
    const struct function_profile *a = left;
    const struct function_profile *b = right;
    return ORDER(b->exclusive_max_s, a->exclusive_max_s) ?: ORDER(a->id, b->id);
}

static bool list_functions(struct phases *phases, const struct views *views,
                           const struct profile *profile)
{
    bool measured = phases->functions_of_loop && (int64_t)views->count == profile->ranks_present;
    phases->functions_estimated = phases->functions_of_loop && !measured;
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *whole = profile->ranked.items[i];
        if (function_communicates(whole) || function_loads_modules(whole) ||
            whole->kind == FUNCTION_TRANSFER || whole->kind == FUNCTION_GIL ||
            (profile->uses_gpu &&
             ((whole->traits & TRAIT_ON_DEVICE) || function_is_awaited_work(whole))))
            continue;
        struct function_profile function = limit_function(whole, views, measured);
        double outside_s = whole->exclusive_max_s * (1 - phases->idle_shares[whole->id]) -
                           function.exclusive_max_s;
        if (phases->functions_of_loop && whole->useful_sum_s > whole->exclusive_sum_s / 2 &&
            outside_s > fmax(phases->outside_s, NOTABLE_SHARE * phases->loop_s)) {
            phases->outside = whole;
            phases->outside_s = outside_s;
        }
        bool left_out;
        if (phases->functions_of_loop)
            left_out = function.max_s < NEGLIGIBLE_SHARE * phases->loop_s &&
                       function.calls < phases->steps;
        else
            left_out = function.max_s == 0 && whole->max_s > 0;
        if (!left_out && !ARRAY_PUSH(phases->functions, function))
            return trace_out_of_memory(profile->trace);
    }
    SORT(phases->functions, by_exclusive_time);
    return true;
}

bool phases_divide_rank(struct rank_phases *divided, const struct phases *phases,
                        const struct profile *profile, struct sampled_rank rank,
                        bool reads_timeline)
{
    struct view view = {.rank = rank.rank, .weight = rank.weight, .timeline.profile = profile};
    *divided = (struct rank_phases){0};
    if (!reads_timeline || !phases->steps)
        return begin_division(divided, phases, &view);
    bool well = open_view(&view, profile) && begin_division(divided, phases, &view) &&
                (!divided->nodes ||
                 loop_times_divide(divided->nodes, &view.timeline, divided->intervals[PHASE_LOOP]));
    close_view(&view);
    return well;
}

/* Returns NULL on failure. A region numbers its nodes anew, so its samples are of no use here. */
static double *find_idle_shares(const struct view *view)
{
    const struct profile *profile = view->timeline.profile;
    struct line_samples samples = {.rank = view->rank->rank};
    double *shares = NULL;
    bool well = true;
    if (view->timeline.threads.count > 1 && !profile->region) {
        struct own_code own = own_code_find(profile);
        well = line_samples_read(&samples, profile, &own, samples.rank, true);
    }
    if (well)
        shares = idle_threads_shares(&view->timeline, &samples);
    if (well && !shares)
        trace_out_of_memory(profile->trace);
    line_samples_free(&samples);
    return shares;
}

static bool add_view(struct phases *phases, struct views *views, struct view *view)
{
    if (!ARRAY_PUSH(phases->ranks, (struct rank_phases){0}))
        return trace_out_of_memory(view->timeline.profile->trace);
    struct rank_phases *divided = &phases->ranks.items[phases->ranks.count - 1];
    double *idle_shares = find_idle_shares(view);
    bool well = idle_shares && begin_division(divided, phases, view);
    if (well) {
        struct loop_sums sums = {
            .within = view->within, .all = views->all, .nodes = divided->nodes};
        const struct interval *loop = NULL;
        if (divided->nodes)
            loop = &divided->intervals[PHASE_LOOP];
        well = loop_times_add(sums, &view->timeline, loop, idle_shares);
    }
    free(idle_shares);
    return well;
}

static bool look_at(struct phases *phases, struct views *views, const struct profile *profile)
{
    for (size_t i = 0; i < views->count; i++)
        if (!open_view(&views->list[i], profile))
            return false;
    struct view *typical = typical_view(views, profile);
    if (typical) {
        time_phases(phases, typical);
        if (!step_times_find(&phases->step_times, &typical->loop, &typical->timeline,
                             typical->rank->rank))
            return false;
        /* Samples are not events, so the timeline does not tell their share of the loop. */
        phases->functions_of_loop = !(profile->facts.mode & MODE_SAMPLE);
    }
    for (size_t i = 0; i < views->count; i++)
        if (!add_view(phases, views, &views->list[i]))
            return false;
    for (size_t id = 0; id < profile->function_rows.count; id++)
        if (views->all[id].idle_s > 0)
            phases->idle_shares[id] = share_of(views->all[id].idle_s, views->all[id].exclusive_s);
    return (!typical || find_growth(phases, views)) && list_functions(phases, views, profile);
}

bool phases_find(struct phases *phases, const struct profile *profile)
{
    size_t functions = profile->function_rows.count + 1;
    struct views views = {.all = calloc(functions, sizeof *views.all)};
    *phases = (struct phases){.grows = calloc(functions, sizeof *phases->grows),
                              .idle_shares = calloc(functions, sizeof *phases->idle_shares)};
    bool well;
    if (views.all && phases->grows && phases->idle_shares)
        well = choose_ranks(&views, profile) && look_at(phases, &views, profile);
    else
        well = trace_out_of_memory(profile->trace);
    for (size_t i = 0; i < views.count; i++)
        close_view(&views.list[i]);
    free(views.all);
    return well;
}

void phases_free(struct phases *phases)
{
    free(phases->functions.items);
    free(phases->grows);
    free(phases->step_times.items);
    free(phases->idle_shares);
    FOR_EACH (rank, phases->ranks)
        free(rank->nodes);
    free(phases->ranks.items);
}

const char *phase_name(enum phase phase)
{
    static const char *const names[PHASE_COUNT] = {
        [PHASE_START_UP] = "start-up", [PHASE_LOOP] = "main loop", [PHASE_SHUTDOWN] = "shutdown"};
    return names[phase];
}
