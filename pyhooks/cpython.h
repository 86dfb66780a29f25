/*
 * This module reaches CPython without its headers, through the functions found in the running
 * interpreter and the one table of what differs between versions. The functions need the GIL unless
 * CPython says otherwise.
 */
#pragma once

#include "common/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct py_object py_object;
typedef py_object *py_frame_evaluator(void *thread, void *frame, int throwing);
typedef int py_profiler(py_object *self, py_object *frame, int event, py_object *argument);
typedef py_object *py_fast_function(py_object *self, py_object *const *arguments, ssize_t count);

/* The head of a py_fast_function, which need not use its parameters. More may follow the name. */
#define PY_BUILTIN(name, ...) \
    py_object *name(__attribute__((unused)) py_object *self, \
                    __attribute__((unused)) py_object *const *arguments, \
                    __attribute__((unused)) ssize_t count, ##__VA_ARGS__)

struct py_method {
    const char *name;
    py_fast_function *function;
    int flags;
    const char *doc;
};

struct py_inittab {
    const char *name;
    py_object *(*initialise)(void);
};

struct py_code_extra {
    ssize_t size;
    void *values[];
};

enum {
    PY_METHOD_KEYWORDS = 0x2,
    PY_METHOD_FASTCALL = 0x80,
    PY_FILE_INPUT = 257,
    PY_CODE_OPTIMIZED = 0x1,
    PY_CODE_RESUMABLE = 0x20 | 0x80 | 0x200, /* generators, coroutines, asynchronous generators */
    PY_FRAME_OWNED_BY_GENERATOR = 1,
    PY_FRAME_OWNED_BY_OBJECT = 2, /* any higher owner marks an entry into the interpreter */
    PY_TYPE_HAS_VECTORCALL = 1 << 11,
    PY_THREAD_NEXT = 8,       /* byte offsets */
    PY_C_FRAME_PREVIOUS = 16, /* in 3.11 */
    PY_TEXT_WIDTH = 0x7,
    PY_TEXT_COMPACT = 0x8,
    PY_TEXT_ASCII = 0x10,
};

enum {
    PY_TRACE_CALL = 0,
    PY_TRACE_LINE = 2,
    PY_TRACE_RETURN,
    PY_TRACE_C_CALL,
    PY_TRACE_C_EXCEPTION,
    PY_TRACE_C_RETURN,
};

/* Byte offsets from the end of an object's header, the same in every known version. */
enum {
    PY_OBJECT_TYPE = -8,
    PY_OBJECT_SIZE = 0,
    PY_TEXT_STATE = 16,
    PY_BYTES_DATA = 16,
    PY_TYPE_NAME = 8,
    PY_TYPE_BASIC_SIZE = 16,
    PY_TYPE_DEALLOCATE = 32,
    PY_TYPE_CALL = 112,
    PY_TYPE_FLAGS = 152,
    PY_TYPE_BASE = 240,
    PY_TYPE_NEW = 296,
    PY_BUILTIN_METHOD = 0,
    PY_BUILTIN_SELF = 8,
    PY_BUILTIN_VECTORCALL = 32,
    PY_DESCRIPTOR_METHOD = 24,
    PY_BOUND_FUNCTION = 0,
    PY_UFUNC_NAME = 40, /* numpy's */
    PY_FRAME_DATA = 8,  /* of a frame object, from 3.11 on */
};

/* Byte offsets in CPython's structures, and their sizes. 0 where a version has no such field. */
struct cpython_layout {
    int minor;
    bool free_threaded;
    size_t code_extra;
    size_t code_flags;
    size_t code_name;
    size_t code_file;
    size_t code_first_line;
    size_t code_line_table;
    size_t code_first_traced;
    size_t code_instructions;
    size_t code_copies;
    size_t code_bytecode;
    size_t code_constants;
    size_t code_names;
    size_t frame_code;
    size_t frame_previous;
    size_t frame_globals;
    size_t frame_instruction;
    size_t frame_owner;
    size_t frame_is_entry;
    size_t frame_copy;
    size_t frame_line; /* of a frame object that is being traced */
    size_t thread_frame;
    size_t c_frame_current;
    size_t thread_profiler;
    size_t thread_tracer;
    size_t thread_descriptor;
    size_t object_bytes;
    size_t ascii_bytes;
    size_t wide_bytes;
};

/* Where the PY_TEXT_ bits begin in a str's state. */
static inline int cpython_text_state_shift(const struct cpython_layout *layout)
{
    return layout->free_threaded && layout->minor >= 14 ? 8 : 2;
}

/* Returns NULL for a version that is not in the table. */
const struct cpython_layout *cpython_layout_of(int minor, bool free_threaded);

/* Each row has a result, a name, parameters, and a newer name that is tried first. */
#define CPYTHON_FUNCTIONS(X) \
    X(int, Py_IsInitialized, (void), "") \
    X(const char *, Py_GetVersion, (void), "") \
    X(int, Py_AddPendingCall, (int (*)(void *), void *), "") \
    X(int, Py_AtExit, (void (*)(void)), "") \
    X(void, Py_IncRef, (py_object *), "") \
    X(void, Py_DecRef, (py_object *), "") \
    X(void, PyErr_Fetch, (py_object **, py_object **, py_object **), "") \
    X(void, PyErr_Restore, (py_object *, py_object *, py_object *), "") \
    X(void, PyErr_Clear, (void), "") \
    X(py_object *, PyObject_GetAttrString, (py_object *, const char *), "") \
    X(py_object *, PyObject_CallMethod, (py_object *, const char *, const char *, ...), "") \
    X(py_object *, PyObject_CallNoArgs, (py_object *), "") \
    X(py_object *, PyUnicode_AsEncodedString, (py_object *, const char *, const char *), "") \
    X(int, PyUnicode_CompareWithASCIIString, (py_object *, const char *), "") \
    X(char *, PyBytes_AsString, (py_object *), "") \
    X(long, PyLong_AsLong, (py_object *), "") \
    X(py_object *, PyDict_GetItemString, (py_object *, const char *), "") \
    X(int, PyDict_DelItemString, (py_object *, const char *), "") \
    X(ssize_t, PyTuple_Size, (py_object *), "") \
    X(py_object *, PyTuple_GetItem, (py_object *, ssize_t), "") \
    X(int, PyList_Append, (py_object *, py_object *), "") \
    X(int, PyObject_IsInstance, (py_object *, void *), "") \
    X(py_object *, PyCMethod_New, (struct py_method *, py_object *, py_object *, void *), "") \
    X(py_object *, PySys_GetObject, (const char *), "") \
    X(py_object *, PyImport_GetModuleDict, (void), "") \
    X(py_object *, PyImport_ImportModule, (const char *), "") \
    X(py_object *, Py_CompileString, (const char *, const char *, int), "") \
    X(py_object *, PyEval_EvalCode, (py_object *, py_object *, py_object *), "") \
    X(py_object *, PyEval_GetBuiltins, (void), "") \
    X(py_object *, PyEval_GetGlobals, (void), "") \
    X(void, PyEval_SetProfile, (py_profiler *, py_object *), "") \
    X(void, PyEval_SetTrace, (py_profiler *, py_object *), "") \
    X(void *, PyEval_SaveThread, (void), "") \
    X(void, PyEval_RestoreThread, (void *), "") \
    X(py_object *, PyErr_Occurred, (void), "") \
    X(py_object *, PyCapsule_New, (void *, const char *, void (*)(py_object *)), "") \
    X(void *, PyCapsule_GetPointer, (py_object *, const char *), "") \
    X(py_object *, PyWeakref_NewRef, (py_object *, py_object *), "") \
    X(py_object *, PyDict_Values, (py_object *), "") \
    X(ssize_t, PyObject_Hash, (py_object *), "") \
    X(void *, PyThreadState_Get, (void), "") \
    X(void *, PyGILState_GetThisThreadState, (void), "") \
    X(py_object *, Py_BuildValue, (const char *, ...), "") \
    X(py_object *, PyObject_Call, (py_object *, py_object *, py_object *), "") \
    X(py_object *, PyObject_Str, (py_object *), "") \
    X(const char *, PyUnicode_AsUTF8, (py_object *), "") \
    X(py_object *, PyUnicode_DecodeUTF8, (const char *, ssize_t, const char *), "") \
    X(py_object *, PyUnicode_DecodeFSDefault, (const char *), "") \
    X(py_object *, PyObject_CallFunction, (py_object *, const char *, ...), "") \
    X(py_object *, PyList_New, (ssize_t), "") \
    X(ssize_t, PyList_Size, (py_object *), "") \
    X(py_object *, PyList_GetItem, (py_object *, ssize_t), "") \
    X(int, PyDict_SetItemString, (py_object *, const char *, py_object *), "") \
    X(py_object *, PyModule_New, (const char *), "") \
    X(py_object *, PyModule_GetDict, (py_object *), "") \
    X(py_object *, PyImport_AddModule, (const char *), "") \
    X(py_object *, PyDescr_NewMethod, (void *, struct py_method *), "") \
    X(void, PyErr_SetString, (py_object *, const char *), "") \
    X(py_object *, PyObject_GetAttr, (py_object *, py_object *), "") \
    X(int, PyObject_SetAttr, (py_object *, py_object *, py_object *), "") \
    X(int, PyObject_SetAttrString, (py_object *, const char *, py_object *), "") \
    X(py_object *, PyObject_GetItem, (py_object *, py_object *), "") \
    X(py_object *, PyObject_GetIter, (py_object *), "") \
    X(py_object *, PyIter_Next, (py_object *), "") \
    X(ssize_t, PyObject_Size, (py_object *), "") \
    X(py_object *, PyObject_Repr, (py_object *), "") \
    X(void, PyObject_Free, (void *), "") \
    X(void, PyObject_ClearWeakRefs, (py_object *), "") \
    X(py_object *, PyMethod_New, (py_object *, py_object *), "") \
    X(py_object *, PyMemoryView_FromObject, (py_object *), "") \
    X(py_object *, PyTuple_New, (ssize_t), "") \
    X(int, PyTuple_SetItem, (py_object *, ssize_t, py_object *), "") \
    X(py_object *, PyType_FromSpec, (void *), "") \
    X(py_object *, PyType_GenericAlloc, (py_object *, ssize_t), "") \
    X(py_object *, PyUnicode_InternFromString, (const char *), "") \
    X(void *, PyInterpreterState_Get, (void), "") \
    X(void *, PyInterpreterState_ThreadHead, (void *), "") \
    X(void *, PyInterpreterState_Main, (void), "") \
    X(py_object *, PyInterpreterState_GetDict, (void *), "") \
    X(ssize_t, _PyEval_RequestCodeExtraIndex, (void (*)(void *)), \
      "PyUnstable_Eval_RequestCodeExtraIndex") \
    X(int, _PyCode_GetExtra, (py_object *, ssize_t, void **), "PyUnstable_Code_GetExtra") \
    X(int, _PyCode_SetExtra, (py_object *, ssize_t, void *), "PyUnstable_Code_SetExtra")

/* Each row has our name, and the symbol. */
#define CPYTHON_OBJECTS(X) \
    X(none, _Py_NoneStruct) \
    X(object_type, PyBaseObject_Type) \
    X(code_type, PyCode_Type) \
    X(text_type, PyUnicode_Type) \
    X(bytes_type, PyBytes_Type) \
    X(integer_type, PyLong_Type) \
    X(boolean_type, PyBool_Type) \
    X(float_type, PyFloat_Type) \
    X(complex_type, PyComplex_Type) \
    X(tuple_type, PyTuple_Type) \
    X(builtin_type, PyCFunction_Type) \
    X(builtin_with_class_type, PyCMethod_Type) \
    X(descriptor_type, PyMethodDescr_Type) \
    X(bound_type, PyMethod_Type) \
    X(type_error_address, PyExc_TypeError)

struct cpython {
    struct cpython_layout layout;
    bool known;
    char version[32];
#define X(name, symbol) py_object *name; /* NOLINT(bugprone-macro-parentheses) */
    CPYTHON_OBJECTS(X)
#undef X
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define X(result, name, parameters, newer_name) result(*name) parameters;
    CPYTHON_FUNCTIONS(X)
#undef X
};

extern HIDDEN struct cpython py;

enum cpython_presence { CPYTHON_ABSENT, CPYTHON_UNUSABLE, CPYTHON_USABLE };

/* Fills `py` from the process's global symbols. It needs no GIL, nor a started interpreter. */
enum cpython_presence cpython_find(void);

#define CPYTHON_FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))

/*
 * This takes one of the offsets that count from the end of the header. It is only for a known
 * version.
 */
#define CPYTHON_MEMBER(type, object, offset) \
    CPYTHON_FIELD(type, object, (ssize_t)py.layout.object_bytes + (offset))
#define CPYTHON_TYPE(object) CPYTHON_MEMBER(py_object *, object, PY_OBJECT_TYPE)

/*
 * Copies a str, whose reference it takes over. It returns false, with no error set, if the object
 * is no str.
 */
bool cpython_take_text(py_object *object, char *text, size_t size);
/* Copies an attribute that is a str. The text is empty if there is none. */
bool cpython_text_attribute(py_object *object, const char *name, char *text, size_t size);
long cpython_integer_attribute(py_object *object, const char *name);
/* A new reference to a builtin function, or NULL. `method` must outlive it. */
py_object *cpython_new_function(struct py_method *method);
/* Lets go of a call's result, and clears any error. Returns whether there was a result. */
bool cpython_succeeded(py_object *result);
/*
 * Runs source in a new namespace, and returns the namespace. If that fails, it returns NULL with no
 * error set.
 */
py_object *cpython_run(const char *source, const char *file, const char *module);
/* Replaces the C function of a module's builtin. Returns the old one, or NULL. */
void *cpython_replace_function(py_object *owner, const char *name, void *replacement);
/* Does as cpython_replace_function does, for an imported module by its name. */
void *cpython_replace_builtin(const char *module, const char *name, void *replacement);
/* Whether `name` is the class's own, as tp_name has it. It is only for a known version. */
bool cpython_type_is(py_object *type, const char *name);

static inline py_object *cpython_none(void)
{
    py.Py_IncRef(py.none);
    return py.none;
}

/* The next three pass NULL on, so that a chain of look-ups needs only one test, at its end. */

/* Returns a new reference. */
static inline py_object *cpython_attribute(py_object *object, const char *name)
{
    if (!object)
        return NULL;
    return py.PyObject_GetAttrString(object, name);
}

/* Returns a borrowed reference. */
static inline py_object *cpython_item(py_object *dictionary, const char *name)
{
    if (!dictionary)
        return NULL;
    return py.PyDict_GetItemString(dictionary, name);
}

/* Returns a borrowed reference. */
static inline py_object *cpython_globals(py_object *module)
{
    if (!module)
        return NULL;
    return py.PyModule_GetDict(module);
}

struct cpython_error {
    py_object *type;
    py_object *value;
    py_object *traceback;
    int number; /* errno */
};

/*
 * These two go around work of ours in the middle of the program's, so that the work changes neither
 * the pending exception nor errno.
 */
struct cpython_error cpython_set_error_aside(void);
void cpython_put_error_back(struct cpython_error error);
