#include "pyhooks/attach.h"

#include "lib/settings.h"
#include "pyhooks/hooks.h"

#include <dlfcn.h>
#include <errno.h>

enum { REHEARSED_CALLS = 256 };

static const char rehearsal_source[] = "def callee(): pass\n"
                                       "def caller():\n"
                                       "    for _ in b' ' * 256: callee()\n";

static py_object *(*initialise_time)(void);
static bool attached;

static void on_interpreter_end(void)
{
    attached = false;
}

/* Returns the globals that hold `caller`, or NULL. */
static py_object *define_rehearsal(void)
{
    py_object *code = py.Py_CompileString(rehearsal_source, "<mpyprof>", PY_FILE_INPUT);
    py_object *globals = code ? py.PyDict_New() : NULL;
    if (globals)
        py.Py_DecRef(py.PyEval_EvalCode(code, globals, globals));
    py.Py_DecRef(code);
    py.PyErr_Clear();
    return globals;
}

static void rehearse(void *globals)
{
    py_object *caller = globals ? py.PyDict_GetItemString(globals, "caller") : NULL;
    if (caller)
        py.Py_DecRef(py.PyObject_CallNoArgs(caller));
    py.PyErr_Clear();
}

static void report_unknown_python(const char *consequence)
{
    spool_note(SHORTFALL_PYTHON_UNKNOWN);
    TEXT_ADD(settings.warnings, "Python %s is not known to this version: %s\n", py.version,
             consequence);
}

static void install_hooks(void)
{
    gc_hook_install();
    py.PyErr_Clear();
    /* The same calls without and with the hook tell what a call costs here. */
    py_object *globals = define_rehearsal();
    int64_t plain_ticks = recorder_rehearse(rehearse, globals);
    bool installed = code_names_start() &&
                     (py.layout.minor >= 12 ? monitoring_hook_install() : frame_hook_install());
    py.PyErr_Clear();
    int64_t hooked_ticks = recorder_rehearse(rehearse, globals);
    py.Py_DecRef(globals);
    if (hooked_ticks > plain_ticks)
        spool->python_call_cost_ticks = (double)(hooked_ticks - plain_ticks) / REHEARSED_CALLS;

    if (!py.known)
        report_unknown_python(
            installed ? "its calls are recorded through public functions only, more slowly"
                      : "its calls are not recorded");
    else if (!installed)
        spool_note(SHORTFALL_PYTHON_HOOK_TAKEN);
}

static int attach(void *unused)
{
    (void)unused;
    if (attached || py.PyInterpreterState_Get() != py.PyInterpreterState_Main())
        return 0;
    int saved_errno = errno;
    attached = true;
    if (recorder_lane()) {
        TEXT_SET(spool->python, "%s", py.version);
        py.Py_AtExit(on_interpreter_end);
        if (settings.mode == MODE_TRACE)
            install_hooks();
    }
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
