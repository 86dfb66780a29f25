#include "analysis/waits/waits.h"

#include "analysis/replay/mailbox.h"
#include "analysis/replay/thread_group.h"

#include <math.h>
#include <sched.h>
#include <sys/param.h>

/* Threads meet once for each round of waiting, which pays only if each has much to do in it. */
enum { FEWEST_RANKS_A_THREAD = 64, FEWEST_EVENTS_A_THREAD = 100000 };

/* Each process sends its ranks' results to process 0. This is one path of a communication call. */
struct path_calls {
    int32_t rank;
    int32_t path;
    int32_t function;
    int32_t site;
    struct call_sums sums;
};

struct path_delay {
    int32_t rank;
    int32_t function;
    int32_t site;
    int32_t cause;
    int64_t ns;
    int64_t sampled_ns; /* before the totals corrected it */
};

/*
 * This sums all paths of one function on one rank. Function -1 is the code outside MPI, where no
 * function was recorded.
 */
struct path_cause {
    int32_t rank;
    int32_t function;
    int32_t site;
    uint64_t path; /* the identity of the path that has most of the blame */
    struct activity sums;
};

/*
 * A long wait that happens to end in a short stretch stands for too much, as the totals show. A
 * path without calls holds pieces of waits for a device, and its total is an estimate too.
 */
static double credible_share(const struct replay *replay, const struct path *path)
{
    double exact_ns = path->call_ns * (double)path->calls;
    if (!replay->sample.is_thinned || path->class != PATH_BLOCKING || !path->calls ||
        !(path->replayed_ns > exact_ns))
        return 1;
    return exact_ns / path->replayed_ns;
}

/* A path's calls are counted exactly, so the sample need only tell which share of them is small. */
static void correct_counts(struct call_sums *sums, const struct path *path)
{
    if (!(path->replayed_calls > 0))
        return;
    double factor = (double)path->calls / path->replayed_calls;
    sums->tiny_messages = round(factor * sums->tiny_messages);
    sums->tiny_ns *= factor;
    sums->tiny_busy_ns *= factor;
    sums->small_collectives = round(factor * sums->small_collectives);
    sums->small_ns *= factor;
}

static void send_calls(const struct replay *replay, struct mailbox *mailbox)
{
    for (size_t i = 0; i < replay->sums.capacity; i++) {
        struct map_entry entry = replay->sums.entries[i];
        if (!entry.value)
            continue;
        const struct path *path = &replay->paths.list.items[entry.key];
        struct path_calls calls = {.rank = path->rank,
                                   .path = (int32_t)entry.key,
                                   .function = path->function,
                                   .site = path->site,
                                   .sums = *(const struct call_sums *)(uintptr_t)entry.value};
        if (replay->sample.is_thinned)
            correct_counts(&calls.sums, path);
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            calls.sums.wait_ns[kind] *= credible_share(replay, path);
        MAILBOX_SEND(mailbox, 0, PACKET_CALLS, calls);
    }
}

static void send_delays(const struct replay *replay, struct mailbox *mailbox)
{
    for (size_t i = 0; i < replay->delays.capacity; i++) {
        struct map_entry entry = replay->delays.entries[i];
        if (!entry.value)
            continue;
        const struct path *path = &replay->paths.list.items[entry.key >> 32];
        struct path_delay delay = {.rank = path->rank,
                                   .function = path->function,
                                   .site = path->site,
                                   .cause = (int32_t)(uint32_t)entry.key - 1,
                                   .ns = (int64_t)entry.value};
        delay.sampled_ns = delay.ns;
        if (replay->sample.is_thinned)
            delay.ns = (int64_t)(credible_share(replay, path) * (double)delay.ns);
        MAILBOX_SEND(mailbox, 0, PACKET_DELAY, delay);
    }
}

static bool send_steps(const struct path *all, int32_t path, struct map *sent,
                       struct mailbox *mailbox)
{
    for (; path >= 0 && !map_get(sent, all[path].identity); path = all[path].parent) {
        struct path_step step = {all[path].identity,
                                 all[path].parent < 0 ? 0 : all[all[path].parent].identity,
                                 all[path].function};
        MAILBOX_SEND(mailbox, 0, PACKET_STEP, step);
        if (!map_put(sent, step.identity, true))
            return false;
    }
    return true;
}

