#include "pyhooks/python_exit.h"

#include "common/text.h"
#include "common/thread_id.h"
#include "lib/record/names/functions.h"
#include "lib/record/source.h"
#include "lib/record/tracks/call_tree.h"
#include "pyhooks/crashes.h"
#include "pyhooks/frames.h"
#include "pyhooks/uncaught.h"

#include <errno.h>
#include <unistd.h>

static bool is_embedded = true;

void python_exit_start(void)
{
    /* A program that embeds Python goes on with its own work after a script. */
    is_embedded = !text_starts_with(program_invocation_short_name, "python");
}

static bool is_run_method(const char *name)
{
    return strcmp(name, "run") == 0 || text_ends_with(name, ".run");
}

/* Whether multiprocessing calls the code as all the work of a child. */
static bool is_called_by_child(py_object *code)
{
    struct place caller;
    if (!frames_innermost(&caller) || (caller.code == code && !frames_caller(&caller)))
        return false;
    char text[SPOOL_NAME_BYTES];
    frames_copy_name(caller.code, text, sizeof text);
    if (!text_ends_with(text, "_bootstrap"))
        return false;
    frames_copy_file(caller.code, text, sizeof text);
    return text_ends_with(text, "/multiprocessing/process.py");
}

bool python_exit_follows(py_object *code, const char *name, const char *module)
{
    if (is_run_method(name) && is_called_by_child(code)) {
        crashes_catch(code);
        return true;
    }
    bool is_main = (strcmp(module, "__main__") == 0 && strcmp(name, "<module>") == 0) ||
                   (strcmp(module, "runpy") == 0 && strcmp(name, "_run_module_as_main") == 0);
    if (!is_main || is_embedded || !py.known || thread_id_own() != getpid())
        return false;
    /* Before 3.12, the code's own frame may not be on the stack yet. */
    py_object *outermost = code;
    struct place place;
    for (bool found = frames_innermost(&place); found; found = frames_caller(&place))
        outermost = place.code;
    return outermost == code;
}

static void begin_exit_call(struct track *track)
{
    static const char name[] = "<Python exit>";
    py_object *flags = py.PySys_GetObject("flags");
    bool prompt_follows =
        py.PySys_GetObject("ps1") || (flags && cpython_integer_attribute(flags, "inspect"));
    if (prompt_follows)
        return;
    uint32_t function = functions_intern(FUNCTION_PYTHON, name, "", 0, "sys");
    if (!function)
        return;
    sources_notify(ON_SCRIPT_END);
    if (!call_tree_is_running(track, function))
        call_tree_enter(track, function, name);
}

void python_exit_begin(struct track *track, py_object *code)
{
    struct cpython_error error = cpython_set_error_aside();
    if (error.type)
        uncaught_note_error(&error);
    char name[SPOOL_NAME_BYTES];
    frames_copy_name(code, name, sizeof name);
    if (!is_run_method(name))
        begin_exit_call(track);
    cpython_put_error_back(error);
}
