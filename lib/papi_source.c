#include "lib/papi_source.h"

#include "common/file.h"
#include "common/text.h"
#include "config.h"
#include "lib/private_namespace.h"

#ifdef HAVE_PAPI

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <locale.h>
#include <papi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FLOPS_LABEL "flops="

/* clang-format off */
#define PAPI_FUNCTIONS(X) \
    X(library_init) X(thread_init) X(unregister_thread) X(create_eventset) X(add_named_event) \
    X(start) X(read) X(stop) X(cleanup_eventset) X(destroy_eventset) X(strerror)
/* clang-format on */

static struct {
#define X(name) __typeof__(PAPI_##name) *(name);
    PAPI_FUNCTIONS(X)
#undef X
    __typeof__(uselocale) *uselocale;
} papi;

/* In order of preference. No CPU has all three. */
static const char *const flops_presets[] = {"PAPI_FP_OPS", "PAPI_DP_OPS", "PAPI_SP_OPS"};

/* Asks the kernel, since PAPI gives the same error whatever the cause. */
static bool hardware_counts(char *cause, size_t size)
{
    struct perf_event_attr cycles = {.size = sizeof cycles, .exclude_kernel = 1, .exclude_hv = 1};
    long file = syscall(SYS_perf_event_open, &cycles, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (file >= 0)
        return close((int)file) == 0;
    int error = errno;
    char text[4096];
    if (error == EACCES || error == EPERM) {
        file_read_text("/proc/sys/kernel/perf_event_paranoid", text, sizeof text);
        long level = strtol(text, NULL, 10);
        if (level > 2)
            text_format(cause, size, "perf_event_paranoid is %ld, and counters need 2 or less",
                        level);
        else
            text_format(cause, size, "the container or a security policy forbids perf_event_open");
    } else {
        file_read_text("/proc/cpuinfo", text, sizeof text);
        text_format(cause, size, "this %s has no hardware counters",
                    strstr(text, " hypervisor") ? "virtual machine" : "machine");
    }
    return false;
}

static unsigned long thread_identity(void)
{
    return (unsigned long)pthread_self();
}

static bool initialise(void)
{
    /* PAPI refuses any version but its own; the few functions used are the same in all of these. */
    for (int major = 5; major <= 9; major++)
        for (int minor = 0; minor <= 9; minor++)
            if (papi.library_init(PAPI_VERSION_NUMBER(major, minor, 0, 0)) > 0)
                return papi.thread_init(thread_identity) == PAPI_OK;
    return false;
}

/*
 * A link-map namespace of its own keeps our event sets, and our libpfm, away from the program's.
 * Software-defined events live in the program, so they can only be read from its namespace.
 */
static bool load(struct event_list *events, const struct settings *given)
{
    const char *path = given->papi_library[0] ? given->papi_library : PAPI_LIBRARY;
    Lmid_t namespace = LM_ID_BASE;
    if (!strstr(given->counters, "sde:::") && !private_namespace_create(&namespace)) {
        TEXT_SET(events->note, "cannot load PAPI apart from the program's libraries");
        return false;
    }
    void *library = dlmopen(namespace, path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        TEXT_SET(events->note, "cannot load PAPI: %s", dlerror());
        return false;
    }
    papi.uselocale = (__typeof__(papi.uselocale))dlsym(library, "uselocale");
    if (namespace == LM_ID_BASE)
        papi.uselocale = NULL;
    bool complete = true;
#define X(name) \
    complete &= (papi.name = (__typeof__(papi.name))dlsym(library, "PAPI_" #name)) != NULL;
    PAPI_FUNCTIONS(X)
#undef X
    if (complete && initialise())
        return true;
    TEXT_SET(events->note, "%s is not a PAPI that starts here", path);
    return false;
}

static void destroy(int event_set)
{
    papi.cleanup_eventset(event_set);
    papi.destroy_eventset(&event_set);
}

static int start_events(const struct event_list *events, int *event_set)
{
    *event_set = PAPI_NULL;
    int result = papi.create_eventset(event_set);
    if (result != PAPI_OK)
        return result;
    for (int i = 0; i < events->count && result == PAPI_OK; i++)
        result = papi.add_named_event(*event_set, events->names[i]);
    if (result == PAPI_OK)
        result = papi.start(*event_set);
    if (result != PAPI_OK)
        destroy(*event_set);
    return result;
}

static void stop_events(int event_set)
{
    long long values[SPOOL_MAX_COUNTERS];
    papi.stop(event_set, values);
    destroy(event_set);
}

/* Only starting tells: in a virtual machine PAPI lists events that it then cannot count. */
static int try_event(struct event_list *events, const char *name, bool counts_flops)
{
    if (events->count == SPOOL_MAX_COUNTERS)
        return PAPI_ECOUNT;
    TEXT_SET(events->names[events->count], "%s", name);
    events->count++;
    int event_set, result = start_events(events, &event_set);
    if (result != PAPI_OK) {
        events->count--;
        return result;
    }
    stop_events(event_set);
    if (counts_flops && events->flops < 0)
        events->flops = events->count - 1;
    return PAPI_OK;
}

static void choose_presets(struct event_list *events, const struct settings *given)
{
    if (!hardware_counts(events->note, sizeof events->note) || !load(events, given))
        return;
    for (size_t i = 0; i < COUNT_OF(flops_presets) && events->flops < 0; i++)
        try_event(events, flops_presets[i], true);
    if (events->flops < 0)
        TEXT_SET(events->note, "PAPI has no floating-point event for this CPU");
}

static void choose_named(struct event_list *events, struct settings *given)
{
    if (!load(events, given)) {
        TEXT_ADD(given->warnings, "MPYPROF_COUNTERS: %s\n", events->note);
        return;
    }
    char names[sizeof given->counters], *rest = NULL;
    TEXT_SET(names, "%s", given->counters);
    for (char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        bool counts_flops = strncasecmp(name, FLOPS_LABEL, strlen(FLOPS_LABEL)) == 0;
        name += counts_flops ? strlen(FLOPS_LABEL) : 0;
        for (size_t i = 0; i < COUNT_OF(flops_presets); i++)
            counts_flops |= strcasecmp(name, flops_presets[i]) == 0;
        int result = try_event(events, name, counts_flops);
        if (result == PAPI_OK)
            continue;
        char cause[128];
        if (!text_starts_with(name, "PAPI_") || hardware_counts(cause, sizeof cause))
            TEXT_SET(cause, "%s",
                     papi.strerror(result) ? papi.strerror(result) : "PAPI refuses it");
        TEXT_ADD(given->warnings, "MPYPROF_COUNTERS: cannot count %s: %s\n", name, cause);
        if (counts_flops)
            TEXT_SET(events->note, "cannot count %s: %s", name, cause);
    }
    if (events->flops >= 0)
        events->note[0] = '\0';
    else if (!events->note[0])
        TEXT_SET(events->note, "MPYPROF_COUNTERS names no floating-point event");
}

void papi_source_choose(struct event_list *events, struct settings *given)
{
    *events = (struct event_list){.flops = -1};
    if (strcmp(given->counters, "none") == 0)
        TEXT_SET(events->note, "MPYPROF_COUNTERS is none");
    else if (strcmp(given->counters, "auto") == 0)
        choose_presets(events, given);
    else
        choose_named(events, given);
}

bool papi_source_start(const struct event_list *events, int *event_set)
{
    /* The namespace's libc did not see this thread start, so its ctype tables are not yet set. */
    if (papi.uselocale)
        papi.uselocale(LC_GLOBAL_LOCALE);
    return start_events(events, event_set) == PAPI_OK;
}

bool papi_source_read(int event_set, long long *values)
{
    return papi.read(event_set, values) == PAPI_OK;
}

void papi_source_stop(int event_set)
{
    stop_events(event_set);
    papi.unregister_thread();
}

#else

void papi_source_choose(struct event_list *events, struct settings *given)
{
    (void)given;
    *events = (struct event_list){.flops = -1, .note = "mpyprof was configured --without-papi"};
}

bool papi_source_start(const struct event_list *events, int *event_set)
{
    (void)events;
    *event_set = -1;
    return false;
}

bool papi_source_read(int event_set, long long *values)
{
    (void)event_set;
    *values = 0;
    return false;
}

void papi_source_stop(int event_set)
{
    (void)event_set;
}

#endif
