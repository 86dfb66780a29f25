/* Learns the exit status, and hears of os._exit, which runs no destructor. */
#include "lib/job/job.h"
#include "lib/loader/loaded_objects.h"
#include "lib/record/source.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static void (*next_exit)(int);

static void note_status(int status, void *unused)
{
    (void)unused;
    job_note_exit_status(status);
}

/* Registered after the loader's own handler, and so run before the destructors. */
static void follow_exit(void)
{
    on_exit(note_status, NULL);
}

static void exit_at_once(int status)
{
    job_at_immediate_exit(status);
    next_exit(status);
}

static bool choose_exit(struct import *import, void *unused)
{
    (void)unused;
    import->address = (void *)exit_at_once;
    return strcmp(import->name, "_exit") == 0;
}

/* Only the interpreter's: other code calls _exit from signal handlers, where nothing is safe. */
static void follow_immediate_exit(void)
{
    Dl_info info;
    struct link_map *python;
    next_exit = (void (*)(int))dlsym(RTLD_NEXT, "_exit");
    if (next_exit &&
        dladdr1(dlsym(RTLD_DEFAULT, "Py_IsInitialized"), &info, (void **)&python, RTLD_DL_LINKMAP))
        loaded_objects_rebind(python, choose_exit, NULL);
    dlerror();
}

const struct source process_exit_source = {
    {[ON_START] = follow_exit, [ON_INTERPRETER_READY] = follow_immediate_exit}};
