/* Checks cpython_layouts.c's row, and cpython.h's constants, against one Python's own headers. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION == 11
#include <internal/pycore_frame.h>
#endif

#include "pyhooks/cpython.h"
#include "tests/unit/check.h"

#ifndef Py_GIL_DISABLED
#define Py_GIL_DISABLED 0
#endif

int main(void)
{
    const struct cpython_layout *layout = cpython_layout_of(PY_MINOR_VERSION, Py_GIL_DISABLED);
    if (!layout)
        return 1;
    CHECK(layout->code_extra == offsetof(PyCodeObject, co_extra));
#if PY_MINOR_VERSION >= 12
    CHECK(layout->function_vectorcall == offsetof(PyCFunctionObject, vectorcall));
#else
    CHECK(layout->code_flags == offsetof(PyCodeObject, co_flags));
    CHECK(layout->thread_profiler == offsetof(PyThreadState, c_profilefunc));
#endif
#if PY_MINOR_VERSION == 11
    CHECK(layout->frame_code == offsetof(_PyInterpreterFrame, f_code));
    CHECK(layout->frame_globals == offsetof(_PyInterpreterFrame, f_globals));
    CHECK(layout->frame_owner == offsetof(_PyInterpreterFrame, owner));
    CHECK((int)PY_FRAME_OWNED_BY_GENERATOR == (int)FRAME_OWNED_BY_GENERATOR);
#elif PY_MINOR_VERSION < 11
    CHECK(layout->frame_code == offsetof(PyFrameObject, f_code));
    CHECK(layout->frame_globals == offsetof(PyFrameObject, f_globals));
#endif
    CHECK(PY_METHOD_FASTCALL == METH_FASTCALL && PY_FILE_INPUT == Py_file_input);
    CHECK(PY_CODE_RESUMABLE == (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR));
    CHECK(PY_CODE_OPTIMIZED == CO_OPTIMIZED && PY_TRACE_RETURN == PyTrace_RETURN);
    CHECK(sizeof(struct py_method) == sizeof(PyMethodDef) &&
          sizeof(struct py_inittab) == sizeof(struct _inittab));
    return check_failures != 0;
}
