#include "pyhooks/cpython.h"

#include "common/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct cpython py;

static void *find(const char *name, const char *newer_name, bool *all_found)
{
    void *address = NULL;
    if (newer_name[0])
        address = dlsym(RTLD_DEFAULT, newer_name);
    if (!address)
        address = dlsym(RTLD_DEFAULT, name);
    *all_found &= address != NULL;
    return address;
}

static void choose_layout(int minor, const char *release_level)
{
    bool free_threaded = dlsym(RTLD_DEFAULT, "_Py_DecRefShared");
    bool traces_references = dlsym(RTLD_DEFAULT, "_Py_ForgetReference") && minor < 13;
    /* Structures still change between an alpha or beta and the release. */
    bool early = *release_level == 'a' || *release_level == 'b';
    const struct cpython_layout *layout = cpython_layout_of(minor, free_threaded);
    py.known = layout && !traces_references && !early;
    if (py.known)
        py.layout = *layout;
    else
        py.layout = (struct cpython_layout){.minor = minor};
    if (free_threaded)
        TEXT_ADD(py.version, "t");
}

enum cpython_presence cpython_find(void)
{
    enum cpython_presence presence = CPYTHON_ABSENT;
    if (dlsym(RTLD_DEFAULT, "Py_GetVersion")) {
        bool all_found = true;
#define X(result, name, parameters, newer_name) \
    py.name = (__typeof__(py.name))find(#name, newer_name, &all_found);
        CPYTHON_FUNCTIONS(X)
#undef X
#define X(name, symbol) py.name = find(#symbol, "", &all_found);
        CPYTHON_OBJECTS(X)
#undef X
        const char *version = py.Py_GetVersion();
        TEXT_SET(py.version, "%.*s", (int)strcspn(version, " "), version);
        int minor = 0;
        if (text_starts_with(version, "3."))
            minor = (int)strtol(version + 2, NULL, 10);
        choose_layout(minor, version + strspn(version, "0123456789."));
        presence = all_found && minor >= 9 ? CPYTHON_USABLE : CPYTHON_UNUSABLE;
    }
    dlerror(); /* the program must not find our failed look-ups there */
    return presence;
}

bool cpython_take_text(py_object *object, char *text, size_t size)
{
    /* A file name that is not UTF-8 gets its bytes back; other lone surrogates are spelt out. */
    static const char *const error_handlers[] = {"surrogateescape", "backslashreplace"};
    py_object *bytes = NULL;
    for (size_t i = 0; i < COUNT_OF(error_handlers) && object && !bytes; i++) {
        py.PyErr_Clear();
        bytes = py.PyUnicode_AsEncodedString(object, "utf-8", error_handlers[i]);
    }
    py.PyErr_Clear();
    text_format(text, size, "%s", bytes ? py.PyBytes_AsString(bytes) : "");
    py.Py_DecRef(bytes);
    py.Py_DecRef(object);
    return bytes;
}

bool cpython_text_attribute(py_object *object, const char *name, char *text, size_t size)
{
    return cpython_take_text(py.PyObject_GetAttrString(object, name), text, size);
}

long cpython_integer_attribute(py_object *object, const char *name)
{
    py_object *attribute = py.PyObject_GetAttrString(object, name);
    long value = 0;
    if (attribute)
        value = py.PyLong_AsLong(attribute);
    py.Py_DecRef(attribute);
    py.PyErr_Clear();
    return value;
}

py_object *cpython_new_function(struct py_method *method)
{
    method->flags |= PY_METHOD_FASTCALL;
    return py.PyCMethod_New(method, NULL, NULL, NULL);
}

bool cpython_succeeded(py_object *result)
{
    py.Py_DecRef(result);
    py.PyErr_Clear();
    return result;
}

py_object *cpython_run(const char *source, const char *file, const char *module)
{
    py_object *code = py.Py_CompileString(source, file, PY_FILE_INPUT);
    py_object *globals = NULL;
    py_object *result = NULL;
    if (code)
        globals =
            py.Py_BuildValue("{sssO}", "__name__", module, "__builtins__", py.PyEval_GetBuiltins());
    if (globals)
        result = py.PyEval_EvalCode(code, globals, globals);
    bool ran = cpython_succeeded(result);
    py.Py_DecRef(code);
    if (ran)
        return globals;
    py.Py_DecRef(globals);
    return NULL;
}

void *cpython_replace_function(py_object *owner, const char *name, void *replacement)
{
    py_object *builtin = NULL;
    if (py.known)
        builtin = cpython_attribute(owner, name);
    void *original = NULL;
    if (builtin && CPYTHON_TYPE(builtin) == py.builtin_type) {
        struct py_method *method = CPYTHON_MEMBER(struct py_method *, builtin, PY_BUILTIN_METHOD);
        original = (void *)method->function;
        method->function = (py_fast_function *)replacement;
    }
    cpython_succeeded(builtin);
    return original;
}

void *cpython_replace_builtin(const char *module, const char *name, void *replacement)
{
    return cpython_replace_function(py.PyDict_GetItemString(py.PyImport_GetModuleDict(), module),
                                    name, replacement);
}

bool cpython_type_is(py_object *type, const char *name)
{
    const char *full = CPYTHON_MEMBER(const char *, type, PY_TYPE_NAME);
    const char *dot = strrchr(full, '.');
    return strcmp(full, name) == 0 || (dot && strcmp(dot + 1, name) == 0);
}

struct cpython_error cpython_set_error_aside(void)
{
    struct cpython_error error = {.number = errno};
    py.PyErr_Fetch(&error.type, &error.value, &error.traceback);
    return error;
}

void cpython_put_error_back(struct cpython_error error)
{
    py.PyErr_Restore(error.type, error.value, error.traceback);
    errno = error.number;
}
