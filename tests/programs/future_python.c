/* This is a real interpreter that claims a version which no table knows. */
#include <Python.h>

const char *Py_GetVersion(void)
{
    return "3.99.0 (claimed)";
}

int main(int argc, char **argv)
{
    return Py_BytesMain(argc, argv);
}
