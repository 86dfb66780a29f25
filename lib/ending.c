#include "lib/ending.h"

#include "common/file.h"
#include "lib/command.h"
#include "lib/functions.h"
#include "lib/process_facts.h"
#include "lib/recorder.h"
#include "lib/settings.h"

#include <sys/mman.h>
#include <unistd.h>

static void announce(const char *trace)
{
    if (!settings.quiet)
        text_say("wrote %s", trace);
    if (settings.summary)
        command_show((const char *[]){"mpyprof-summary", trace, NULL});
}

static void say_what_was_kept(const struct failure *failure, const char *folder)
{
    text_say("%s; the run is kept: mpyprof-recover %s -o TRACE", failure->text, folder);
}

/* In a process of its own, so that no HDF5 comes into the program. */
static bool collect_serially(const char *folder, int only_owner, char trace[PATH_MAX], struct failure *failure)
{
    char owner[32];
    TEXT_SET(owner, "--process=%d", only_owner);
    const char *arguments[] = {"mpyprof-recover", folder, only_owner ? owner : NULL, NULL};
    if (!command_ask(arguments, trace, PATH_MAX, failure))
        return false;
    return trace[0] == '/' && access(trace, F_OK) == 0 ? true
           : failure_set(failure, "%s", trace + (text_starts_with(trace, "mpyprof: ") ? strlen("mpyprof: ") : 0));
}

void ending_together(const struct team *world, collect_function *parallel)
{
    const struct spool_place *place = spool_place();
    struct collect_order order = {world, spool ? place->folder : NULL, place->owner_pid, "", {""}};
    TEXT_SET(order.trace, "%s", process_facts_output());
    /* The collector reads the file; the mapped pages would only count against the job twice. */
    if (spool)
        madvise(spool, spool->used_bytes, MADV_DONTNEED);
    functions_forget();

    struct failure failure = {""};
    bool written = team_agree(world, parallel, &failure) && parallel && parallel(&order);
    if (!written) {
        bool alone = world->size == 1;
        written = team_agree(world, world->member != 0 || collect_serially(place->folder, alone ? place->owner_pid : 0, order.trace, &failure), &failure);
    }
    if (written && spool)
        spool_folder_remove(place);
    if (world->member == 0 && written)
        announce(order.trace);
    else if (world->member == 0)
        say_what_was_kept(&failure, place->folder);
}

void ending_apart(int rank)
{
    if (rank == 0 && spool && !settings.quiet)
        text_say("to write the trace: mpyprof-recover %s", spool_place()->folder);
}

void ending_at_exit(void)
{
    if (!spool || recorder_has_stopped())
        return;
    recorder_stop();
    const struct spool_place *place = spool_place();
    if (!spool_is_owner())
        return;
    recorder_say_warnings();
    spool->secondary |= spool_folder_is_driver(place);
    char trace[PATH_MAX];
    struct failure failure = {""};
    if (collect_serially(place->folder, place->owner_pid, trace, &failure)) {
        spool_folder_remove(place);
        announce(trace);
    } else {
        say_what_was_kept(&failure, place->folder);
    }
}
