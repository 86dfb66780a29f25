#include "sources/blas/kernel_calls.h"

#include "lib/record/block_counts.h"
#include "lib/record/functions.h"
#include "lib/record/span.h"
#include "lib/record/subscriptions.h"

enum { THREADED_FLOPS = 1000000 };

HIDDEN THREAD_LOCAL struct kernel_binding *kernel_called;

struct kernel_call {
    struct kernel_binding *binding;
    struct kernel_work work;
    struct span span;
    bool recorded; /* if not, it is still timed for the totals of mpyprof.count() */
    int64_t start_ticks;
};

static bool begin(struct kernel_call *call, const uintptr_t *arguments)
{
    const struct routine *routine = &call->binding->routine;
    if (!span_is_allowed(&call->span, CLASS_COMPUTE) ||
        (!routine->row && routine->fftw.form != FFTW_EXECUTES))
        return false;
    if (!routine->row)
        fftw_plans_measure(arguments[0], &call->work);
    else if (!routines_measure(routine, arguments, &call->work))
        return false;
    uint32_t function = atomic_load_explicit(&call->binding->function, memory_order_relaxed);
    if (UNLIKELY(!function) && recorder_track())
        call->binding->function = function =
            functions_intern(FUNCTION_KERNEL, routine->name, "", 0, "");
    call->recorded = function && span_begin(&call->span, CLASS_COMPUTE, function, 0);
    call->start_ticks = call->recorded ? call->span.track->top->start_ticks : clock_ticks();
    guard.frames[CLASS_COMPUTE] = call->span.frame;
    return true;
}

static int32_t dimension(int64_t size)
{
    return size < INT32_MAX ? (int32_t)size : INT32_MAX;
}

static void record_work(struct kernel_call *call)
{
    const struct kernel_work *work = &call->work;
    struct track *track = call->span.track;
    struct shape shape = {dimension(work->shape[0]), dimension(work->shape[1]),
                          dimension(work->shape[2]), work->flops};
    if (work->flops > 0) {
        counters_add_model(track, spool_at(track->top->node), work->flops);
        call->span.bytes = work->bytes;
    }
    /* Only a large call is spread over threads. */
    int threads = work->flops > THREADED_FLOPS && call->binding->count_threads
                      ? call->binding->count_threads()
                      : 0;
    if (UNLIKELY(threads > (int)spool->blas_threads))
        spool->blas_threads = (uint32_t)threads;
    timeline_add_shape(track, &shape);
    if (UNLIKELY(subscriptions_want(TOPIC_KERNELS)))
        subscriptions_publish(
            track, &(struct subscription_record){TOPIC_KERNELS, call->binding->function,
                                                 .start_ticks = call->start_ticks,
                                                 .end_ticks = call->span.end_ticks, .shape = shape,
                                                 .kernel_type = call->binding->routine.type});
}

static void end(struct kernel_call *call, const uintptr_t *arguments)
{
    if (routines_failed(&call->binding->routine, arguments))
        call->work.flops = -1;
    if (call->recorded) {
        span_stop(&call->span);
        if (span_is_intact(&call->span))
            record_work(call);
        span_end(&call->span, CLASS_COMPUTE);
    } else {
        call->span.end_ticks = clock_ticks();
        guard.frames[CLASS_COMPUTE] = 0;
    }
    if (UNLIKELY(atomic_load_explicit(&kernel_totals.wanted, memory_order_relaxed)) &&
        call->work.flops >= 0) {
        kernel_totals.flops += call->work.flops;
        kernel_totals.calls++;
        kernel_totals.ticks += call->span.end_ticks - call->start_ticks;
    }
}

/*
 * One signature serves all routines: integers and pointers are passed apart from floating-point
 * numbers, a `float` fits a `double`'s register, and surplus arguments are never looked at.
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
    span_prepare(&call.span);
    const struct routine *routine = &call.binding->routine;
    bool began = begin(&call, arguments);
    uintptr_t result = ((uintptr_t(*)(PARAMETERS))call.binding->target)(ARGUMENTS);
    if (began)
        end(&call, arguments);
    else if (!routine->row && routine->fftw.form != FFTW_EXECUTES)
        fftw_plans_update(routine, arguments, result);
    return result;
}

/* Only routines of level 1, which have few arguments, return a number. */
static double forward_for_real(uintptr_t n, uintptr_t x, uintptr_t x_step, uintptr_t y,
                               uintptr_t y_step)
{
    struct kernel_call call;
    call.binding = kernel_called;
    span_prepare(&call.span);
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