/* Adds each activity's figures to the most blamed one of the same function and rank. */
static bool merge_activities(struct paths *paths)
{
    struct map most_blamed = {0}; /* maps a rank and function to an activity's index + 1 */
    bool well = true;
    for (int adding = 0; adding < 2; adding++) {
        for (size_t i = 0; i < 2 * paths->list.count && well; i++) {
            const struct path *path = &paths->list.items[i / 2];
            struct activity *activity = &paths->activities[i];
            if (!activity->time_ns || !(path->in_scope || activity->blame_ns)) {
                activity->time_ns = 0;
                continue;
            }
            uint32_t function = (uint32_t)path->function;
            if (i & 1)
                function = UINT32_MAX;
            uint64_t key = (uint64_t)path->rank << 32 | function;
            uint64_t place = map_get(&most_blamed, key);
            struct activity *merged = NULL;
            if (place)
                merged = &paths->activities[place - 1];
            if (!adding && (!merged || activity->blame_ns > merged->blame_ns)) {
                well = map_put(&most_blamed, key, i + 1);
            } else if (adding && merged && merged != activity) {
                *merged = (struct activity){merged->time_ns + activity->time_ns,
                                            merged->critical_ns + activity->critical_ns,
                                            merged->blame_ns + activity->blame_ns};
                activity->time_ns = 0;
            }
        }
    }
    map_free(&most_blamed);
    return well;
}

static bool send_causes(struct paths *paths, struct mailbox *mailbox)
{
    struct map sent = {0};
    bool well = merge_activities(paths);
    for (size_t i = 0; i < 2 * paths->list.count && well; i++) {
        const struct path *path = &paths->list.items[i / 2];
        const struct activity *activity = &paths->activities[i];
        if (!activity->time_ns)
            continue;
        struct path_cause cause = {.rank = path->rank,
                                   .function = i & 1 ? -1 : path->function,
                                   .site = path->site,
                                   .path = path->identity,
                                   .sums = *activity};
        MAILBOX_SEND(mailbox, 0, PACKET_CAUSE, cause);
        well = send_steps(paths->list.items, (int32_t)(i / 2), &sent, mailbox);
    }
    map_free(&sent);
    return well;
}

static uint64_t site_key(int64_t function, int64_t site)
{
    return (uint64_t)function << 32 | (uint32_t)site;
}

static bool add_site(struct waits *waits, const struct profile *profile, struct map *places,
                     const struct path_calls *path, size_t position)
{
    const struct call_sums *sums = &path->sums;
    double scale = fmax(waits->replay.sample.count_scale, 1);
    double seconds = replay_sample_time_scale(&waits->replay.sample) / 1e9;
    double weight = replay_sample_weight(&waits->replay.sample, path->rank);
    uint64_t key = site_key(path->function, path->site);
    struct call_site fresh = {.function = &profile->functions[path->function],
                              .site = path->site < 0 ? NULL : &profile->functions[path->site]};
    if (!map_get(places, key) &&
        !(ARRAY_PUSH(waits->sites, fresh) && map_put(places, key, waits->sites.count)))
        return false;
    struct call_site *site = &waits->sites.items[map_get(places, key) - 1];
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        double wait_s = sums->wait_ns[kind] * seconds;
        if (!sums->wait_ns[kind])
            continue;
        if (!site->wait_s[kind])
            site->wait_s[kind] = calloc(profile->ranks.count, sizeof(double));
        if (!site->wait_s[kind])
            return false;
        site->wait_s[kind][position] += wait_s;
        site->total_s[kind] += weight * wait_s;
        site->all_s += weight * wait_s;
        waits->total_s += weight * wait_s;
    }
    site->between_polls_s += weight * sums->between_polls_ns * seconds;
    if (sums->outside_calls_ns) {
        if (!waits->between_polls)
            waits->between_polls = calloc(profile->ranks.count, sizeof(struct poll_waits));
        if (!waits->between_polls)
            return false;
        waits->between_polls[position].all_s += sums->outside_calls_ns * seconds;
        waits->between_polls[position].asleep_s += sums->between_polls_ns * seconds;
    }
    site->small_collectives =
        MAX(site->small_collectives, (int64_t)(scale * sums->small_collectives));
    site->small_s = fmax(site->small_s, sums->small_ns * seconds);
    site->tiny_messages = MAX(site->tiny_messages, (int64_t)(scale * sums->tiny_messages));
    site->tiny_s = fmax(site->tiny_s, sums->tiny_ns * seconds);
    site->tiny_busy_s = fmax(site->tiny_busy_s, sums->tiny_busy_ns * seconds);
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const struct call_site *a = left;
    const struct call_site *b = right;
    return ORDER(b->all_s, a->all_s);
}

