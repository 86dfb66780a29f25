#include "tools/merge/scratch.h"

#include "collector/trace_name.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];
static char partial[PATH_MAX];
static volatile sig_atomic_t trace_count;

static void name_trace(char path[PATH_MAX], int number)
{
    text_format(path, PATH_MAX, "%s/%d.h5", folder, number);
}

void scratch_remove(void)
{
    char path[PATH_MAX];
    for (int number = 0; number < trace_count; number++) {
        name_trace(path, number);
        unlink(path);
    }
    /* The collector may be writing the next one, under its own hidden name. */
    if (folder[0] && TEXT_SET(path, "%s/.mpyprof-%d-0.partial", folder, (int)getpid()))
        unlink(path);
    if (folder[0])
        rmdir(folder);
    if (partial[0])
        unlink(partial);
}

static void on_interrupt(int number)
{
    scratch_remove(); /* NOLINT(bugprone-signal-handler): it formats only into its own buffer */
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_interrupts(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], on_interrupt) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
}

bool scratch_name_trace(char path[PATH_MAX], struct failure *failure)
{
    if (!folder[0]) {
        catch_interrupts();
        TEXT_SET(folder, "%s/mpyprof.merge-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        if (!mkdtemp(folder))
            return failure_set(failure, "cannot make %s: %s", folder, strerror(errno));
    }
    name_trace(path, trace_count++);
    return true;
}

const char *scratch_make_partial(const char *wanted, struct failure *failure)
{
    catch_interrupts();
    char made[PATH_MAX];
    if (!trace_name_make_partial(made, wanted, failure))
        return NULL;
    TEXT_SET(partial, "%s", made);
    return partial;
}
