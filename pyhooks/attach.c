#include "pyhooks/attach.h"

#include "common/cell_list.h"
#include "lib/job/checkpoint_client.h"
#include "lib/process/guard.h"
#include "lib/record/episode.h"
#include "lib/record/names/functions.h"
#include "lib/record/names/source_text.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/hooks.h"
#include "pyhooks/native_module.h"
#include "pyhooks/python_exit.h"
#include "pyhooks/switching.h"

#include <dlfcn.h>
#include <errno.h>

static py_object *(*initialise_time)(void);
static enum cpython_presence presence = CPYTHON_ABSENT;
static bool attached;
static bool has_recorded;

static void on_interpreter_end(void)
{
    attached = false;
    has_recorded = false;
    hooks_forget();
}

static void report_unknown_python(const char *consequence)
{
    spool_note(SHORTFALL_PYTHON_UNKNOWN);
    TEXT_ADD(settings.warnings, "Python %s is not known to this version: %s\n", py.version,
             consequence);
}

static PY_BUILTIN(start_in_child)
{
    switching_leave_parent();
    sources_notify(ON_INTERPRETER_READY);
    return cpython_none();
}

static py_fast_function *plain_fork;
static py_fast_function *plain_forkpty;

static py_object *call_without_our_threads(py_fast_function *plain, py_object *module)
{
    sources_notify(ON_THREAD_COUNT_BEGIN);
    py_object *result = plain(module, NULL, 0);
    sources_notify(ON_THREAD_COUNT_END);
    return result;
}

static PY_BUILTIN(fork_without_our_threads)
{
    return call_without_our_threads(plain_fork, self);
}

static PY_BUILTIN(forkpty_without_our_threads)
{
    return call_without_our_threads(plain_forkpty, self);
}

/*
 * Wraps a builtin that takes no arguments. The function object stays the same, so the program sees
 * no change.
 */
static void wrap_builtin(py_object *module, const char *name, py_fast_function **plain,
                         py_fast_function *wrapper)
{
    py_object *function = py.PyObject_GetAttrString(module, name);
    py_object *builtin = py.PyObject_GetAttrString(module, "getpid");
    py.PyErr_Clear();
    if (function && builtin && CPYTHON_TYPE(function) == CPYTHON_TYPE(builtin) && !*plain) {
        struct py_method *method = CPYTHON_MEMBER(struct py_method *, function, PY_BUILTIN_METHOD);
        *plain = method->function;
        method->function = wrapper;
    }
    py.Py_DecRef(builtin);
    py.Py_DecRef(function);
}

static void register_for_child(py_object *posix, struct py_method *method)
{
    py_object *function = cpython_attribute(posix, "register_at_fork");
    py_object *nothing = NULL;
    py_object *keywords = NULL;
    py_object *result = NULL;
    if (function)
        nothing = py.Py_BuildValue("()");
    if (nothing)
        keywords = py.Py_BuildValue("{sN}", "after_in_child", cpython_new_function(method));
    if (keywords)
        result = py.PyObject_Call(function, nothing, keywords);
    cpython_succeeded(result);
    py.Py_DecRef(keywords);
    py.Py_DecRef(nothing);
    py.Py_DecRef(function);
}

/* Python's own forks go on to run Python; the others exec. */
static void follow_forks(void)
{
    static struct py_method method = {.name = "mpyprof_sample", .function = start_in_child};
    py_object *posix = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "posix");
    register_for_child(posix, &method);
    /*
     * fork and forkpty warn if the process has a second thread. Some releases count only after the
     * hooks of register_at_fork have run, so the sampler cannot come back in one of those.
     */
    if (posix && py.known && py.layout.minor >= 12) {
        wrap_builtin(posix, "fork", &plain_fork, fork_without_our_threads);
        wrap_builtin(posix, "forkpty", &plain_forkpty, forkpty_without_our_threads);
    }
}

