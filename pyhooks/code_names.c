#include "pyhooks/code_names.h"

#include "common/python_paths.h"
#include "common/text.h"
#include "lib/process/clock.h"
#include "lib/record/episode.h"
#include "lib/record/names/functions.h"
#include "lib/record/tracks/call_tree.h"
#include "lib/settings/filter.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"
#include "pyhooks/fingerprint.h"
#include "pyhooks/python_exit.h"

#include <string.h>

ssize_t code_names_index = -1;
void (*code_names_add_lines)(py_object *code);
void (*code_names_on_mark)(void);

bool code_names_start(void)
{
    code_names_index = py._PyEval_RequestCodeExtraIndex(NULL);
    return code_names_index >= 0;
}

static void store(py_object *code, uint32_t info)
{
    uint32_t function = info & SPOOL_FUNCTION_MASK;
    uint64_t slot = (uint64_t)info << 32;
    if (info == (CODE_REGISTERED | function))
        slot |= function;
    else if (info & CODE_COUNTED)
        slot |= COUNTED_KEY(function);
    py._PyCode_SetExtra(code, code_names_index, (void *)(uintptr_t)slot);
}

/* Before 3.11 code has no qualified name, so enclosing code leaves its number in its children. */
static void tell_nested_code(py_object *code, const char *own_name, uint32_t function)
{
    if (strcmp(own_name, "<module>") == 0)
        return;
    bool comprehension = own_name[0] == '<' && strcmp(own_name, "<lambda>") != 0;
    bool has_locals =
        (cpython_integer_attribute(code, "co_flags") & PY_CODE_OPTIMIZED) && !comprehension;
    py_object *constants = py.PyObject_GetAttrString(code, "co_consts");
    for (ssize_t i = 0; constants && i < py.PyTuple_Size(constants); i++) {
        py_object *constant = py.PyTuple_GetItem(constants, i);
        if (py.PyObject_IsInstance(constant, py.code_type) == 1 && !code_names_known(constant))
            store(constant, function | (has_locals ? CODE_HAS_LOCALS : 0));
    }
    py.Py_DecRef(constants);
}

static void qualify(py_object *code, const char *own_name, char *name, size_t size)
{
    uint32_t enclosing = (uint32_t)(code_names_slot(code) >> 32);
    functions_copy_name(enclosing & SPOOL_FUNCTION_MASK, name, size);
    const char *joint = ".";
    if (!name[0])
        joint = "";
    else if (enclosing & CODE_HAS_LOCALS)
        joint = ".<locals>.";
    text_append(name, size, "%s%s", joint, own_name);
}

/* Whether the module is a part of what runs a notebook's cells, or runs between statements. */
static bool is_of_shell(const char *module)
{
    static const char packages[] =
        "IPython ipykernel ipyparallel.engine jupyter_client traitlets zmq codeop contextlib";
    return python_part_package_length(module, packages) > 0;
}

static uint32_t choose(const struct filter_subject *subject, uint32_t marks)
{
    if (strcmp(subject->module, CODE_CALIBRATION_MODULE) == 0)
        return 0;
    if (strcmp(subject->module, "mpyprof") == 0 || text_starts_with(subject->module, "mpyprof.") ||
        text_ends_with(subject->file, "/mpyprof/pat_api.py") ||
        (episode_is_used && is_of_shell(subject->module)))
        return CODE_FILTERED | CODE_OURS;
    if (py.known && filter_matches_method(settings.lines, subject))
        marks |= CODE_LINES;
    if (py.known && strcmp(subject->module, "torch.autograd.profiler") == 0) {
        if (strcmp(subject->name, "record_function.__enter__") == 0)
            marks |= CODE_OPENS_RANGE;
        else if (strcmp(subject->name, "record_function.__exit__") == 0)
            marks |= CODE_CLOSES_RANGE;
    }
    bool traced = (settings.mode & MODE_TRACE) && !filter_matches(settings.exclude, subject) &&
                  (!settings_have_selection() || settings_select(subject));
    if (!marks && !traced)
        return CODE_FILTERED;
    return marks;
}

/* Takes over the reference to `given_name`, which may be NULL. */
static uint32_t register_code(py_object *code, py_object *globals, py_object *given_name,
                              uint32_t marks)
{
    char name[SPOOL_NAME_BYTES];
    char file[SPOOL_NAME_BYTES];
    char module[256];
    char own_name[256];
    bool is_old = py.layout.minor < 11;
    if (is_old)
        cpython_text_attribute(code, "co_name", own_name, sizeof own_name);
    if (given_name)
        cpython_take_text(given_name, name, sizeof name);
    else if (is_old)
        qualify(code, own_name, name, sizeof name);
    else
        cpython_text_attribute(code, "co_qualname", name, sizeof name);
    cpython_text_attribute(code, "co_filename", file, sizeof file);
    py_object *module_name = cpython_item(globals, "__name__");
    py.Py_IncRef(module_name);
    cpython_take_text(module_name, module, sizeof module);
    int line = (int)cpython_integer_attribute(code, "co_firstlineno");

    uint32_t info = CODE_REGISTERED | choose(&(struct filter_subject){name, module, file}, marks);
    if (info & CODE_REGION)
        info |= functions_intern(FUNCTION_REGION, name, file, line, module);
    else if (is_old || !(info & CODE_FILTERED))
        info |= fingerprint_intern(HELD_CODE(code), name, file, line, module);
    if (python_exit_follows(code, name, module))
        info |= CODE_MAIN;
    store(code, info);
    if ((info & CODE_LINES) && code_names_add_lines)
        code_names_add_lines(code);
    if ((info & (CODE_REGION | CODE_LINES | CODE_OPENS_RANGE)) && code_names_on_mark)
        code_names_on_mark();
    if (is_old)
        tell_nested_code(code, own_name, info & SPOOL_FUNCTION_MASK);
    return info;
}

uint32_t code_names_register(py_object *code, py_object *globals)
{
    int64_t start_ticks = clock_ticks();
    struct cpython_error error = cpython_set_error_aside();
    if (!globals)
        globals = py.PyEval_GetGlobals();
    uint32_t info = register_code(code, globals, NULL, 0);
    cpython_put_error_back(error);
    spool_add_overhead(start_ticks);
    return info;
}

bool code_names_shows_unregistered(void)
{
    return spool->hook_was_removed && !settings.exclude[0] && !settings_have_selection();
}

void code_names_add(py_object *code, enum code_flag flag)
{
    store(code, code_names_known(code) | flag);
}

void code_names_register_compiled(py_object *code)
{
    store(code, code_names_register(code, NULL) | CODE_COMPILED);
}

void code_names_mark(py_object *function, py_object *original, enum code_flag mark, py_object *name)
{
    py_object *code = py.PyObject_GetAttrString(function, "__code__");
    py_object *globals = NULL;
    if (code)
        globals = py.PyObject_GetAttrString(function, "__globals__");
    if (globals && py.PyObject_IsInstance(code, py.code_type) == 1 &&
        py.PyObject_IsInstance(original, py.code_type) == 1) {
        uint32_t allowed_marks = CODE_REGION;
        if (py.known)
            allowed_marks |= CODE_LINES;
        uint32_t marks = (mark | code_names_known(original)) & allowed_marks;
        py_object *given_name;
        if (name == py.none)
            given_name = py.PyObject_GetAttrString(function, "__qualname__");
        else
            given_name = py.PyObject_Str(name);
        register_code(code, globals, given_name, marks);
    }
    py.Py_DecRef(code);
    cpython_succeeded(globals);
}
