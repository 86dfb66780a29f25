#include "tools/export/export.h"

#include "tools/progress.h"

static bool write_paths(struct export *export, const struct profile *profile, paths_writer *write,
                        const struct rank_profile *rank)
{
    call_paths paths = {0};
    bool well = call_paths_merge(&paths, profile, export->interval) &&
                write(export, &paths, (double)profile->ranks_present, rank);
    free(paths.items);
    return well;
}

bool export_paths(struct export *export, bool per_rank, paths_writer *write)
{
    if (!per_rank)
        return write_paths(export, &export->profile, write, NULL);
    struct profile one = export->profile;
    one.ranks_present = (int64_t)(one.ranks.count = 1);
    for (size_t i = 0; i < export->profile.ranks.count; i++, one.ranks.items++)
        if (one.ranks.items->state != RANK_MISSING &&
            !write_paths(export, &one, write, one.ranks.items))
            return false;
    return true;
}

bool export_timelines(struct export *export, timeline_writer *write, void *context)
{
    const struct profile *profile = &export->profile;
    bool well = true;
    for (size_t i = 0; i < profile->ranks.count && well; i++) {
        struct rank_timeline timeline;
        progress_show((double)i / (double)profile->ranks.count);
        well = rank_timeline_open(&timeline, profile, profile->ranks.items[i].rank) &&
               write(context, &timeline, i);
        rank_timeline_close(&timeline);
    }
    return well;
}

struct printable export_printable(const char *text)
{
    struct printable printable;
    text_printable(printable.text, sizeof printable.text, text);
    return printable;
}
