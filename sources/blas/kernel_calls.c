#include "sources/blas/kernel_calls.h"

#include "lib/record/heartbeat.h"
#include "lib/record/names/functions.h"
#include "lib/record/span.h"
#include "lib/record/subscriptions.h"
#include "lib/record/tracks/block_counts.h"
#include "sources/blas/kernel_budget.h"

#include <sys/param.h>

enum { THREADED_FLOPS = 1000000 };
/* An unwatched call that has surely lasted so long is recorded after all. */
enum { FOUND_NS = 1000000 };

HIDDEN THREAD_LOCAL struct kernel_binding *kernel_called;
static THREAD_LOCAL bool has_nested; /* a kernel has been called within the outermost one */

struct kernel_call {
    struct kernel_binding *binding;
    struct kernel_work work;
    struct span span;
    bool recorded; /* if not, it is still timed for the totals of mpyprof.count() */
    int64_t start_ticks;
};

/* Returns false if the call does no work. */
static bool measure(const struct routine *routine, const uintptr_t *arguments,
                    struct kernel_work *work)
{
    if (routine->row)
        return routines_measure(routine, arguments, work);
    fftw_plans_measure(arguments[0], work);
    return true;
}

static bool begin(struct kernel_call *call, const uintptr_t *arguments)
{
    const struct routine *routine = &call->binding->routine;
    has_nested = !span_is_allowed(&call->span, CLASS_COMPUTE);
    if (has_nested || (!routine->row && routine->fftw.form != FFTW_EXECUTES))
        return false;
    if (!measure(routine, arguments, &call->work))
        return false;
    uint32_t function = atomic_load_explicit(&call->binding->function, memory_order_relaxed);
    if (UNLIKELY(!function) && recorder_track()) {
        function = functions_intern(FUNCTION_KERNEL, routine->name, "", 0, "");
        call->binding->function = function;
    }
    call->recorded = function && span_begin(&call->span, CLASS_COMPUTE, function, 0);
    if (call->recorded)
        call->start_ticks = call->span.track->top->start_ticks;
    else
        call->start_ticks = clock_ticks();
    guard.frames[CLASS_COMPUTE] = call->span.frame;
    return true;
}

static int32_t dimension(int64_t size)
{
    return (int32_t)MIN(size, INT32_MAX);
}

static struct shape shape_of(const struct kernel_work *work)
{
    return (struct shape){.m = dimension(work->shape[0]),
                          .n = dimension(work->shape[1]),
                          .k = dimension(work->shape[2]),
                          .flops = work->flops};
}

static void record_work(struct kernel_call *call)
{
    const struct kernel_work *work = &call->work;
    struct track *track = call->span.track;
    struct shape shape = shape_of(work);
    if (work->flops > 0) {
        counters_add_model(track, spool_at(track->top->node), work->flops);
        call->span.bytes = work->bytes;
    }
    /* Only a large call is spread over threads. */
    int threads = 0;
    if (work->flops > THREADED_FLOPS && call->binding->count_threads)
        threads = call->binding->count_threads();
    if (UNLIKELY(threads > (int)spool->blas_threads))
        spool->blas_threads = (uint32_t)threads;
    if (!call->span.is_unlisted)
        timeline_add_shape(track, &shape);
    if (UNLIKELY(subscriptions_want(TOPIC_KERNELS)))
        subscriptions_publish(
            track, &(struct subscription_record){.topic = TOPIC_KERNELS,
                                                 .function = call->binding->function,
                                                 .start_ticks = call->start_ticks,
                                                 .end_ticks = call->span.end_ticks,
                                                 .shape = shape,
                                                 .kernel_type = call->binding->routine.type});
}

