#include "sources/cuda/api_calls.h"

#include "lib/record/names/functions.h"

#include <fnmatch.h>

/*
 * The correlation id picks a slot. Every call of CUDA takes an id, and its work is reported within
 * a second.
 */
enum { ISSUER_SLOTS = 1 << 19 };

static struct slot {
    _Atomic uint32_t correlation;
    uint32_t node;
    uint16_t site;
    uint16_t region;
    uint16_t opening;
    uint16_t after_outermost : 15; /* by how much its id is later */
    uint16_t is_graph : 1;
} * slots;

enum role {
    IGNORED,
    ISSUES,
    LAUNCHES_KERNEL,
    LAUNCHES_GRAPH,
    WAITS,
    ISSUES_AND_WAITS,
    BEGINS_CAPTURE,
    ENDS_CAPTURE
};

/* The first pattern that matches counts. A call that issues also waits, whenever it lasts long. */
static const struct {
    const char *pattern;
    enum role role;
} roles[] = {
    {"*Node*", IGNORED},
    {"*LaunchKernel*", LAUNCHES_KERNEL},
    {"*GraphLaunch", LAUNCHES_GRAPH},
    {"*StreamBeginCapture*", BEGINS_CAPTURE},
    {"*StreamEndCapture", ENDS_CAPTURE},
    {"*Launch*", ISSUES},
    {"*Memcpy*Async", ISSUES},
    {"*Memcpy*", ISSUES_AND_WAITS},
    {"*Memset*", ISSUES},
    {"*Synchronize", WAITS},
    /* These may wait for the whole device before they release memory. */
    {"cudaFree", ISSUES},
    {"cudaFreeHost", ISSUES},
    {"cudaFree*Array", ISSUES},
    {"cudaHostUnregister", ISSUES},
    {"cuMemFree", ISSUES},
    {"cuMemFreeHost", ISSUES},
    {"cuMemHostUnregister", ISSUES},
};

static struct api_function {
    const char *name; /* CUPTI's */
    _Atomic uint16_t number;
    uint8_t role;
} api_functions[DOMAIN_RUNTIME][MOST_CALLBACK_IDS];

static THREAD_LOCAL struct outermost {
    const struct api_function *function; /* NULL outside a call */
    struct span span;                    /* without a track if it is not recorded */
    struct issuer issuer;
} outermost;

static THREAD_LOCAL struct kernel_launch last_launch; /* none while its correlation id is 0 */
static atomic_int open_captures;
static atomic_bool has_heard_call;
static atomic_bool has_stopped;

bool api_calls_start(void)
{
    slots = calloc(ISSUER_SLOTS, sizeof *slots);
    return slots != NULL;
}

/*
 * Copies a name without its version, as in cudaLaunchKernel_v7000, or its mark for per-thread
 * streams.
 */
static void copy_plain_name(char *plain, size_t size, const char *name)
{
    /* CUDA 13 has __cudaLaunchKernel too. */
    name += strspn(name, "_");
    text_format(plain, size, "%.*s", (int)strcspn(name, "_"), name);
}

bool api_calls_choose(int domain, uint32_t id, const char *name)
{
    char plain[96];
    copy_plain_name(plain, sizeof plain, name);
    size_t row = 0;
    while (row < COUNT_OF(roles) && fnmatch(roles[row].pattern, plain, 0) != 0)
        row++;
    enum role role = IGNORED;
    if (row < COUNT_OF(roles))
        role = roles[row].role;
    api_functions[domain - 1][id] = (struct api_function){name, 0, role};
    return role != IGNORED;
}

static COLD uint16_t intern(struct api_function *function)
{
    char plain[96];
    copy_plain_name(plain, sizeof plain, function->name);
    bool waits = function->role == WAITS || function->role == ISSUES_AND_WAITS;
    function->number = (uint16_t)functions_intern(waits ? FUNCTION_DEVICE_WAIT : FUNCTION_GPU_CALL,
                                                  plain, "", 0, "");
    return function->number;
}

static uint32_t own_site(void)
{
    if (!interpreter.own_site)
        return 0;
    return interpreter.own_site();
}

/* PyTorch's backward pass and JAX launch from threads without Python frames. */
static const struct track *issuing_track(const struct track *track, uint32_t site)
{
    const struct track *main_track = tracks_main();
    if (!site && interpreter.own_site && main_track)
        return main_track;
    return track;
}

static uint32_t path_outside_span(const struct track *track)
{
    const struct spool_frame *top = __atomic_load_n(&track->top, __ATOMIC_RELAXED);
    const struct spool_node *node = spool_at(top->node);
    if ((top->function & FRAME_SPAN) && !(node->flags & NODE_FOLDED) && node->parent)
        return node->parent;
    return spool_offset(node);
}

