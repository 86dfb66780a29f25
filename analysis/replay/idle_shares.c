#include "analysis/replay/idle_shares.h"

#include "analysis/lines/line_samples.h"

#include <sys/param.h>

enum { TELLING_SAMPLES = 5 };

/*
 * This is what is known of one path. A host is a path whose calls are long enough for the timeline.
 */
struct sleep {
    int64_t host; /* the path itself, or the nearest caller that is a host */
    bool polls;   /* it polls itself, or through callees too short for the timeline */
    const struct function_profile *poll_line;  /* if it polls itself, on one line only */
    const struct function_profile *sleep_line; /* with the longest row of samples asleep */
    double longest_sleep_s;
    int64_t first_line; /* of the loop around `poll_line` or `sleep_line` */
    int64_t last_line;
    int64_t samples; /* these three count only what lies within the loop */
    double all_s;
    double asleep_s;
};

static const struct function_profile *anchor_of(const struct sleep *sleep)
{
    if (sleep->poll_line)
        return sleep->poll_line;
    return sleep->sleep_line;
}

static size_t indentation(const struct function_profile *line)
{
    return strspn(line->name, " \t");
}

static bool opens_loop(const struct function_profile *line)
{
    const char *text = line->name + indentation(line);
    return text_starts_with(text, "while ") || text_starts_with(text, "for ");
}

/*
 * A function may also work or sleep outside its loop of polls. Indentation tells where the loop
 * ends.
 */
static void narrow_loop(struct sleep *sleep, const struct function_profile *line)
{
    const struct function_profile *anchor = anchor_of(sleep);
    if (!anchor || !anchor->name[0] || !line->name[0])
        return;
    if (opens_loop(anchor))
        sleep->first_line = anchor->line;
    if (line->line == anchor->line || indentation(line) >= indentation(anchor) + opens_loop(anchor))
        return;
    if (line->line < anchor->line)
        sleep->first_line = MAX(sleep->first_line, line->line + 1);
    else
        sleep->last_line = MIN(sleep->last_line, line->line - 1);
}

static struct sleep *sleep_of(struct sleep *sleeps, const struct line_sample *sample)
{
    if (sample->node >= 0 && line_sample_is_useful(sample))
        return &sleeps[sleeps[sample->node].host];
    return NULL;
}

static void add_samples(struct sleep *sleeps, const struct line_samples *samples)
{
    FOR_EACH (sample, samples->list) {
        struct sleep *sleep = sleep_of(sleeps, sample);
        if (sleep && sample->state == SAMPLE_ASLEEP && sample->time_s > sleep->longest_sleep_s) {
            sleep->longest_sleep_s = sample->time_s;
            sleep->sleep_line = sample->site;
        }
    }
    FOR_EACH (sample, samples->list) {
        struct sleep *sleep = sleep_of(sleeps, sample);
        if (sleep && sleep == &sleeps[sample->node])
            narrow_loop(sleep, sample->site);
    }
    FOR_EACH (sample, samples->list) {
        struct sleep *sleep = sleep_of(sleeps, sample);
        if (!sleep || (sleep == &sleeps[sample->node] && (sample->site->line < sleep->first_line ||
                                                          sample->site->line > sleep->last_line)))
            continue;
        sleep->samples += sample->samples;
        sleep->all_s += sample->time_s;
        if (sample->state == SAMPLE_ASLEEP)
            sleep->asleep_s += sample->time_s;
    }
}

static bool is_in_module(const struct function_profile *function, const char *module)
{
    return python_path_is_stdlib(function->file) &&
           text_starts_with(python_path_module_part(function->file), module);
}

/* An event loop, its selector and `Event.wait` pass the time without a call of sleep. */
static bool only_passes_time(const struct function_profile *function,
                             const struct function_profile *caller)
{
    if (is_in_module(function, "selectors.py"))
        return is_in_module(caller, "asyncio/");
    if (is_in_module(function, "threading.py"))
        return is_in_module(caller, "threading.py") && text_ends_with(caller->name, "wait");
    return is_in_module(function, "asyncio/base_events.py");
}

static double share_of(const struct sleep *sleep, const struct path *path, const struct path *all,
                       const struct profile *profile)
{
    const struct function_profile *function = &profile->functions[path->function];
    if (path->parent >= 0 &&
        only_passes_time(function, &profile->functions[all[path->parent].function]))
        return 1;
    if (sleep->asleep_s > 0)
        return sleep->asleep_s / sleep->all_s;
    /* Without samples, a slow loop of Python that calls nothing else is taken to sleep. */
    return sleep->polls && sleep->samples < TELLING_SAMPLES && !path->has_unlisted_work &&
           function->kind == FUNCTION_PYTHON && !(profile->facts.mode & MODE_SAMPLE);
}

static void find_hosts(struct sleep *sleeps, const struct paths *paths, size_t first, size_t count,
                       const struct profile *profile)
{
    for (size_t i = 0; i < count; i++) {
        const struct path *path = &paths->list.items[first + i];
        sleeps[i] = (struct sleep){.host = (int64_t)i, .last_line = INT64_MAX};
        if (path->parent < 0)
            continue;
        struct sleep *caller = &sleeps[(size_t)path->parent - first];
        if (path->class == PATH_CODE && path->call_ns < SHORT_CALL_NS)
            sleeps[i].host = caller->host;
        if (path->class != PATH_POLLING)
            continue;
        bool is_only = !caller->polls && path->site >= 0;
        caller->poll_line = is_only ? &profile->functions[path->site] : NULL;
        sleeps[caller->host].polls = true;
    }
}

static bool add_rank(struct paths *paths, size_t first, size_t count, const struct profile *profile,
                     const struct own_code *own)
{
    struct path *own_paths = paths->list.items + first;
    bool polls = false;
    for (size_t i = 0; i < count; i++)
        polls |= own_paths[i].class == PATH_POLLING;
    if (!polls)
        return true;
    /* The paths are those of the whole run, so the samples must be too. */
    struct profile whole = *profile;
    whole.region = NULL;
    struct line_samples samples = {0};
    struct sleep *sleeps = calloc(count, sizeof *sleeps);
    bool well = sleeps && line_samples_read(&samples, &whole, own, own_paths->rank, true);
    if (well) {
        find_hosts(sleeps, paths, first, count, profile);
        add_samples(sleeps, &samples);
    }
    for (size_t i = 0; i < count && well; i++) {
        size_t host = (size_t)sleeps[i].host;
        if (host == i)
            own_paths[i].idle_share =
                (float)share_of(&sleeps[i], &own_paths[i], paths->list.items, profile);
        else
            own_paths[i].idle_share = own_paths[host].idle_share;
    }
    line_samples_free(&samples);
    free(sleeps);
    return well;
}

bool idle_shares_find(struct paths *paths, const struct profile *profile)
{
    struct own_code own = own_code_find(profile);
    for (size_t first = 0; first < paths->list.count;) {
        size_t count =
            (size_t)trace_rank_rows(profile->trace, TABLE_NODES, paths->list.items[first].rank);
        if (!add_rank(paths, first, count, profile, &own))
            return trace_out_of_memory(profile->trace);
        first += count;
    }
    return true;
}
