#include "analysis/waits.h"

#include <math.h>
#include <stdlib.h>

enum { QUICK_NODES = 2000000, QUICK_RANKS = 512, RANKS_IN_CACHE = 128 };
/* Pickling an array copies it about twice. */
#define PICKLED_BYTES_PER_S 2e9

bool waits_are_quick(const struct trace *trace, int64_t most_events)
{
    return trace->rows[TABLE_TIMELINE] <= most_events / (1 + trace->facts.ranks / RANKS_IN_CACHE) &&
           trace->rows[TABLE_NODES] <= QUICK_NODES && trace->facts.ranks <= QUICK_RANKS;
}

static bool add_site(struct waits *waits, const struct profile *profile, struct map *places,
                     const struct path_calls *path, size_t position)
{
    const struct call_sums *sums = &path->sums;
    uint64_t key = (uint64_t)path->function << 32 | (uint32_t)path->site;
    struct call_site fresh = {&profile->functions[path->function],
                              path->site < 0 ? NULL : &profile->functions[path->site]};
    if (!map_get(places, key) &&
        !(ARRAY_PUSH(waits->sites, fresh) && map_put(places, key, waits->sites.count)))
        return false;
    struct call_site *site = &waits->sites.items[map_get(places, key) - 1];
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        double wait_s = (double)sums->wait_ns[kind] / 1e9;
        if (!sums->wait_ns[kind])
            continue;
        if (!site->wait_s[kind] &&
            !(site->wait_s[kind] = calloc(profile->ranks.count, sizeof(double))))
            return false;
        site->wait_s[kind][position] += wait_s;
        site->total_s[kind] += wait_s;
        site->all_s += wait_s;
        waits->total_s += wait_s;
    }
    site->tiny_messages =
        sums->tiny_messages > site->tiny_messages ? sums->tiny_messages : site->tiny_messages;
    site->tiny_s = fmax(site->tiny_s, (double)sums->tiny_ns / 1e9);
    site->pickled_bytes =
        sums->pickled_bytes > site->pickled_bytes ? sums->pickled_bytes : site->pickled_bytes;
    site->pickling_s =
        fmax(site->pickling_s, fmin((double)sums->pickled_bytes / PICKLED_BYTES_PER_S,
                                    profile->ranks.items[position].useful_s));
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const struct call_site *a = left, *b = right;
    return (a->all_s < b->all_s) - (a->all_s > b->all_s);
}

static int most_blamed_first(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    if (a->wait_s != b->wait_s)
        return a->wait_s < b->wait_s ? 1 : -1;
    int64_t a_id = a->function ? a->function->id : -1, b_id = b->function ? b->function->id : -1;
    return a->rank != b->rank ? a->rank - b->rank : (a_id > b_id) - (a_id < b_id);
}

static int by_rank_and_path(const void *left, const void *right)
{
    const struct path_calls *a = *(const struct path_calls *const *)left,
                            *b = *(const struct path_calls *const *)right;
    return a->rank != b->rank ? a->rank - b->rank : a->sums.path - b->sums.path;
}

/* In one order however they came, so that the sums are the same to the last bit. */
static bool add_sites(struct waits *waits, const struct profile *profile,
                      const struct path_calls **calls, size_t count)
{
    struct map places = {0};
    bool well = true;
    qsort(calls, count, sizeof(void *), by_rank_and_path);
    for (size_t i = 0, position = 0; i < count && position < profile->ranks.count && well;) {
        int64_t rank = profile->ranks.items[position].rank;
        well = calls[i]->rank != rank || add_site(waits, profile, &places, calls[i], position);
        *(calls[i]->rank <= rank ? &i : &position) += 1;
    }
    map_free(&places);
    if (waits->sites.count)
        qsort(waits->sites.items, waits->sites.count, sizeof *waits->sites.items, longest_first);
    return well;
}

static bool receive(struct waits *waits, const struct profile *profile, struct post *post)
{
    ARRAY(const struct path_calls *) calls = {0};
    bool well = true;
    for (const struct letter *letter; well && (letter = post_read(post));) {
        const struct path_cause *sent = (const void *)(letter + 1);
        const struct path_step *step = (const void *)(letter + 1);
        if (letter->kind == RESULT_CALLS) {
            well = ARRAY_PUSH(calls, (const void *)(letter + 1));
        } else if (letter->kind == RESULT_CAUSE) {
            struct cause cause = {sent->function < 0 ? NULL : &profile->functions[sent->function],
                                  sent->rank,
                                  sent->site,
                                  sent->path,
                                  (double)sent->sums.time_ns / 1e9,
                                  (double)sent->sums.blame_ns / 1e9,
                                  (double)sent->sums.critical_ns / 1e9};
            well = ARRAY_PUSH(waits->causes, cause);
        } else if (!waits_step(waits, step->identity)) {
            well = ARRAY_RESERVE(waits->steps, 1) && waits->steps.items &&
                   ARRAY_PUSH(waits->steps, *step) &&
                   map_put(&waits->step_by_identity, step->identity, waits->steps.count);
        }
    }
    well = well && (!calls.count || add_sites(waits, profile, calls.items, calls.count));
    free(calls.items);
    if (waits->causes.count)
        qsort(waits->causes.items, waits->causes.count, sizeof *waits->causes.items,
              most_blamed_first);
    for (size_t i = 0; i < waits->causes.count; i++)
        waits->critical_s += waits->causes.items[i].critical_s;
    return well;
}

static void split_efficiency(struct waits *waits, const struct profile *profile)
{
    const struct replay *replay = &waits->replay;
    bool whole = !replay->has_gaps && !replay->counts.unmatched_messages &&
                 !replay->counts.unmatched_collectives && !profile->region &&
                 (int64_t)profile->ranks.count == profile->facts.ranks && profile->slowest &&
                 replay->ideal_ns;
    waits->ideal_s = whole ? fmin(fmax((double)replay->ideal_ns / 1e9, profile->slowest->useful_s),
                                  profile->facts.runtime_s)
                           : NAN;
    waits->serialisation = whole ? profile->slowest->useful_s / waits->ideal_s : NAN;
    waits->transfer = waits->ideal_s / profile->facts.runtime_s;
}

bool waits_compute(struct waits *waits, const struct profile *profile, const struct team *team,
                   const struct replay_observer *observer)
{
    struct replay *replay = &waits->replay;
    if (!replay_run(replay, profile, team, observer))
        return false;
    struct post post = {team};
    bool well = results_send(replay, &post);
    paths_free(&replay->paths);
    post_deliver(&post);
    well = well && !post.out_of_memory && receive(waits, profile, &post);
    post_free(&post);
    split_efficiency(waits, profile);
    return waits->analysed = team_agree(team, well || trace_out_of_memory(profile->trace),
                                        &profile->trace->failure);
}

const struct path_step *waits_step(const struct waits *waits, uint64_t identity)
{
    uint64_t place = map_get(&waits->step_by_identity, identity);
    return place ? &waits->steps.items[place - 1] : NULL;
}

void waits_free(struct waits *waits)
{
    for (size_t i = 0; i < waits->sites.count; i++)
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            free(waits->sites.items[i].wait_s[kind]);
    free(waits->sites.items);
    free(waits->causes.items);
    free(waits->steps.items);
    map_free(&waits->step_by_identity);
    replay_free(&waits->replay);
}