struct origin api_calls_origin(void)
{
    struct track *track = recorder_track();
    if (!track)
        return (struct origin){0};
    if (outermost.function)
        return outermost.issuer.origin;
    struct origin origin = {.site = own_site()};
    if (origin.site)
        origin.node = origin_here().node;
    else
        origin.node = path_outside_span(issuing_track(track, 0));
    return origin;
}

static void begin(struct api_function *function, uint32_t correlation)
{
    struct span *span = &outermost.span;
    struct track *track = NULL;
    if (!guard.in_recorder)
        track = recorder_track();
    *span = (struct span){.frame = (uintptr_t)span};
    outermost.function = function;
    outermost.issuer =
        (struct issuer){.correlation = correlation, .is_graph = function->role == LAUNCHES_GRAPH};
    if (UNLIKELY(!has_heard_call))
        has_heard_call = true;
    if (!track)
        return;
    uint32_t site = own_site();
    /* What MPI waits for on a device is part of its own time. */
    if (!guard.frames[CLASS_COMMUNICATION])
        span_begin(span, CLASS_DEVICE_WAIT, function->number ?: intern(function), site);
    outermost.issuer.origin = (struct origin){path_outside_span(issuing_track(track, site)), site};
    if (track->regions.count) {
        const struct open_region *region = &track->regions.items[track->regions.count - 1];
        outermost.issuer.region = (uint16_t)region->function;
        outermost.issuer.opening = (uint16_t)hash_add(0, (uint64_t)region->start_ticks);
    }
}

static void end(void)
{
    struct span *span = &outermost.span;
    if (span->track && span->track == tracks_own_track) {
        span_stop(span);
        if (outermost.function->role != WAITS && span_is_intact(span))
            span_note(span,
                      &(struct envelope){.kind = OPERATION_LAUNCH,
                                         .communicator = 0,
                                         .peer = PEER_NONE,
                                         .tag = TAG_NONE,
                                         .bytes = 0},
                      outermost.issuer.correlation);
        span_end(span, CLASS_DEVICE_WAIT);
    }
    if (outermost.function->role == LAUNCHES_KERNEL)
        last_launch = (struct kernel_launch){.origin = outermost.issuer.origin,
                                             .correlation = outermost.issuer.correlation,
                                             .may_be_captured = open_captures > 0};
    outermost.function = NULL;
}

/* A capture is over even if the call that ends it fails. */
static COLD void count_capture(enum role role, const struct cupti_call *call)
{
    if (!call->is_exit)
        return;
    const int *error = call->result;
    if (role == BEGINS_CAPTURE && !(error && *error))
        open_captures++;
    else if (role == ENDS_CAPTURE && open_captures > 0)
        open_captures--;
}

void api_calls_callback(void *unused, int domain, uint32_t id, const struct cupti_call *call)
{
    (void)unused;
    if ((domain != DOMAIN_DRIVER && domain != DOMAIN_RUNTIME) || id >= MOST_CALLBACK_IDS || !slots)
        return;
    struct api_function *function = &api_functions[domain - 1][id];
    if (UNLIKELY(function->role == BEGINS_CAPTURE || function->role == ENDS_CAPTURE)) {
        count_capture(function->role, call);
        return;
    }
    if (call->is_exit) {
        if (function == outermost.function)
            end();
        return;
    }
    if (!outermost.function)
        begin(function, call->correlation);
    const struct issuer *issuer = &outermost.issuer;
    struct slot *slot = &slots[call->correlation % ISSUER_SLOTS];
    slot->node = issuer->origin.node;
    slot->site = (uint16_t)issuer->origin.site;
    slot->region = issuer->region;
    slot->opening = issuer->opening;
    slot->after_outermost = (call->correlation - issuer->correlation) & INT16_MAX;
    slot->is_graph = issuer->is_graph;
    atomic_store_explicit(&slot->correlation, call->correlation, memory_order_release);
}

bool api_calls_find(uint32_t correlation, struct issuer *issuer)
{
    const struct slot *slot = &slots[correlation % ISSUER_SLOTS];
    if (!correlation ||
        atomic_load_explicit(&slot->correlation, memory_order_acquire) != correlation)
        return false;
    *issuer = (struct issuer){.origin = {slot->node, slot->site},
                              .correlation = correlation - slot->after_outermost,
                              .region = slot->region,
                              .opening = slot->opening,
                              .is_graph = slot->is_graph};
    return true;
}

bool api_calls_take_launch(struct kernel_launch *launch)
{
    *launch = last_launch;
    last_launch.correlation = 0;
    return launch->correlation != 0;
}

bool api_calls_are_followed(void)
{
    return slots && has_heard_call && !has_stopped;
}

void api_calls_stop(void)
{
    has_stopped = true;
}

void api_calls_leave_parent(void)
{
    slots = NULL;
}
