/*
 * This file sees code being loaded, and keeps the text of code that has no file to read later:
 * strings, cells of notebooks, members of zip files, and files that change or have a relative path.
 */
#include "common/file.h"
#include "lib/process/guard.h"
#include "lib/record/names/own_packages.h"
#include "lib/record/names/source_text.h"
#include "lib/settings/settings.h"
#include "pyhooks/fingerprint.h"
#include "pyhooks/frames.h"
#include "pyhooks/hooks.h"

enum { COMMAND_LINE_BYTES = 1 << 17 };

static const char string_file[] = "<string>";

/* In some versions `keywords` is not passed, so it is only ever passed on. */
typedef py_object *py_builtin(py_object *, py_object *const *, ssize_t, py_object *keywords);
static py_builtin *compile;
static py_builtin *execute;
static py_builtin *evaluate;
static py_builtin *name_cached_code;
static bool lines_are_wanted;

static py_object *module_named(const char *name)
{
    return cpython_item(py.PySys_GetObject("modules"), name);
}

static void assign(py_object *code, const char *file, const char *kept)
{
    source_text_assign(file, fingerprint_of(HELD_CODE(code), file), kept);
    py_object *constants = CPYTHON_FIELD(py_object *, code, py.layout.code_constants);
    for (ssize_t i = 0; i < py.PyTuple_Size(constants); i++)
        if (CPYTHON_TYPE(py.PyTuple_GetItem(constants, i)) == py.code_type)
            assign(py.PyTuple_GetItem(constants, i), file, kept);
}

/* A notebook compiles a syntax tree, and leaves the cell's text with linecache. */
static py_object *cached_text(const char *file)
{
    py_object *cache = cpython_item(cpython_globals(module_named("linecache")), "cache");
    py_object *entry = cpython_item(cache, file);
    if (!entry)
        return NULL;
    py_object *lines = py.PyTuple_GetItem(entry, 2);
    if (!lines || py.PyList_Size(lines) <= 0)
        return NULL;
    py_object *joint = py.Py_BuildValue("s", "");
    if (!joint)
        return NULL;
    py_object *text = py.PyObject_CallMethod(joint, "join", "(O)", lines);
    py.Py_DecRef(joint);
    return text;
}

static void keep_for_code(py_object *code, const char *file, const char *text)
{
    const char *kept = source_text_keep(file, text);
    if (kept)
        assign(code, file, kept);
}

/* A syntax tree may be one statement of a text, so the same text again may be new code. */
static void keep_for_part(py_object *code, const char *file, const char *text)
{
    const char *kept = source_text_keep(file, text);
    if (!kept && text)
        kept = source_text_find_kept(file, text);
    if (kept)
        assign(code, file, kept);
}

/*
 * A file that was written during the run may be newer than the code, and then this returns false.
 */
static bool keep_file(py_object *code, const char *file)
{
    GUARD_SCOPE();
    if (file[0] == '<')
        return false;
    char *text = source_text_read_if_old(file);
    if (!text)
        return false;
    keep_for_part(code, file, text);
    free(text);
    return true;
}

static void keep_source(py_object *code, const char *file, py_object *source)
{
    py_object *type = source ? CPYTHON_TYPE(source) : NULL;
    if (type == py.bytes_type) {
        keep_for_code(code, file, py.PyBytes_AsString(source));
    } else if (type == py.text_type) {
        keep_for_code(code, file, py.PyUnicode_AsUTF8(source));
    } else if (!keep_file(code, file)) {
        py_object *cell = cached_text(file);
        keep_for_part(code, file, cell ? py.PyUnicode_AsUTF8(cell) : NULL);
        py.Py_DecRef(cell);
    }
}

static void keep_text(py_object *code, py_object *source)
{
    struct cpython_error error = cpython_set_error_aside();
    char file[SPOOL_NAME_BYTES];
    if (cpython_text_attribute(code, "co_filename", file, sizeof file) &&
        !source_text_note_load(file))
        keep_source(code, file, source);
    cpython_put_error_back(error);
}

/* The import system calls this on all code that it takes from a .pyc file. */
static PY_BUILTIN(name_cached_code_and_keep, py_object *keywords)
{
    py_object *result = name_cached_code(self, arguments, count, keywords);
    if (!result)
        return NULL;
    struct cpython_error error = cpython_set_error_aside();
    char file[SPOOL_NAME_BYTES];
    frames_copy_file(arguments[0], file, sizeof file);
    if (own_packages_include(file, "") && !source_text_note_load(file))
        keep_file(arguments[0], file);
    cpython_put_error_back(error);
    return result;
}

