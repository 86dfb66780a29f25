#include "tools/scratch.h"

#include "collector/trace_name.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scratch_file {
    struct scratch_file *next;
    char path[];
};

/* A signal handler reads these, so a file joins the list only once its path is whole. */
static char folder[PATH_MAX];
static struct scratch_file *_Atomic files;

/* Returns the lasting copy of the path, or NULL. */
static const char *add_file(const char *path, struct failure *failure)
{
    size_t size_bytes = strlen(path) + 1;
    struct scratch_file *file = malloc(sizeof *file + size_bytes);
    if (!file) {
        failure_set(failure, "out of memory");
        return NULL;
    }
    memcpy(file->path, path, size_bytes);
    file->next = files;
    files = file;
    return file->path;
}

static void unlink_all(void)
{
    for (const struct scratch_file *file = files; file; file = file->next)
        unlink(file->path);
    if (folder[0])
        rmdir(folder);
}

void scratch_remove(void)
{
    unlink_all();
    folder[0] = '\0';
    struct scratch_file *file = files;
    files = NULL;
    while (file) {
        struct scratch_file *next = file->next;
        free(file);
        file = next;
    }
}

static void on_interrupt(int number)
{
    unlink_all();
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
    static int trace_count;
    if (!folder[0]) {
        catch_interrupts();
        TEXT_SET(folder, "%s/mpyprof.scratch-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        if (!mkdtemp(folder))
            return failure_set(failure, "cannot make %s: %s", folder, strerror(errno));
        /* The collector writes each trace under this name first. */
        text_format(path, PATH_MAX, "%s/.mpyprof-%d-0.partial", folder, (int)getpid());
        if (!add_file(path, failure))
            return false;
    }
    text_format(path, PATH_MAX, "%s/%d.h5", folder, trace_count++);
    return add_file(path, failure);
}

const char *scratch_make_partial(const char *wanted, struct failure *failure)
{
    catch_interrupts();
    char made[PATH_MAX];
    if (!trace_name_make_partial(made, wanted, failure))
        return NULL;
    return add_file(made, failure);
}
