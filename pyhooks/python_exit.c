#include "pyhooks/python_exit.h"

#include "common/text.h"
#include "common/thread_id.h"
#include "lib/record/call_tree.h"
#include "lib/record/functions.h"
#include "lib/record/memory_lines.h"
#include "pyhooks/frames.h"

#include <errno.h>
#include <unistd.h>

static bool is_embedded = true;

void python_exit_start(void)
{
    /* A program that embeds Python goes on with its own work after a script. */
    is_embedded = !text_starts_with(program_invocation_short_name, "python");
}

bool python_exit_follows(py_object *code, const char *name, const char *module)
{
    bool is_main = (strcmp(module, "__main__") == 0 && strcmp(name, "<module>") == 0) ||
                   (strcmp(module, "runpy") == 0 && strcmp(name, "_run_module_as_main") == 0);
    if (!is_main || is_embedded || !py.known || thread_id_own() != getpid())
        return false;
    /* Before 3.12, its own frame may not be on the stack yet. */
    py_object *outermost = code;
    struct place place;
    for (bool found = frames_innermost(&place); found; found = frames_caller(&place))
        outermost = place.code;
    return outermost == code;
}

void python_exit_begin(struct track *track)
{
    static const char name[] = "<Python exit>";
    struct cpython_error error = cpython_set_error_aside();
    py_object *flags = py.PySys_GetObject("flags");
    bool prompt_follows =
        py.PySys_GetObject("ps1") || (flags && cpython_integer_attribute(flags, "inspect"));
    uint32_t function = prompt_follows ? 0 : functions_intern(FUNCTION_PYTHON, name, "", 0, "sys");
    if (function)
        memory_lines_freeze();
    if (function && !call_tree_is_running(track, function))
        call_tree_enter(track, function, name);
    cpython_put_error_back(error);
}
