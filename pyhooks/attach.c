#include "pyhooks/attach.h"

#include "lib/settings.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/extensions.h"
#include "pyhooks/hooks.h"
#include "pyhooks/kernprof.h"
#include "pyhooks/native_module.h"
#include "pyhooks/sampled_frames.h"

#include <dlfcn.h>
#include <errno.h>

static py_object *(*initialise_time)(void);
static bool attached;

static void on_interpreter_end(void)
{
    attached = false;
    hooks_forget();
}

static void report_unknown_python(const char *consequence)
{
    spool_note(SHORTFALL_PYTHON_UNKNOWN);
    TEXT_ADD(settings.warnings, "Python %s is not known to this version: %s\n", py.version,
             consequence);
}

static void start_recording(void)
{
    TEXT_SET(spool->python, "%s", py.version);
    if (py.known)
        call_sites_start();
    if (settings.mode & MODE_TRACE)
        gc_hook_install();
    py.PyErr_Clear();
    bool installed = ((settings.mode & MODE_TRACE) || settings.lines[0]) && hooks_install();
    extensions_follow();
    if (settings.mode & MODE_SAMPLE)
        sampled_frames_start();
    if (!py.known)
        report_unknown_python(installed ? "its calls are recorded through public functions only, "
                                          "more slowly, and without lines or C calls"
                                        : "its calls are not recorded");
}

static int attach(void *unused)
{
    (void)unused;
    if (attached || py.PyInterpreterState_Get() != py.PyInterpreterState_Main())
        return 0;
    int saved_errno = errno;
    attached = true;
    py.Py_AtExit(on_interpreter_end);
    bool records = recorder_own_lane();
    native_module_offer();
    kernprof_start();
    if (records)
        start_recording();
    errno = saved_errno;
    return 0;
}

/* Every start-up imports `time`, before any of the program's code and even under -I -S. */
static py_object *initialise_time_and_attach(void)
{
    py.Py_AddPendingCall(attach, NULL);
    return initialise_time();
}

void attach_to_python(void)
{
    static enum cpython_presence presence = CPYTHON_ABSENT;
    if (presence == CPYTHON_UNUSABLE)
        report_unknown_python("its calls are not recorded");
    if (presence != CPYTHON_ABSENT || (presence = cpython_find()) != CPYTHON_USABLE)
        return;
    struct py_inittab **table = dlsym(RTLD_DEFAULT, "PyImport_Inittab");
    if (py.Py_IsInitialized()) {
        py.Py_AddPendingCall(attach, NULL);
        return;
    }
    for (struct py_inittab *entry = table ? *table : NULL; entry && entry->name; entry++) {
        if (strcmp(entry->name, "time") == 0) {
            initialise_time = entry->initialise;
            entry->initialise = initialise_time_and_attach;
        }
    }
}
