#include "pyhooks/cpython.h"

#include "common/text.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct cpython py;

static void *find(const char *name, const char *newer_name, bool *all_found)
{
    void *address = newer_name[0] ? dlsym(RTLD_DEFAULT, newer_name) : NULL;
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
    py.layout = py.known ? *layout : (struct cpython_layout){.minor = minor};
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
        py.none = find("_Py_NoneStruct", "", &all_found);
        py.code_type = find("PyCode_Type", "", &all_found);
        const char *version = py.Py_GetVersion();
        TEXT_SET(py.version, "%.*s", (int)strcspn(version, " "), version);
        int minor = text_starts_with(version, "3.") ? (int)strtol(version + 2, NULL, 10) : 0;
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

long cpython_integer_attribute(py_object *object, const char *name)
{
    py_object *attribute = py.PyObject_GetAttrString(object, name);
    long value = attribute ? py.PyLong_AsLong(attribute) : 0;
    py.Py_DecRef(attribute);
    py.PyErr_Clear();
    return value;
}

py_object *cpython_new_function(struct py_method *method)
{
    method->flags = PY_METHOD_FASTCALL;
    return py.PyCMethod_New(method, NULL, NULL, NULL);
}