static int most_blamed_first(const void *left, const void *right)
{
    const struct cause *a = left;
    const struct cause *b = right;
    int64_t a_id = a->function ? a->function->id : -1;
    int64_t b_id = b->function ? b->function->id : -1;
    return ORDER(b->wait_s, a->wait_s) ?: ORDER(a->rank, b->rank) ?: ORDER(a_id, b_id);
}

static int by_rank_and_path(const void *left, const void *right)
{
    const struct path_calls *a = *(const struct path_calls *const *)left;
    const struct path_calls *b = *(const struct path_calls *const *)right;
    if (a->rank != b->rank)
        return a->rank - b->rank;
    return a->path - b->path;
}

/* Adds the calls in a fixed order, so that the sums are the same to the last bit. */
static bool add_sites(struct waits *waits, const struct profile *profile,
                      const struct path_calls **calls, size_t count)
{
    struct map places = {0};
    bool well = true;
    qsort(calls, count, sizeof(void *), by_rank_and_path);
    for (size_t i = 0, position = 0; i < count && position < profile->ranks.count && well;) {
        int64_t rank = profile->ranks.items[position].rank;
        well = calls[i]->rank != rank || add_site(waits, profile, &places, calls[i], position);
        if (calls[i]->rank <= rank)
            i++;
        else
            position++;
    }
    map_free(&places);
    SORT(waits->sites, longest_first);
    return well;
}

/* Keeps the delays of the chosen ranks, once the sites are in their final order. */
static bool add_delays(struct waits *waits, const struct profile *profile,
                       const struct path_delay *const *delays, size_t count)
{
    struct map places = {0};
    struct map chosen = {0};
    bool well = true;
    FOR_EACH (site, waits->sites) {
        int64_t line = -1;
        if (site->site)
            line = site->site->id;
        well = well && map_put(&places, site_key(site->function->id, line),
                               (uint64_t)(site - waits->sites.items) + 1);
    }
    FOR_EACH (rank, profile->ranks)
        well = well && map_put(&chosen, (uint64_t)rank->rank, true);
    for (size_t i = 0; i < count && well; i++) {
        const struct path_delay *sent = delays[i];
        struct delay delay = {
            .cause = sent->cause < 0 ? NULL : &profile->functions[sent->cause],
            .rank = sent->rank,
            .site = (int32_t)map_get(&places, site_key(sent->function, sent->site)) - 1,
            .ns = (int64_t)((double)sent->ns * replay_sample_time_scale(&waits->replay.sample))};
        if (delay.site >= 0 && map_get(&chosen, (uint64_t)sent->rank))
            well = ARRAY_PUSH(waits->delays, delay);
    }
    map_free(&places);
    map_free(&chosen);
    return well;
}