static void start_recording(void)
{
    has_recorded = true;
    TEXT_SET(spool->python, "%s", py.version);
    if (py.known) {
        call_sites_start();
        generated_code_follow();
    }
    if (settings.mode & MODE_TRACE) {
        gc_hook_install();
        python_exit_start();
    }
    py.PyErr_Clear();
    bool installed = ((settings.mode & MODE_TRACE) || settings.lines[0]) && hooks_install();
    extensions_follow();
    if (settings_sample()) {
        sampled_frames_start();
        follow_forks();
    }
    checkpoint_client_start();
    termination_follow();
    sources_notify(ON_INTERPRETER_READY);
    if (!py.known && installed)
        report_unknown_python("its calls are recorded through public functions only, "
                              "more slowly, and without lines or C calls");
    else if (!py.known)
        report_unknown_python("its calls are not recorded");
}

static void name_cell(const struct cell *cell, void *unused)
{
    (void)unused;
    functions_show_file_as(cell->file, cell->name, cell->line_offset);
    const char *kept = source_text_find_kept(cell->file, cell->source);
    if (!kept)
        kept = source_text_keep(cell->file, cell->source);
    source_text_assign(cell->file, SOURCE_TEXT_ANY_CODE, kept);
}

static void name_cells(void)
{
    GUARD_SCOPE();
    cell_list_each(name_cell, NULL);
}

static int attach(void *unused)
{
    (void)unused;
    if (attached || py.PyInterpreterState_Get() != py.PyInterpreterState_Main())
        return 0;
    int saved_errno = errno;
    attached = true;
    py.Py_AtExit(on_interpreter_end);
    episode_find_file();
    if (episode_has_ended())
        recorder_forgo();
    bool records = recorder_own_track();
    if (records)
        name_cells();
    native_module_install();
    kernprof_start();
    if (records)
        start_recording();
    errno = saved_errno;
    return 0;
}

void attach_prepare_episode(void)
{
    if (!attached)
        py.Py_AtExit(on_interpreter_end);
    attached = true;
}

void attach_begin_episode(void)
{
    static bool is_first = true;
    episode_find_file();
    name_cells();
    call_sites_forget();
    /* Under a preload, the shell's own code has been registered like any other. */
    if (is_first)
        hooks_forget_code();
    is_first = false;
    if (has_recorded) {
        TEXT_SET(spool->python, "%s", py.version);
        hooks_wake();
        extensions_follow();
        sources_notify(ON_INTERPRETER_READY);
    } else {
        start_recording();
    }
    hooks_hide_running_libraries();
    sources_notify(ON_EPISODE_BEGIN);
    py.PyErr_Clear();
}

/* Every start-up imports `time`, before any of the program's code and even under -I -S. */
static py_object *initialise_time_and_attach(void)
{
    py.Py_AddPendingCall(attach, NULL);
    return initialise_time();
}

/*
 * Arranges for the hooks to be installed when the interpreter next runs, if the process has one.
 * It needs no GIL, and is tried again later for a Python that has been loaded since.
 */
static void look_for_python(void)
{
    if (presence != CPYTHON_ABSENT)
        return;
    presence = cpython_find();
    if (presence != CPYTHON_USABLE)
        return;
    struct py_inittab **table = dlsym(RTLD_DEFAULT, "PyImport_Inittab");
    if (py.Py_IsInitialized()) {
        py.Py_AddPendingCall(attach, NULL);
        return;
    }
    if (!table)
        return;
    for (struct py_inittab *entry = *table; entry && entry->name; entry++) {
        if (strcmp(entry->name, "time") == 0) {
            initialise_time = entry->initialise;
            entry->initialise = initialise_time_and_attach;
        }
    }
}

static void on_start(void)
{
    windows_start();
    if (presence == CPYTHON_UNUSABLE)
        report_unknown_python("its calls are not recorded");
}

const struct source python_source = {{[ON_LOAD] = look_for_python,
                                      [ON_START] = on_start,
                                      [ON_LIBRARY_LOADED] = look_for_python,
                                      [ON_EPISODE_END] = hooks_rest}};
