/*
 * This program checks cpython_layouts.c's row, and cpython.h's constants, against one Python's own
 * headers.
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#include <internal/pycore_gil.h>

#include "pyhooks/cpython.h"
#include "pyhooks/gil_layout.h"
#include "tests/unit/check.h"

#ifndef Py_GIL_DISABLED
#define Py_GIL_DISABLED 0
#endif

static struct cpython_layout layout;

static void compare(const char *name, size_t listed, size_t real)
{
    if (listed != real)
        printf(".%s = %zu, ", name, real);
    check_failures += listed != real;
}

#define IS(name, value) compare(#name, layout.name, value)
#define AT(name, type, field) IS(name, offsetof(type, field))
#define AFTER_HEADER(offset, type, field) \
    CHECK(sizeof(PyObject) + (offset) == offsetof(type, field))

static void check_code(void)
{
    AT(code_extra, PyCodeObject, co_extra);
    AT(code_constants, PyCodeObject, co_consts);
    AT(code_names, PyCodeObject, co_names);
    AT(code_flags, PyCodeObject, co_flags);
    AT(code_file, PyCodeObject, co_filename);
    AT(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
    AT(code_line_table, PyCodeObject, co_lnotab);
#else
    AT(code_line_table, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION < 11
    AT(code_name, PyCodeObject, co_name);
    AT(code_bytecode, PyCodeObject, co_code);
#else
    AT(code_name, PyCodeObject, co_qualname);
    AT(code_first_traced, PyCodeObject, _co_firsttraceable);
    AT(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if Py_GIL_DISABLED && PY_MINOR_VERSION >= 14
    AT(code_copies, PyCodeObject, co_tlbc);
    AT(frame_copy, _PyInterpreterFrame, tlbc_index);
    CHECK(offsetof(_PyCodeArray, entries) == offsetof(struct py_code_extra, values));
#endif
}

static void check_frames(void)
{
    AT(thread_descriptor, PyThreadState, thread_id);
    CHECK(PY_THREAD_NEXT == offsetof(PyThreadState, next));
#if PY_MINOR_VERSION < 11
    AT(thread_frame, PyThreadState, frame);
    AT(frame_previous, PyFrameObject, f_back);
    AT(frame_code, PyFrameObject, f_code);
    AT(frame_globals, PyFrameObject, f_globals);
    AT(frame_instruction, PyFrameObject, f_lasti);
#else
    AT(frame_previous, _PyInterpreterFrame, previous);
    AT(frame_globals, _PyInterpreterFrame, f_globals);
    AT(frame_owner, _PyInterpreterFrame, owner);
    CHECK((int)PY_FRAME_OWNED_BY_GENERATOR == (int)FRAME_OWNED_BY_GENERATOR);
    CHECK((int)PY_FRAME_OWNED_BY_OBJECT == (int)FRAME_OWNED_BY_FRAME_OBJECT);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    AT(thread_frame, PyThreadState, cframe);
    AT(c_frame_current, _PyCFrame, current_frame);
    AT(frame_code, _PyInterpreterFrame, f_code);
    AT(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    AT(thread_frame, PyThreadState, current_frame);
    AT(frame_code, _PyInterpreterFrame, f_executable);
    AT(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    AT(frame_is_entry, _PyInterpreterFrame, is_entry);
    CHECK(PY_C_FRAME_PREVIOUS == offsetof(_PyCFrame, previous));
    AFTER_HEADER(PY_FRAME_DATA, PyFrameObject, f_frame);
#endif
#if PY_MINOR_VERSION < 12
    AT(thread_profiler, PyThreadState, c_profilefunc);
    AT(frame_line, PyFrameObject, f_lineno);
    AT(thread_tracer, PyThreadState, c_tracefunc);
#endif
}

static void check_objects(void)
{
    IS(object_bytes, sizeof(PyObject));
    IS(ascii_bytes, sizeof(PyASCIIObject));
    IS(wide_bytes, sizeof(PyCompactUnicodeObject));
    AFTER_HEADER(PY_OBJECT_TYPE, PyObject, ob_type);
    AFTER_HEADER(PY_OBJECT_SIZE, PyVarObject, ob_size);
    AFTER_HEADER(PY_OBJECT_SIZE, PyASCIIObject, length);
    AFTER_HEADER(PY_TEXT_STATE, PyASCIIObject, state);
    AFTER_HEADER(PY_BYTES_DATA, PyBytesObject, ob_sval);
    AFTER_HEADER(PY_TYPE_NAME, PyTypeObject, tp_name);
    AFTER_HEADER(PY_TYPE_DEALLOCATE, PyTypeObject, tp_dealloc);
    AFTER_HEADER(PY_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    AFTER_HEADER(PY_TYPE_NEW, PyTypeObject, tp_new);
    AFTER_HEADER(PY_TYPE_CALL, PyTypeObject, tp_call);
    AFTER_HEADER(PY_TYPE_FLAGS, PyTypeObject, tp_flags);
    AFTER_HEADER(PY_TYPE_BASE, PyTypeObject, tp_base);
    AFTER_HEADER(PY_BUILTIN_METHOD, PyCFunctionObject, m_ml);
    AFTER_HEADER(PY_BUILTIN_SELF, PyCFunctionObject, m_self);
    AFTER_HEADER(PY_BUILTIN_VECTORCALL, PyCFunctionObject, vectorcall);
    AFTER_HEADER(PY_DESCRIPTOR_METHOD, PyMethodDescrObject, d_method);
    AFTER_HEADER(PY_BOUND_FUNCTION, PyMethodObject, im_func);

    PyASCIIObject text = {.state = {.kind = 2, .compact = 1, .ascii = 1}};
    uint32_t state;
    memcpy(&state, &text.state, sizeof state);
    CHECK(state >> cpython_text_state_shift(&layout) == (2 | PY_TEXT_COMPACT | PY_TEXT_ASCII));
}

#define IN_GIL(ours, theirs) \
    CHECK(Py_GIL_DISABLED || \
          offsetof(struct py_gil, ours) == offsetof(struct _gil_runtime_state, theirs))

static void check_gil(void)
{
    IN_GIL(last_holder, last_holder);
    IN_GIL(is_locked, locked);
    IN_GIL(released, cond);
    IN_GIL(mutex, mutex);
}

int main(void)
{
    if (cpython_layout_of(PY_MINOR_VERSION, Py_GIL_DISABLED))
        layout = *cpython_layout_of(PY_MINOR_VERSION, Py_GIL_DISABLED);
    check_code();
    check_frames();
    check_objects();
    check_gil();
    CHECK(PY_METHOD_FASTCALL == METH_FASTCALL && PY_METHOD_KEYWORDS == METH_KEYWORDS);
    CHECK(PY_FILE_INPUT == Py_file_input && PY_TYPE_HAS_VECTORCALL == Py_TPFLAGS_HAVE_VECTORCALL);
    CHECK(PY_CODE_RESUMABLE == (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR));
    CHECK(PY_CODE_OPTIMIZED == CO_OPTIMIZED && PY_TRACE_RETURN == PyTrace_RETURN);
    CHECK(PY_TRACE_LINE == PyTrace_LINE && PY_TRACE_C_CALL == PyTrace_C_CALL);
    CHECK(PY_TRACE_C_RETURN == PyTrace_C_RETURN && PY_TRACE_C_EXCEPTION == PyTrace_C_EXCEPTION);
    CHECK(sizeof(struct py_method) == sizeof(PyMethodDef) &&
          sizeof(struct py_inittab) == sizeof(struct _inittab));
    return check_failures != 0;
}
