/*
 * This is an event source in one file. It records each pwrite as I/O, and pretends that a device
 * then works for 1 ms. It also makes a job of whatever the launcher started, without MPI.
 */
#include "lib/job/job.h"
#include "lib/process/launcher.h"
#include "lib/record/async_tracks.h"
#include "lib/record/names/functions.h"
#include "lib/record/source.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_PENDING = 100, DEVICE_NS = 1000000 };

static uint32_t write_function;
static uint32_t kernel_function;
static uint32_t pending_count;
static struct async_event pending[MOST_PENDING];

EXPORTED ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    struct span span;
    span_prepare(&span);
    if (!write_function || pending_count == MOST_PENDING || !span_is_allowed(&span, CLASS_IO) ||
        !span_begin(&span, CLASS_IO, write_function, span_site()))
        return syscall(SYS_pwrite64, file, bytes, size, offset);
    ssize_t written = syscall(SYS_pwrite64, file, bytes, size, offset);
    span_stop(&span);
    span.bytes = written > 0 ? written : 0;
    struct envelope envelope = {.kind = OPERATION_WRITE,
                                .communicator = 0,
                                .peer = PEER_NONE,
                                .tag = TAG_NONE,
                                .bytes = span.bytes};
    span_note(&span, &envelope, ++pending_count);
    span_end(&span, CLASS_IO);

    struct origin origin = origin_here();
    pending[pending_count - 1] =
        (struct async_event){.function = kernel_function,
                             .origin = origin,
                             .start_ticks = span.end_ticks,
                             .end_ticks = span.end_ticks + clock_ticks_in(DEVICE_NS),
                             .envelope = envelope,
                             .correlation = pending_count};
    return written;
}

EXPORTED __typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));

/* The program calls this as it ends. */
EXPORTED void toy_finish(void)
{
    job_leave();
    job_finish();
}

static void start(void)
{
    write_function = functions_intern(FUNCTION_IO, "toy_write", "", 0, "");
    kernel_function = functions_intern(FUNCTION_GPU_KERNEL, "toy_kernel", "", 0, "");
}

static void join(void)
{
    struct launch launch = launcher_describe();
    job_prepare();
    job_join(&(struct job){.rank = launch.rank,
                           .size = launch.ranks,
                           .library = "toy 1.0",
                           .if_unfinished = "a rank exited without toy_finish"});
}

/* The work is reported late, and in the worst order. */
static void report_device_work(void)
{
    struct track *stream = async_track_open("toy stream");
    while (stream && pending_count)
        async_track_add(stream, &pending[--pending_count]);
}

const struct source toy_source = {
    {[ON_START] = start, [ON_INTERPRETER_READY] = join, [ON_STOP] = report_device_work}};