/* Each cause loses the share that the waits for its function have lost to the totals. */
static bool correct_causes(struct waits *waits, const struct profile *profile,
                           const struct path_delay *const *delays, size_t count)
{
    struct delay_sums {
        double credible_ns;
        double sampled_ns;
    } *sums = calloc(profile->function_rows.count + 1, sizeof *sums);
    if (!sums)
        return false;
    for (size_t i = 0; i < count; i++) {
        sums[delays[i]->cause + 1].credible_ns += (double)delays[i]->ns;
        sums[delays[i]->cause + 1].sampled_ns += (double)delays[i]->sampled_ns;
        waits->replay.sample.overrated_s += (double)(delays[i]->sampled_ns - delays[i]->ns) / 1e9;
    }
    FOR_EACH (cause, waits->causes) {
        const struct delay_sums *own = &sums[cause->function ? cause->function->id + 1 : 0];
        if (own->sampled_ns > 0)
            cause->wait_s *= own->credible_ns / own->sampled_ns;
    }
    free(sums);
    return true;
}

static bool receive(struct waits *waits, const struct profile *profile, struct mailbox *mailbox)
{
    const struct replay_sample *sample = &waits->replay.sample;
    double scale = replay_sample_time_scale(sample);
    double waiters = 1;
    if (sample->weights)
        waiters = (double)profile->facts.ranks / (double)sample->ranks;
    ARRAY(const struct path_calls *) calls = {0};
    ARRAY(const struct path_delay *) delays = {0};
    bool well = true;
    while (well) {
        const struct packet *packet = mailbox_read(mailbox);
        if (!packet)
            break;
        const struct path_cause *sent = packet_contents(packet);
        const struct path_step *step = packet_contents(packet);
        if (packet->kind == PACKET_CALLS) {
            well = ARRAY_PUSH(calls, packet_contents(packet));
        } else if (packet->kind == PACKET_DELAY) {
            well = ARRAY_PUSH(delays, packet_contents(packet));
        } else if (packet->kind == PACKET_CAUSE) {
            struct cause cause = {
                .function = sent->function < 0 ? NULL : &profile->functions[sent->function],
                .rank = sent->rank,
                .site = sent->site,
                .path = sent->path,
                .time_s = scale * (double)sent->sums.time_ns / 1e9,
                .wait_s = waiters * scale * (double)sent->sums.blame_ns / 1e9,
                .critical_s = scale * (double)sent->sums.critical_ns / 1e9};
            well = ARRAY_PUSH(waits->causes, cause);
        } else {
            struct path_step *kept = map_find_or_make(&waits->steps, step->identity, sizeof *kept);
            well = kept;
            if (kept)
                *kept = *step;
        }
    }
    well = well && (!calls.count || add_sites(waits, profile, calls.items, calls.count));
    well = well && add_delays(waits, profile, delays.items, delays.count);
    well =
        well && (!sample->is_thinned || correct_causes(waits, profile, delays.items, delays.count));
    free(calls.items);
    free(delays.items);
    SORT(waits->causes, most_blamed_first);
    for (size_t i = 0; i < waits->causes.count; i++)
        waits->critical_s += waits->causes.items[i].critical_s;
    return well;
}

void waits_split_efficiency(struct waits *waits, const struct profile *profile)
{
    const struct replay *replay = &waits->replay;
    bool whole = !replay->has_gaps && !replay->counts.unmatched_messages &&
                 !replay->counts.unmatched_collectives && !profile->region &&
                 (int64_t)profile->ranks.count == profile->facts.ranks && profile->slowest &&
                 replay->ideal_ns;
    if (whole)
        waits->ideal_s = fmin(fmax((double)replay->ideal_ns / 1e9, profile->slowest->useful_s),
                              profile->facts.runtime_s);
    else
        waits->ideal_s = NAN;
    waits->prompt_s = whole ? fmin((double)replay->ideal_ns / 1e9, waits->ideal_s) : NAN;
    waits->serialisation = whole ? profile->slowest->useful_s / waits->ideal_s : NAN;
    waits->transfer = waits->ideal_s / profile->facts.runtime_s;
}

