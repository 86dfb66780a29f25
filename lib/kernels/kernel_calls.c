#include "lib/kernels/kernel_calls.h"

#include "lib/feed.h"
#include "lib/functions.h"
#include "lib/recorder.h"

enum { THREADED_FLOPS = 1000000 };

struct kernel_totals kernel_totals;
HIDDEN THREAD_LOCAL struct kernel_binding *kernel_called;
/* The frame of the outermost call; a flag would stay set after a longjmp out of an error handler.
 */
static THREAD_LOCAL uintptr_t under_way;

struct kernel_call {
    struct kernel_binding *binding;
    struct kernel_work work;
    struct lane *lane;
    int64_t start_ticks;
};

static bool begin(struct kernel_call *call, const uintptr_t *arguments)
{
    const struct routine *routine = &call->binding->routine;
    if ((uintptr_t)call < under_way || (!routine->row && routine->fftw.form != FFTW_EXECUTES))
        return false;
    if (!routine->row)
        fftw_plans_measure(arguments[0], &call->work);
    else if (!routines_measure(routine, arguments, &call->work))
        return false;
    under_way = (uintptr_t)call;
    call->lane = recorder_lane();
    uint32_t function = atomic_load_explicit(&call->binding->function, memory_order_relaxed);
    if (UNLIKELY(!function) && call->lane)
        call->binding->function = function =
            functions_intern(FUNCTION_KERNEL, routine->name, "", 0, "");
    if (call->lane && !call_tree_enter_from_python(call->lane, function, call))
        call->lane = NULL;
    if (call->lane)
        call->lane->top->function |= FRAME_KERNEL;
    call->start_ticks = call->lane ? call->lane->top->start_ticks : clock_ticks();
    return true;
}

static int32_t dimension(int64_t size)
{
    return size < INT32_MAX ? (int32_t)size : INT32_MAX;
}

static void record(struct lane *lane, const struct kernel_call *call, int64_t end_ticks)
{
    const struct kernel_work *work = &call->work;
    struct spool_node *node = spool_at(lane->top->node);
    struct envelope envelope = {OPERATION_KERNEL, (uint32_t)dimension(work->shape[0]),
                                dimension(work->shape[1]), dimension(work->shape[2]),
                                work->flops + 1};
    if (work->flops > 0) {
        counters_add_model(lane, node, work->flops);
        node->bytes += work->bytes;
    }
    /* Only a large call is spread over threads. */
    int threads = work->flops > THREADED_FLOPS && call->binding->count_threads
                      ? call->binding->count_threads()
                      : 0;
    if (UNLIKELY(threads > (int)spool->blas_threads))
        spool->blas_threads = (uint32_t)threads;
    timeline_add_operation(lane, &envelope, 0);
    call_tree_list(lane, call_tree_pop(lane, end_ticks), end_ticks);
    if (UNLIKELY(feed_wants(FEED_KERNELS)))
        feed_add(lane, &(struct feed_record){FEED_KERNELS, call->binding->function,
                                             .start_ticks = call->start_ticks,
                                             .end_ticks = end_ticks, .envelope = envelope,
                                             .kernel_type = call->binding->routine.type});
}

static void end(struct kernel_call *call, const uintptr_t *arguments)
{
    int64_t end_ticks = clock_ticks();
    under_way = 0;
    if (routines_failed(&call->binding->routine, arguments))
        call->work.flops = -1;
    if (call->lane && call->lane == lanes_own_lane && call->lane->top->key == (uintptr_t)call)
        record(call->lane, call, end_ticks);
    if (UNLIKELY(atomic_load_explicit(&kernel_totals.wanted, memory_order_relaxed)) &&
        call->work.flops >= 0) {
        kernel_totals.flops += call->work.flops;
        kernel_totals.calls++;
        kernel_totals.ticks += end_ticks - call->start_ticks;
    }
}

/*
 * One signature serves all. Integers and pointers travel apart from floating-point numbers, a
 * `float` lies within a `double`'s register, and arguments that a routine lacks are never looked
 * at.
 */
/* clang-format off */
#define WORDS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), \
    X(13), X(14), X(15), X(16), X(17), X(18), X(19)
/* clang-format on */
#define DECLARED(i) uintptr_t word##i
#define PASSED(i) word##i
#define PARAMETERS WORDS(DECLARED), double real0, double real1
#define ARGUMENTS WORDS(PASSED), real0, real1

static uintptr_t forward(PARAMETERS)
{
    const uintptr_t arguments[] = {WORDS(PASSED)};
    struct kernel_call call;
    call.binding = kernel_called;
    const struct routine *routine = &call.binding->routine;
    bool began = begin(&call, arguments);
    uintptr_t result = ((uintptr_t(*)(PARAMETERS))call.binding->target)(ARGUMENTS);
    if (began)
        end(&call, arguments);
    else if (!routine->row && routine->fftw.form != FFTW_EXECUTES)
        fftw_plans_note(routine, arguments, result);
    return result;
}

/* Only routines of level 1, which have few arguments, return a number. */
static double forward_for_real(uintptr_t n, uintptr_t x, uintptr_t x_step, uintptr_t y,
                               uintptr_t y_step)
{
    struct kernel_call call;
    call.binding = kernel_called;
    bool began = begin(&call, &n);
    double result = ((__typeof__(&forward_for_real))call.binding->target)(n, x, x_step, y, y_step);
    if (began)
        end(&call, &n);
    return result;
}

void *kernel_calls_forwarder(const struct routine *routine)
{
    return routine->returns_real ? (void *)forward_for_real : (void *)forward;
}
