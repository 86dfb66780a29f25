/*
 * An interpreter of one's own: `embedded mpi-first|python-first SCRIPT`.
 * Linking it to mpyprof is all that profiling it takes; see the Makefile.
 */
#include <Python.h>
#include <mpi.h>

static int run_script(const char *path)
{
    FILE *script = fopen(path, "r");
    if (!script) {
        perror(path);
        return 1;
    }
    return PyRun_SimpleFileEx(script, path, 1) != 0;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s mpi-first|python-first SCRIPT\n", argv[0]);
        return 2;
    }
    int status;
    if (strcmp(argv[1], "mpi-first") == 0) {
        MPI_Init(&argc, &argv);
        Py_Initialize();
        status = run_script(argv[2]);
        status |= Py_FinalizeEx() != 0;
        MPI_Finalize();
    } else {
        Py_Initialize();
        MPI_Init(&argc, &argv);
        status = run_script(argv[2]);
        MPI_Finalize();
        status |= Py_FinalizeEx() != 0;
    }
    return status;
}
