/*
 * This header gives C and C++ programs regions, marks and pauses. There is nothing to link: under
 * the preload these reach the profiler, and without it they do nothing. Any thread may call, but
 * not a signal handler. Names are copied.
 *
 * Fortran binds to the functions by name, passes names that end in c_null_char, and links with the
 * flags from `pkg-config --libs mpyprof`.
 */
#ifndef MPYPROF_H
#define MPYPROF_H

#ifdef __cplusplus
extern "C" {
#endif

#ifndef MPYPROF_API
#define MPYPROF_API __attribute__((weak, visibility("default")))
#define MPYPROF_IF_PRESENT(function, arguments) \
    (function ? function arguments : (void)0) /* NOLINT */
#endif

/* Opens a region on this thread. */
MPYPROF_API void mpyprof_push(const char *name);
/*
 * Closes the region with this name, or the innermost one if `name` is NULL. Closing a region that
 * is not open gives a warning.
 */
MPYPROF_API void mpyprof_pop(const char *name);
MPYPROF_API void mpyprof_pop_at(const char *name, const char *file, int line);
/* Puts a named moment on the timeline. */
MPYPROF_API void mpyprof_mark(const char *name);
/* These two act on all threads of this process, as MPI_Pcontrol(0) and MPI_Pcontrol(1) do. */
MPYPROF_API void mpyprof_pause(void);
MPYPROF_API void mpyprof_resume(void);

#ifdef MPYPROF_IF_PRESENT
#define mpyprof_push(name) MPYPROF_IF_PRESENT(mpyprof_push, (name))
#define mpyprof_pop(name) MPYPROF_IF_PRESENT(mpyprof_pop_at, (name, __FILE__, __LINE__))
#define mpyprof_mark(name) MPYPROF_IF_PRESENT(mpyprof_mark, (name))
#define mpyprof_pause() MPYPROF_IF_PRESENT(mpyprof_pause, ())
#define mpyprof_resume() MPYPROF_IF_PRESENT(mpyprof_resume, ())
#endif

#ifdef __cplusplus
}

#ifdef MPYPROF_IF_PRESENT
namespace mpyprof
{
/* A region that lasts as long as the object. `name` must last at least as long. */
class region
{
  public:
    explicit region(const char *name) : name_(name)
    {
        mpyprof_push(name_);
    }
    ~region()
    {
        mpyprof_pop(name_);
    }
    region(const region &) = delete;
    region &operator=(const region &) = delete;

  private:
    const char *name_;
};
} // namespace mpyprof
#endif
#endif

#endif