static PY_BUILTIN(compile_and_keep, py_object *keywords)
{
    py_object *result = compile(self, arguments, count, keywords);
    if (result && CPYTHON_TYPE(result) == py.code_type)
        keep_text(result, count ? arguments[0] : NULL);
    return result;
}

/* Returns the arguments with which compile makes the code that `run` would make of `source`. */
static py_object *compile_request(py_builtin *run, py_object *source)
{
    if (run != evaluate)
        return py.Py_BuildValue("(Oss)", source, string_file, "exec");
    /* eval alone allows blanks at the start. */
    py_object *stripped = py.PyObject_CallMethod(source, "lstrip", "s", " \t");
    return py.Py_BuildValue("(Nss)", stripped, string_file, "eval");
}

/*
 * exec and eval never show the code that they make of a string, so here it is compiled for them.
 * That is done only in a run that may show lines.
 */
static PY_BUILTIN(run_string, py_object *keywords, py_builtin *run)
{
    enum { MOST_ARGUMENTS = 3 };
    if (count < 1 || count > MOST_ARGUMENTS || CPYTHON_TYPE(arguments[0]) == py.code_type)
        return run(self, arguments, count, keywords);
    if (CPYTHON_TYPE(arguments[0]) != py.text_type ||
        !(lines_are_wanted || module_named("mpyprof"))) {
        source_text_keep(string_file, NULL);
        return run(self, arguments, count, keywords);
    }
    py_object *request = compile_request(run, arguments[0]);
    py_object *passed[MOST_ARGUMENTS];
    py_object *code = NULL;
    for (ssize_t i = 0; request && i < MOST_ARGUMENTS; i++)
        passed[i] = py.PyTuple_GetItem(request, i);
    if (request)
        code = compile_and_keep(self, passed, MOST_ARGUMENTS, NULL);
    py.Py_DecRef(request);
    if (!code) {
        /* The program gets the error from the function that it called. */
        py.PyErr_Clear();
        return run(self, arguments, count, keywords);
    }
    /* The values of keyword arguments follow the others. */
    bool takes_keywords = py.layout.minor >= (run == evaluate ? 13 : 11);
    ssize_t total = count;
    if (takes_keywords && keywords)
        total += py.PyTuple_Size(keywords);
    py_object *result;
    if (total > MOST_ARGUMENTS) {
        result = run(self, arguments, count, keywords);
    } else {
        passed[0] = code;
        for (ssize_t i = 1; i < total; i++)
            passed[i] = arguments[i];
        result = run(self, passed, count, keywords);
    }
    py.Py_DecRef(code);
    return result;
}

static PY_BUILTIN(execute_and_keep, py_object *keywords)
{
    return run_string(self, arguments, count, keywords, execute);
}

static PY_BUILTIN(evaluate_and_keep, py_object *keywords)
{
    return run_string(self, arguments, count, keywords, evaluate);
}

/* After -c, sys.argv has as many words as the command and those that follow it. */
static void keep_command(py_object *words)
{
    char *line = malloc(COMMAND_LINE_BYTES);
    if (!line)
        return;
    size_t at = file_read_text("/proc/self/cmdline", line, COMMAND_LINE_BYTES);
    if (at >= COMMAND_LINE_BYTES - 1)
        at = 0;
    for (ssize_t left = py.PyList_Size(words); left > 0 && at; left--)
        for (at--; at && line[at - 1];)
            at--;
    if (at) {
        const char *command = line + at;
        /* The command may be joined to its option, as in -cpass. */
        if (command[0] == '-' && strchr(command, 'c'))
            command = strchr(command, 'c') + 1;
        lines_are_wanted |= strstr(command, "mpyprof") || strstr(command, "@profile");
        source_text_assign(string_file, SOURCE_TEXT_ANY_CODE,
                           source_text_keep(string_file, command));
    }
    free(line);
}

void generated_code_follow(void)
{
    lines_are_wanted = (settings.mode & MODE_SAMPLE) || settings.lines[0];
    if (!compile) {
        compile = cpython_replace_builtin("builtins", "compile", compile_and_keep);
        if (compile) {
            execute = cpython_replace_builtin("builtins", "exec", execute_and_keep);
            evaluate = cpython_replace_builtin("builtins", "eval", evaluate_and_keep);
            name_cached_code =
                cpython_replace_builtin("_imp", "_fix_co_filename", name_cached_code_and_keep);
        }
    }
    py_object *words = py.PySys_GetObject("argv");
    py_object *first = words ? py.PyList_GetItem(words, 0) : NULL;
    const char *script = NULL;
    if (first && CPYTHON_TYPE(first) == py.text_type)
        script = py.PyUnicode_AsUTF8(first);
    source_text_start(script);
    if (script && strcmp(script, "-c") == 0)
        keep_command(words);
    py.PyErr_Clear();
}
