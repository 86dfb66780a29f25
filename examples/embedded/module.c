/* Compiled once for each NUMBER, into the extension module generated_NUMBER. */
#include <Python.h>

#ifndef NUMBER
#define NUMBER 0
#endif

#define JOIN(left, right) left##right
#define NAMED(prefix, number) JOIN(prefix, number)

static PyObject *number(PyObject *self, PyObject *unused)
{
    (void)self;
    (void)unused;
    return PyLong_FromLong(NUMBER);
}

static PyMethodDef methods[] = {{"number", number, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "generated", .m_methods = methods};

PyMODINIT_FUNC NAMED(PyInit_generated_, NUMBER)(void)
{
    return PyModuleDef_Init(&module);
}
