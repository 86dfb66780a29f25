// A library for the sampler's tests, called through ctypes. Each function takes a known time.
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <dlfcn.h>
#include <poll.h>
#include <stdexcept>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static double now()
{
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

static volatile unsigned sink;

__attribute__((always_inline)) static inline void inlined_kernel()
{
    for (unsigned i = 0; i < 50000; i++)
        sink = sink + i; // the hot line
}

namespace mesh
{
template <typename Number> __attribute__((noinline)) static void relax(Number seconds)
{
    for (double end = now() + seconds; now() < end;)
        inlined_kernel();
}
} // namespace mesh

extern "C" {

void burn(double seconds)
{
    mesh::relax(seconds);
    sink = 0;
}

// Half a MiB a level, as in OpenBLAS's LU.
__attribute__((noinline)) void burn_beneath_large_frames(int levels, double seconds)
{
    volatile char large[512 << 10];
    large[0] = 0;
    if (levels > 1)
        burn_beneath_large_frames(levels - 1, seconds);
    else
        burn(seconds);
    sink = large[0];
}

void call_back(void (*function)())
{
    function();
    sink = 0;
}

void burn_on_a_worker(double seconds)
{
    std::thread(burn, seconds).join();
}

void burn_in_openmp(double seconds)
{
#pragma omp parallel num_threads(2)
    burn(seconds);
}

// Returns how many blocking calls were cut short.
int block_often(double seconds)
{
    int interrupted = 0, events = epoll_create1(0);
    for (double end = now() + seconds; now() < end;) {
        for (double busy = now() + 20e-6; now() < busy;) {
        }
        timespec nap{0, 1000};
        timeval wait{0, 1};
        epoll_event event{};
        interrupted += nanosleep(&nap, nullptr) != 0;
        interrupted += select(0, nullptr, nullptr, nullptr, &wait) != 0;
        interrupted += ppoll(nullptr, 0, &nap, nullptr) != 0;
        interrupted += rand() % 64 == 0 && epoll_wait(events, &event, 1, 1) != 0;
    }
    close(events);
    return interrupted;
}

// One round of everything that takes a lock which an unwinder might want.
int churn(const char *library)
{
    void *handle = dlopen(library, RTLD_NOW);
    auto *work = reinterpret_cast<void (*)(double)>(dlsym(handle, "burn"));
    work(1e-4);
    dlclose(handle);
    int caught = 0;
    for (int i = 0; i < 50; i++) {
        free(calloc(1, 100 + 3000 * i));
        try {
            throw std::runtime_error("churn");
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::thread(burn, 1e-4).join();
    int status = 1;
    pid_t child = fork();
    if (child == 0)
        _exit(dlopen(library, RTLD_NOW) ? 0 : 1);
    return waitpid(child, &status, 0) == child && status == 0 && caught == 50;
}
}