static void end(struct kernel_call *call, const uintptr_t *arguments)
{
    if (routines_failed(&call->binding->routine, arguments))
        call->work.flops = -1;
    if (call->recorded) {
        span_stop(&call->span);
        if (span_is_intact(&call->span)) {
            if (call->binding->has_budget && !kernel_budget_is_suspended())
                call->span.is_unlisted =
                    !kernel_budget_note(call->span.track, call->binding,
                                        &(struct timed_kernel){.arguments = arguments,
                                                               .work = &call->work,
                                                               .end_ticks = call->span.end_ticks,
                                                               .calls_kernels = has_nested});
            record_work(call);
        }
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
#define SIZE_WORDS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6)
#define BLAS_WORDS(X) SIZE_WORDS(X), X(7), X(8), X(9), X(10), X(11), X(12), X(13), X(14), X(15)
#define WORDS(X) BLAS_WORDS(X), X(16), X(17), X(18), X(19)
/* clang-format on */
#define DECLARED(i) uintptr_t word##i
#define PASSED(i) word##i
#define PARAMETERS WORDS(DECLARED), double real0, double real1
#define ARGUMENTS WORDS(PASSED), real0, real1
#define BLAS_PARAMETERS BLAS_WORDS(DECLARED), double real0, double real1
#define BLAS_ARGUMENTS BLAS_WORDS(PASSED), real0, real1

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

/* A call that goes to its routine without being timed. */
struct unwatched_call {
    const struct kernel_binding *binding;
    struct track *track;
    struct size_class *class;
    uint64_t heartbeat;
};

/*
 * Returns false if the call is to be watched. `is_blas` is a constant, which spares BLAS two tests.
 */
ALWAYS_INLINE bool begin_unwatched(struct unwatched_call *call, const uintptr_t *arguments,
                                   bool is_blas)
{
    call->binding = kernel_called;
    call->track = atomic_load_explicit(&recorder_current_track, memory_order_relaxed);
    if (UNLIKELY(!call->track || (guard.frames[CLASS_COMPUTE] | guard.in_recorder) ||
                 kernel_budget_is_suspended()) ||
        (!is_blas && routines_is_query(&call->binding->routine, arguments)))
        return false;
    call->class = kernel_budget_find(call->track, call->binding, arguments, !is_blas);
    if (UNLIKELY(!call->class || !call->class->left))
        return false;
    call->class->left--;
    call->heartbeat = heartbeat_read();
    /* The kernels that this one calls are a part of it. */
    guard.frames[CLASS_COMPUTE] = (uintptr_t)__builtin_frame_address(0);
    return true;
}

/* The sampler has made a round during the call, which may therefore have been slow. */
static COLD void record_if_slow(struct unwatched_call call, const uintptr_t *arguments)
{
    GUARD_SCOPE();
    struct track *track = call.track;
    if (track != recorder_current_track)
        return;
    int64_t end_ticks = clock_ticks();
    int64_t start_ticks =
        MAX(heartbeat_start_ticks(call.heartbeat, end_ticks), track->shared->last_ticks);
    struct kernel_work work;
    if (end_ticks - start_ticks < clock_ticks_in(FOUND_NS) ||
        !measure(&call.binding->routine, arguments, &work))
        return;
    if (routines_failed(&call.binding->routine, arguments))
        work.flops = -1;
    uint32_t offset = call_tree_add_ended(track, call.binding->function, start_ticks, end_ticks);
    if (!offset)
        return;
    struct spool_node *node = spool_at(offset);
    if (work.flops > 0) {
        counters_add_model(track, node, work.flops);
        node->bytes += work.bytes;
    }
    kernel_budget_note_found(track, call.class, offset);
    struct shape shape = shape_of(&work);
    timeline_add_shape(track, &shape);
    timeline_add_call(track, RECORD_CALL, offset, start_ticks, end_ticks);
    call_tree_return(track);
}

ALWAYS_INLINE void end_unwatched(const struct unwatched_call *call, const uintptr_t *arguments)
{
    guard.frames[CLASS_COMPUTE] = 0;
    if (UNLIKELY(heartbeat_read() != call->heartbeat))
        record_if_slow(*call, arguments);
}

/* A tail call might write surplus arguments back to a part of the stack that is the program's. */
ALWAYS_INLINE void prevent_tail_call(void)
{
    __asm__ volatile("");
}

/* A gate takes a forwarder's place once some of the routine's calls go unwatched. */
static uintptr_t gate(PARAMETERS)
{
    const uintptr_t arguments[] = {WORDS(PASSED)};
    struct unwatched_call call;
    bool is_unwatched = begin_unwatched(&call, arguments, false);
    void *next = is_unwatched ? call.binding->target : (void *)forward;
    uintptr_t result = ((uintptr_t(*)(PARAMETERS))next)(ARGUMENTS);
    prevent_tail_call();
    if (is_unwatched)
        end_unwatched(&call, arguments);
    return result;
}

static __attribute__((noinline)) uintptr_t forward_blas(BLAS_PARAMETERS)
{
    return forward(BLAS_WORDS(PASSED), 0, 0, 0, 0, real0, real1);
}

/* BLAS has the tiniest calls, and fewer arguments to copy. */
static uintptr_t gate_for_blas(BLAS_PARAMETERS)
{
    const uintptr_t arguments[ROUTINES_SIZE_ARGUMENTS] = {SIZE_WORDS(PASSED)};
    struct unwatched_call call;
    bool is_unwatched = begin_unwatched(&call, arguments, true);
    void *next = is_unwatched ? call.binding->target : (void *)forward_blas;
    uintptr_t result = ((uintptr_t(*)(BLAS_PARAMETERS))next)(BLAS_ARGUMENTS);
    prevent_tail_call();
    if (is_unwatched)
        end_unwatched(&call, arguments);
    return result;
}

static double gate_for_real(uintptr_t n, uintptr_t x, uintptr_t x_step, uintptr_t y,
                            uintptr_t y_step)
{
    struct unwatched_call call;
    if (!begin_unwatched(&call, &n, true))
        return forward_for_real(n, x, x_step, y, y_step);
    double result = ((__typeof__(&forward_for_real))call.binding->target)(n, x, x_step, y, y_step);
    end_unwatched(&call, &n);
    return result;
}

void *kernel_calls_gate(const struct routine *routine)
{
    if (routine->returns_real)
        return (void *)gate_for_real;
    if (routine->type == KERNEL_BLAS)
        return (void *)gate_for_blas;
    return (void *)gate;
}

void *kernel_calls_forwarder(const struct routine *routine)
{
    if (routine->returns_real)
        return (void *)forward_for_real;
    return (void *)forward;
}
