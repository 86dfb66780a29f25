/*
 * This file supplies kernprof's bare `@profile` to the modules that use the name and do not define
 * it.
 */
#include "pyhooks/hooks.h"

#include "common/file.h"
#include "lib/process/guard.h"
#include "lib/settings/settings.h"

#include <stdlib.h>
#include <string.h>

enum { COMMAND_LINE_BYTES = 1 << 17 };

static const char helper_source[] = {
#include "pyhooks/startup/kernprof.inc"
};

typedef py_object *py_exec(py_object *, py_object *const *, ssize_t, py_object *keywords);
static py_exec *execute;

/* Defines `profile` in the namespace if `source` needs it; without a `source`, always. */
static void define_profile(py_object *namespace, const char *source)
{
    if (!namespace || (source && !strstr(source, "@profile")))
        return;
    py_object *helper = cpython_run(helper_source, "<mpyprof>", "mpyprof.kernprof");
    if (helper)
        cpython_succeeded(py.PyObject_CallFunction(
            py.PyDict_GetItemString(helper, "define_profile"), "Oy", namespace, source));
    py.Py_DecRef(helper);
}

static char *read_source(const char *path)
{
    GUARD_SCOPE();
    return file_read_whole(path);
}

static void define_for_file(py_object *namespace, const char *path)
{
    char *source = read_source(path);
    if (source)
        define_profile(namespace, source);
    free(source);
}

/*
 * The code is asked first, so that no file is read for the many modules that never mention
 * `profile`.
 */
static bool mentions_profile(py_object *code)
{
    py_object *names = py.PyObject_GetAttrString(code, "co_names");
    if (!names)
        return false;
    py_object *constants = py.PyObject_GetAttrString(code, "co_consts");
    bool found = false;
    for (ssize_t i = 0; constants && !found && i < py.PyTuple_Size(names); i++)
        found = py.PyUnicode_CompareWithASCIIString(py.PyTuple_GetItem(names, i), "profile") == 0;
    for (ssize_t i = 0; constants && !found && i < py.PyTuple_Size(constants); i++) {
        py_object *constant = py.PyTuple_GetItem(constants, i);
        found = CPYTHON_TYPE(constant) == py.code_type && mentions_profile(constant);
    }
    py.Py_DecRef(names);
    py.Py_DecRef(constants);
    return found;
}

/* Every imported module, and any script that runpy runs, comes through exec. */
static py_object *define_and_execute(py_object *self, py_object *const *arguments, ssize_t count,
                                     py_object *keywords)
{
    if (count == 2 && CPYTHON_TYPE(arguments[0]) == py.code_type &&
        cpython_type_is(CPYTHON_TYPE(arguments[1]), "dict")) {
        struct cpython_error error = cpython_set_error_aside();
        char path[PATH_MAX];
        if (mentions_profile(arguments[0]) &&
            cpython_text_attribute(arguments[0], "co_filename", path, sizeof path))
            define_for_file(arguments[1], path);
        cpython_put_error_back(error);
    }
    return execute(self, arguments, count, keywords);
}

static py_object *namespace_of(const char *name)
{
    return cpython_globals(py.PyImport_AddModule(name));
}

static void define_for_command(void)
{
    char *line = malloc(COMMAND_LINE_BYTES);
    if (!line)
        return;
    size_t length = file_read_text("/proc/self/cmdline", line, COMMAND_LINE_BYTES);
    for (size_t at = 0; at < length; at += strlen(line + at) + 1)
        define_profile(namespace_of("__main__"), line + at);
    free(line);
}

void kernprof_start(void)
{
    if (settings.lines[0]) {
        define_profile(namespace_of("builtins"), NULL);
    } else {
        if (!execute)
            execute =
                (py_exec *)cpython_replace_builtin("builtins", "exec", (void *)define_and_execute);
        py_object *arguments = py.PySys_GetObject("argv");
        py_object *first = arguments ? py.PyList_GetItem(arguments, 0) : NULL;
        char script[PATH_MAX];
        py.Py_IncRef(first);
        cpython_take_text(first, script, sizeof script);
        if (strcmp(script, "-c") == 0)
            define_for_command();
        else
            define_for_file(namespace_of("__main__"), script);
    }
    py.PyErr_Clear();
}