static bool replay_and_gather(struct waits *waits, const struct profile *profile,
                              const struct process_group *group,
                              const struct replay_observer *observer)
{
    struct replay *replay = &waits->replay;
    if (!replay_run(replay, profile, group, observer))
        return false;
    struct mailbox mailbox = {.group = group};
    send_calls(replay, &mailbox);
    send_delays(replay, &mailbox);
    bool well = send_causes(&replay->paths, &mailbox);
    paths_free(&replay->paths);
    mailbox_deliver(&mailbox);
    well = well && !mailbox.out_of_memory && receive(waits, profile, &mailbox);
    mailbox_free(&mailbox);
    waits_split_efficiency(waits, profile);
    return waits->analysed = process_group_agree(group, well || trace_out_of_memory(profile->trace),
                                                 &profile->trace->failure);
}

struct shared_replay {
    struct waits *waits;
    const struct profile *profile;
    const struct replay_observer *observer;
    struct trace trace; /* copies that thread 0 leaves alone */
    struct replay_sample sample;
    const struct changes *changes;
};

static void replay_on_thread(const struct process_group *group, void *context)
{
    const struct shared_replay *shared = context;
    if (group->rank == 0) {
        replay_and_gather(shared->waits, shared->profile, group, shared->observer);
        return;
    }
    struct trace trace = trace_for_thread(&shared->trace);
    struct profile profile = *shared->profile;
    struct waits waits = {.replay = {.sample = shared->sample, .changes = shared->changes}};
    profile.trace = &trace;
    replay_and_gather(&waits, &profile, group, &(struct replay_observer){0});
    waits.replay.sample = (struct replay_sample){0};
    waits_free(&waits);
}

/* A profile's region and an observer's lists serve one thread. */
static int count_threads(const struct profile *profile, const struct replay_sample *sample,
                         const struct replay_observer *observer)
{
    cpu_set_t cpus;
    if (profile->region || observer->context || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    int64_t ranks = sample->ranks;
    if (!ranks)
        ranks = profile->facts.ranks;
    int64_t useful = MIN(ranks / FEWEST_RANKS_A_THREAD,
                         profile->trace->rows[TABLE_TIMELINE] / FEWEST_EVENTS_A_THREAD);
    return (int)MAX(MIN(useful, CPU_COUNT(&cpus)), 1);
}

bool waits_compute(struct waits *waits, const struct profile *profile,
                   const struct process_group *group, const struct replay_observer *observer,
                   int64_t most_events)
{
    struct replay_sample *sample = &waits->replay.sample;
    bool is_chosen = replay_sample_choose(sample, profile, group->size > 1 ? 0 : most_events);
    if (!process_group_agree(group, is_chosen, &profile->trace->failure))
        return false;
    if (group->size > 1)
        return replay_and_gather(waits, profile, group, observer);
    thread_group_run(count_threads(profile, sample, observer), replay_on_thread,
                     &(struct shared_replay){.waits = waits,
                                             .profile = profile,
                                             .observer = observer,
                                             .trace = *profile->trace,
                                             .sample = *sample,
                                             .changes = waits->replay.changes});
    return waits->analysed;
}

double waits_in_call_s(const struct waits *waits, const struct function_profile *call)
{
    double wait_s = 0;
    FOR_EACH (site, waits->sites) {
        if (site->function == call)
            wait_s += site->all_s;
    }
    return wait_s;
}

const struct path_step *waits_step(const struct waits *waits, uint64_t identity)
{
    return (const struct path_step *)(uintptr_t)map_get(&waits->steps, identity);
}

void waits_free(struct waits *waits)
{
    for (size_t i = 0; i < waits->sites.count; i++)
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            free(waits->sites.items[i].wait_s[kind]);
    free(waits->sites.items);
    free(waits->causes.items);
    free(waits->delays.items);
    free(waits->between_polls);
    map_free_with_blocks(&waits->steps);
    replay_sample_free(&waits->replay.sample);
    replay_free(&waits->replay);
}

int64_t call_site_most_waiting_rank(const struct call_site *site, const struct profile *profile)
{
    size_t most = 0;
    double most_s = 0;
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        for (size_t r = 0; r < profile->ranks.count && site->wait_s[kind]; r++) {
            if (site->wait_s[kind][r] > most_s) {
                most = r;
                most_s = site->wait_s[kind][r];
            }
        }
    }
    return profile->ranks.items[most].rank;
}
