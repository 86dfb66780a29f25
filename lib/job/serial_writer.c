#include "lib/job/serial_writer.h"

#include "common/shell_word.h"
#include "lib/loader/command.h"
#include "lib/process/process_facts.h"
#include "lib/settings/settings.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

void serial_writer_announce(const char *trace)
{
    bool discarded = process_facts_output_is_discarded();
    if (!settings.quiet) {
        if (discarded)
            text_say("wrote no trace, since the output is %s", trace);
        else
            text_say("wrote %s", trace);
    }
    if (settings.summary && !discarded)
        command_show((const char *[]){"mpyprof-summary", trace, NULL});
}

void serial_writer_say_kept(const char *why, const char *folder)
{
    /* A program that has become another user may not see the folder. */
    if (access(folder, F_OK) == 0 || errno == EACCES)
        text_say("%s; the run is kept: mpyprof-recover %s -o TRACE", why, shell_word(folder).text);
    else
        text_say("%s; nothing could be kept", why);
}

bool serial_writer_run(const char *folder, int only_owner, char trace[PATH_MAX],
                       struct failure *failure)
{
    if (process_facts_output_is_discarded())
        return text_format(trace, PATH_MAX, "%s", process_facts_output());
    char owner[32];
    TEXT_SET(owner, "--process=%d", only_owner);
    const char *arguments[] = {"mpyprof-recover", folder, only_owner ? owner : NULL, NULL};
    if (!command_ask(arguments, trace, PATH_MAX, failure))
        return false;
    if (trace[0] == '/' && access(trace, F_OK) == 0)
        return true;
    const char *message = trace;
    if (text_starts_with(message, "mpyprof: "))
        message += strlen("mpyprof: ");
    return failure_set(failure, "%s", message);
}
