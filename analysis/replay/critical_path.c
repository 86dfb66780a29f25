#include "analysis/replay/critical_path.h"

#include "analysis/replay/free_list.h"

enum { RECENT_SEGMENTS = 256, SHORTENED_FROM = 4 * RECENT_SEGMENTS };

static _Thread_local struct free_list free_segments;

static void release_segments(struct segment *last)
{
    while (last) {
        last->references--;
        if (last->references)
            return;
        struct segment *before = last->before;
        if (last->sums) {
            map_free(last->sums);
            free(last->sums);
        }
        free_list_give(&free_segments, last);
        last = before;
    }
}

void critical_path_release(struct critical_path path)
{
    struct remote_segments *remote = path.remote;
    release_segments(path.last);
    if (!remote)
        return;
    remote->references--;
    if (remote->references)
        return;
    *remote->link = remote->next;
    if (remote->next)
        remote->next->link = remote->link;
    free(remote);
}

static bool add(struct map *sums, uint64_t activity, uint64_t ns)
{
    return map_put(sums, activity, map_get(sums, activity) + ns);
}

/* Replaces all that comes before `segment` by one segment that holds its sums. */
static void sum_up_before(struct segment *segment)
{
    struct segment *past = calloc(1, sizeof *past);
    if (!past)
        return;
    past->references = 1;
    past->sums = calloc(1, sizeof *past->sums);
    bool well = past->sums;
    for (const struct segment *old = segment->before; old && well; old = old->before) {
        well = old->sums || add(past->sums, (uint64_t)old->activity, (uint64_t)old->ns);
        for (size_t i = 0; old->sums && i < old->sums->capacity && well; i++)
            well = !old->sums->entries[i].value ||
                   add(past->sums, old->sums->entries[i].key, old->sums->entries[i].value);
    }
    if (!well) {
        release_segments(past);
        return;
    }
    release_segments(segment->before);
    segment->before = past;
}

static void shorten(struct segment *last)
{
    struct segment *oldest_kept = NULL;
    last->length = 0;
    for (struct segment *segment = last; segment; segment = segment->before) {
        last->length++;
        if (last->length == RECENT_SEGMENTS)
            oldest_kept = segment;
    }
    if (oldest_kept && last->length > 2 * RECENT_SEGMENTS) {
        sum_up_before(oldest_kept);
        last->length = RECENT_SEGMENTS;
    }
}

void critical_path_extend(struct critical_path *path, int64_t activity, int64_t ns)
{
    struct segment *last = path->last;
    if (last && last->references == 1 && last->activity == activity && !last->sums) {
        last->ns += ns;
        return;
    }
    struct segment *segment = free_list_take(&free_segments, sizeof *segment);
    if (!segment)
        return;
    *segment = (struct segment){.before = last,
                                .sums = NULL,
                                .activity = activity,
                                .ns = ns,
                                .references = 1,
                                .length = last ? last->length + 1 : 1};
    if (segment->length > SHORTENED_FROM)
        shorten(segment);
    path->last = segment;
}

void critical_path_sum(struct critical_path path, struct activity *activities)
{
    for (const struct segment *last = path.last; last; last = last->before) {
        activities[last->activity].critical_ns += last->ns;
        for (size_t i = 0; last->sums && i < last->sums->capacity; i++)
            if (last->sums->entries[i].value)
                activities[last->sums->entries[i].key].critical_ns +=
                    (int64_t)last->sums->entries[i].value;
    }
}

void critical_path_free_spares(void)
{
    free_list_empty(&free_segments);
}
