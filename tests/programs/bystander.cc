// Prints what a program could notice of a profiler. It links its own, serial, HDF5.
#include <dlfcn.h>
#include <execinfo.h>
#include <hdf5.h>
#include <mpi.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <stdexcept>

static void throw_error(MPI_Comm *, int *, ...)
{
    throw std::runtime_error("from an error handler");
}

static int on_delete(MPI_Comm, int, void *, void *)
{
    std::printf("barrier within finalize: %d\n", MPI_Barrier(MPI_COMM_WORLD));
    return MPI_SUCCESS;
}

static void on_signal(int)
{
}

static void print_home(const char *symbol)
{
    Dl_info info = {};
    dladdr(dlsym(RTLD_DEFAULT, symbol), &info);
    std::printf("%s: %s\n", symbol, info.dli_fname ? info.dli_fname : "absent");
}

int main(int argc, char **argv)
{
    std::signal(SIGTERM, on_signal);
    MPI_Init(&argc, &argv);
    hid_t file = H5Fcreate("own.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);

    int kept = 0;
    for (int i = 0; i < 20000; i++) {
        errno = EDOM;
        MPI_Send(&i, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        kept += errno == EDOM;
    }
    std::printf("errno kept %d times\n", kept);

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&key, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (const std::exception &error) {
        std::printf("caught: %s\n", error.what());
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();

    std::printf("own file: %d\n", H5Fclose(file));
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, nullptr, &action);
        std::printf("%c", action.sa_handler == SIG_DFL     ? 'd'
                          : action.sa_handler == on_signal ? 'o'
                                                           : '?');
    }
    for (const char *symbol :
         {"H5open", "backtrace", "_Unwind_RaiseException", "PMPI_Send", "PAPI_read"})
        print_home(symbol);
    return 3;
}
