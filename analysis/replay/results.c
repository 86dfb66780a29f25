#include "analysis/replay/results.h"

static void send_calls(const struct replay *replay, struct post *post)
{
    for (size_t i = 0; i < replay->sums.count; i++) {
        const struct path *path = &replay->paths.list.items[replay->sums.items[i].path];
        POST_SEND(
            post, 0, RESULT_CALLS,
            ((struct path_calls){path->rank, path->function, path->site, replay->sums.items[i]}));
    }
}

static bool send_steps(const struct path *all, int32_t path, struct map *sent, struct post *post)
{
    for (; path >= 0 && !map_get(sent, all[path].identity); path = all[path].parent) {
        struct path_step step = {all[path].identity,
                                 all[path].parent < 0 ? 0 : all[all[path].parent].identity,
                                 all[path].function};
        POST_SEND(post, 0, RESULT_STEP, step);
        if (!map_put(sent, step.identity, true))
            return false;
    }
    return true;
}

/* Adds each activity's figures to the most blamed one of the same function and rank. */
static bool merge_activities(struct paths *paths)
{
    struct map leaders = {0}; /* index + 1 */
    bool well = true;
    for (int adding = 0; adding < 2; adding++) {
        for (size_t i = 0; i < 2 * paths->list.count && well; i++) {
            const struct path *path = &paths->list.items[i / 2];
            struct activity *activity = &paths->activities[i];
            if (!activity->time_ns || !(path->in_scope || activity->blame_ns)) {
                activity->time_ns = 0;
                continue;
            }
            uint64_t key = (uint64_t)path->rank << 32 |
                           (i & 1 ? UINT32_MAX : (uint32_t)path->function),
                     place = map_get(&leaders, key);
            struct activity *leader = place ? &paths->activities[place - 1] : NULL;
            if (!adding && (!leader || activity->blame_ns > leader->blame_ns)) {
                well = map_put(&leaders, key, i + 1);
            } else if (adding && leader && leader != activity) {
                *leader = (struct activity){leader->time_ns + activity->time_ns,
                                            leader->critical_ns + activity->critical_ns,
                                            leader->blame_ns + activity->blame_ns};
                activity->time_ns = 0;
            }
        }
    }
    map_free(&leaders);
    return well;
}

static bool send_causes(struct paths *paths, struct post *post)
{
    struct map sent = {0};
    bool well = merge_activities(paths);
    for (size_t i = 0; i < 2 * paths->list.count && well; i++) {
        const struct path *path = &paths->list.items[i / 2];
        const struct activity *activity = &paths->activities[i];
        if (!activity->time_ns)
            continue;
        struct path_cause letter = {path->rank, i & 1 ? -1 : path->function, path->site,
                                    path->identity, *activity};
        POST_SEND(post, 0, RESULT_CAUSE, letter);
        well = send_steps(paths->list.items, (int32_t)(i / 2), &sent, post);
    }
    map_free(&sent);
    return well;
}

bool results_send(struct replay *replay, struct post *post)
{
    send_calls(replay, post);
    return send_causes(&replay->paths, post);
}
