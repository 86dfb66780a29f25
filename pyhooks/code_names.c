#include "pyhooks/code_names.h"

#include "common/text.h"
#include "format/spool_format.h"
#include "lib/functions.h"

#include <errno.h>
#include <string.h>

/* Before 3.11 code has no qualified name, so enclosing code leaves these in its children's slots.
 */
#define ENCLOSING_SHIFT 32
#define ENCLOSING_HAS_LOCALS (UINT64_C(1) << 63)

ssize_t code_names_index;

bool code_names_start(void)
{
    code_names_index = py._PyEval_RequestCodeExtraIndex(NULL);
    return code_names_index >= 0;
}

static void store(py_object *code, uint64_t value)
{
    py._PyCode_SetExtra(code, code_names_index, (void *)(uintptr_t)value);
}

static void qualify(py_object *code, const char *own_name, char *name, size_t size)
{
    void *slot = NULL;
    py._PyCode_GetExtra(code, code_names_index, &slot);
    uint64_t note = (uintptr_t)slot;
    functions_copy_name((uint32_t)((note & ~ENCLOSING_HAS_LOCALS) >> ENCLOSING_SHIFT), name, size);
    const char *joint = !name[0] ? "" : note & ENCLOSING_HAS_LOCALS ? ".<locals>." : ".";
    text_append(name, size, "%s%s", joint, own_name);
}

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
            store(constant,
                  (uint64_t)function << ENCLOSING_SHIFT | (has_locals ? ENCLOSING_HAS_LOCALS : 0));
    }
    py.Py_DecRef(constants);
}

uint32_t code_names_learn(py_object *code, py_object *globals)
{
    int saved_errno = errno;
    py_object *type, *value, *traceback;
    py.PyErr_Fetch(&type, &value, &traceback);

    char name[SPOOL_NAME_BYTES], file[SPOOL_NAME_BYTES], module[256], own_name[256];
    bool qualified =
        cpython_take_text(py.PyObject_GetAttrString(code, "co_qualname"), name, sizeof name);
    if (!qualified) {
        cpython_take_text(py.PyObject_GetAttrString(code, "co_name"), own_name, sizeof own_name);
        qualify(code, own_name, name, sizeof name);
    }
    cpython_take_text(py.PyObject_GetAttrString(code, "co_filename"), file, sizeof file);
    if (!globals)
        globals = py.PyEval_GetGlobals();
    py_object *module_name = globals ? py.PyDict_GetItemString(globals, "__name__") : NULL;
    py.Py_IncRef(module_name);
    cpython_take_text(module_name, module, sizeof module);
    int line = (int)cpython_integer_attribute(code, "co_firstlineno");

    uint32_t function = functions_intern(FUNCTION_PYTHON, name, file, line, module);
    store(code, function);
    if (!qualified)
        tell_nested_code(code, own_name, function);

    py.PyErr_Restore(type, value, traceback);
    errno = saved_errno;
    return function;
}
