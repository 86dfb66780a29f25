/*
 * CPython without its headers: the functions found in the running interpreter, and the one table
 * of what differs between versions. The functions need the GIL unless CPython says otherwise.
 */
#ifndef MPYPROF_CPYTHON_H
#define MPYPROF_CPYTHON_H

#include "common/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct py_object py_object;
typedef py_object *py_frame_evaluator(void *thread, void *frame, int throwing);
typedef int py_profiler(py_object *self, py_object *frame, int event, py_object *argument);
typedef py_object *py_fast_function(py_object *self, py_object *const *arguments, ssize_t count);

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
    PY_METHOD_FASTCALL = 0x80,
    PY_FILE_INPUT = 257,
    PY_CODE_OPTIMIZED = 0x1,
    PY_CODE_RESUMABLE = 0x20 | 0x80 | 0x200, /* generators, coroutines, asynchronous generators */
    PY_FRAME_OWNED_BY_GENERATOR = 1,
    PY_TRACE_CALL = 0,
    PY_TRACE_RETURN = 3,
};

/* Byte offsets in CPython's structures; 0 where one is not needed or not known. */
struct cpython_layout {
    int minor;
    bool free_threaded;
    size_t code_extra, code_flags;
    size_t frame_code, frame_globals, frame_owner;
    size_t thread_profiler;
    size_t function_vectorcall;
};

/* NULL for a version that is not in the table. */
const struct cpython_layout *cpython_layout_of(int minor, bool free_threaded);

/* Each row: result, name, parameters, and a newer name that is tried first. */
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
    X(py_object *, PyDict_New, (void), "") \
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
    X(py_object *, PyEval_GetGlobals, (void), "") \
    X(void, PyEval_SetProfile, (py_profiler *, py_object *), "") \
    X(py_object *, PyFrame_GetCode, (py_object *), "") \
    X(void *, PyInterpreterState_Get, (void), "") \
    X(void *, PyInterpreterState_Main, (void), "") \
    X(ssize_t, _PyEval_RequestCodeExtraIndex, (void (*)(void *)), \
      "PyUnstable_Eval_RequestCodeExtraIndex") \
    X(int, _PyCode_GetExtra, (py_object *, ssize_t, void **), "PyUnstable_Code_GetExtra") \
    X(int, _PyCode_SetExtra, (py_object *, ssize_t, void *), "PyUnstable_Code_SetExtra")

struct cpython {
    struct cpython_layout layout;
    bool known;
    char version[32];
    py_object *none;
    void *code_type;
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define X(result, name, parameters, newer_name) result(*name) parameters;
    CPYTHON_FUNCTIONS(X)
#undef X
};

extern HIDDEN struct cpython py;

enum cpython_presence { CPYTHON_ABSENT, CPYTHON_UNUSABLE, CPYTHON_USABLE };

/* Fills `py` from the process's global symbols. Needs no GIL, nor a started interpreter. */
enum cpython_presence cpython_find(void);

#define CPYTHON_FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))

/* Copies a str, whose reference it takes over. False, with no error set, if it is not one. */
bool cpython_take_text(py_object *object, char *text, size_t size);
long cpython_integer_attribute(py_object *object, const char *name);
/* A new reference to a builtin function, or NULL. `method` must outlive it. */
py_object *cpython_new_function(struct py_method *method);

#endif
