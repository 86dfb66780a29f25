#include "lib/counters/papi_events.h"

#include "common/file.h"
#include "common/thread_id.h"
#include "config.h"
#include "lib/loader/private_namespace.h"

#ifdef HAVE_PAPI

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <locale.h>
#include <papi.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

/* clang-format off */
#define PAPI_FUNCTIONS(X) \
    X(library_init) X(thread_init) X(unregister_thread) X(create_eventset) X(add_named_event) \
    X(start) X(read) X(stop) X(cleanup_eventset) X(destroy_eventset) X(strerror) \
    X(event_name_to_code) X(assign_eventset_component) X(attach) X(set_opt)
/* clang-format on */

static struct {
#define X(name) __typeof__(PAPI_##name) *(name);
    PAPI_FUNCTIONS(X)
#undef X
    __typeof__(uselocale) *uselocale;
} papi;

static const struct flops_event {
    const char *preset;
    const char *label;
    enum counter_role role;
} flops_events[] = {
    {"PAPI_DP_OPS", "double=", COUNTER_DOUBLE},
    {"PAPI_SP_OPS", "single=", COUNTER_SINGLE},
    {"PAPI_FP_OPS", "flops=", COUNTER_FLOPS},
};

static const struct flops_event *flops_event_of(const char *name)
{
    for (const struct flops_event *event = flops_events;
         event < flops_events + COUNT_OF(flops_events); event++)
        if (strcasecmp(name, event->preset) == 0 ||
            strncasecmp(name, event->label, strlen(event->label)) == 0)
            return event;
    return NULL;
}

static void describe_refusal(char *cause, size_t size, long allowing_level)
{
    char text[32];
    file_read_text("/proc/sys/kernel/perf_event_paranoid", text, sizeof text);
    long level = strtol(text, NULL, 10);
    if (level > allowing_level)
        text_format(cause, size, "perf_event_paranoid is %ld, and it needs %ld or less", level,
                    allowing_level);
    else
        text_format(cause, size, "the container or a security policy forbids perf_event_open");
}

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
        describe_refusal(cause, size, 2);
    } else {
        file_read_text("/proc/cpuinfo", text, sizeof text);
        text_format(cause, size, "this %s has no hardware counters",
                    strstr(text, " hypervisor") ? "virtual machine" : "machine");
    }
    return false;
}

/* The id that sets are attached by, so that PAPI keeps one record of a thread, and frees it. */
static unsigned long thread_identity(void)
{
    return (unsigned long)thread_id_own();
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
static bool load(const struct settings *given, const char *wanted, struct failure *failure)
{
    static bool loaded;
    /* The namespace's libc did not see this thread start, so its ctype tables are not yet set. */
    if (loaded && papi.uselocale)
        papi.uselocale(LC_GLOBAL_LOCALE);
    if (loaded || !given)
        return loaded;
    const char *path = PAPI_LIBRARY;
    if (given->papi_library[0])
        path = given->papi_library;
    Lmid_t namespace = LM_ID_BASE;
    if (!strstr(given->counters, "sde:::") && !strstr(wanted, "sde:::") &&
        !private_namespace_create(&namespace))
        return failure_set(failure, "cannot load PAPI apart from the program's libraries");
    /* The program's own PAPI holds its software-defined events, so our copy is no use for them. */
    void *library;
    if (given->papi_library[0] || namespace == LM_ID_BASE)
        library = dlmopen(namespace, path, RTLD_NOW | RTLD_LOCAL);
    else
        library = private_namespace_load_library(namespace, "private-libpapi.so", path);
    if (!library)
        return failure_set(failure, "cannot load PAPI: %s", dlerror());
    if (namespace != LM_ID_BASE)
        papi.uselocale = (__typeof__(papi.uselocale))dlsym(library, "uselocale");
    bool complete = true;
#define X(name) \
    complete &= (papi.name = (__typeof__(papi.name))dlsym(library, "PAPI_" #name)) != NULL;
    PAPI_FUNCTIONS(X)
#undef X
    loaded = complete && initialise();
    return loaded || failure_set(failure, "%s is not a PAPI that starts here", path);
}

static void destroy(int event_set)
{
    papi.cleanup_eventset(event_set);
    papi.destroy_eventset(&event_set);
}

static int start_events(const struct event_list *events, int first, enum event_scope scope,
                        int thread_id, int *event_set)
{
    *event_set = PAPI_NULL;
    int result = papi.create_eventset(event_set);
    if (result != PAPI_OK)
        return result;
    PAPI_option_t inherit = {.inherit = {*event_set, PAPI_INHERIT_ALL}};
    if (scope != EVENTS_OWN) {
        result = papi.assign_eventset_component(*event_set, 0);
        if (result == PAPI_OK)
            result = papi.attach(*event_set, (unsigned long)thread_id);
    }
    if (scope == EVENTS_INHERITED && result == PAPI_OK)
        result = papi.set_opt(PAPI_INHERIT, &inherit);
    for (int i = first; i < events->count && result == PAPI_OK; i++)
        result = papi.add_named_event(*event_set, events->names[i]);
    if (result == PAPI_OK)
        result = papi.start(*event_set);
    if (result != PAPI_OK)
        destroy(*event_set);
    return result;
}

void papi_events_stop(int event_set)
{
    long long values[MOST_EVENTS];
    papi.stop(event_set, values);
    destroy(event_set);
}

/*
 * Only starting the events tells whether they count. In a virtual machine PAPI lists events that it
 * then cannot count.
 */
static int try_events(const struct event_list *events, int first)
{
    int event_set;
    int result = start_events(events, first, EVENTS_OWN, 0, &event_set);
    if (result == PAPI_OK)
        papi_events_stop(event_set);
    if (result == PAPI_EISRUN)
        return PAPI_OK;
    return result;
}

/* Says why the list's last event cannot be counted. Always returns false. */
static bool explain(const struct event_list *events, struct failure *failure)
{
    const char *name = events->names[events->count - 1];
    int code;
    int alone = try_events(events, events->count - 1);
    char cause[128];
    bool needs_hardware = !strchr(name, ':') || strncasecmp(name, "PAPI_", strlen("PAPI_")) == 0;
    if (alone == PAPI_OK)
        return failure_set(failure, "%s does not fit together with %s%s; count it in another run",
                           name, events->names[0], events->count > 2 ? " and the others" : "");
    if (alone == PAPI_EPERM) {
        bool refuses_all = !hardware_counts(cause, sizeof cause) && errno == EACCES;
        describe_refusal(cause, sizeof cause, refuses_all ? 2 : 1);
        return failure_set(failure, "%s is forbidden: %s", name, cause);
    }
    if (papi.event_name_to_code(name, &code) != PAPI_OK && !flops_event_of(name))
        return failure_set(
            failure,
            "PAPI knows no event called %s here; papi_avail and papi_native_avail list them", name);
    if (!needs_hardware || hardware_counts(cause, sizeof cause))
        TEXT_SET(cause, "%s", papi.strerror(alone) ? papi.strerror(alone) : "PAPI refuses it");
    return failure_set(failure, "cannot count %s: %s", name, cause);
}

bool papi_events_add(struct event_list *events, const char *name, const struct settings *given,
                     struct failure *failure)
{
    const struct flops_event *flops = flops_event_of(name);
    if (flops && strchr(name, '='))
        name += strlen(flops->label);
    for (int i = 0; i < events->count; i++)
        if (strcasecmp(events->names[i], name) == 0)
            return true;
    if (events->count == MOST_EVENTS)
        return failure_set(failure, "%s does not fit: at most %d events are counted", name,
                           MOST_EVENTS);
    if (!load(given, name, failure))
        return false;
    TEXT_SET(events->names[events->count], "%s", name);
    events->roles[events->count++] = flops ? flops->role : COUNTER_OTHER;
    if (try_events(events, 0) == PAPI_OK)
        return true;
    explain(events, failure);
    events->count--;
    return false;
}

/* Chooses both precisions if they fit together, else the CPU's own total, else whichever counts. */
static void choose_presets(struct event_list *events, const struct settings *given)
{
    struct failure failure = {""};
    struct failure ignored = {""};
    if (!hardware_counts(events->note, sizeof events->note))
        return;
    if (!load(given, "", &failure)) {
        TEXT_SET(events->note, "%s", failure.text);
        return;
    }
    struct event_list total = {0};
    papi_events_add(events, "PAPI_DP_OPS", given, &ignored);
    papi_events_add(events, "PAPI_SP_OPS", given, &ignored);
    if (events->count < 2 && papi_events_add(&total, "PAPI_FP_OPS", given, &ignored))
        *events = total;
    if (!events->count)
        TEXT_SET(events->note, "PAPI has no floating-point event for this CPU");
}

static void choose_named(struct event_list *events, struct settings *given)
{
    char names[sizeof given->counters];
    char *rest = NULL;
    TEXT_SET(names, "%s", given->counters);
    TEXT_SET(events->note, "MPYPROF_COUNTERS names no floating-point event");
    for (char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        struct failure failure = {""};
        if (papi_events_add(events, name, given, &failure))
            continue;
        if (!strstr(given->warnings, failure.text))
            TEXT_ADD(given->warnings, "MPYPROF_COUNTERS: %s\n", failure.text);
        if (flops_event_of(name))
            TEXT_SET(events->note, "%s", failure.text);
    }
    for (int i = 0; i < events->count; i++)
        if (events->roles[i] != COUNTER_OTHER)
            events->note[0] = '\0';
}

void papi_events_choose(struct event_list *events, struct settings *given)
{
    *events = (struct event_list){0};
    if (strcmp(given->counters, "none") == 0)
        TEXT_SET(events->note, "MPYPROF_COUNTERS is none");
    else if (strcmp(given->counters, "auto") != 0)
        choose_named(events, given);
    else if (given->flops == FLOPS_MODEL || given->flops == FLOPS_NONE)
        TEXT_SET(events->note, "MPYPROF_FLOPS leaves the hardware's out");
    else
        choose_presets(events, given);
}

bool papi_events_start(const struct event_list *events, enum event_scope scope, int thread_id,
                       int *event_set)
{
    return load(NULL, "", NULL) && start_events(events, 0, scope, thread_id, event_set) == PAPI_OK;
}

bool papi_events_read(int event_set, long long *values)
{
    return papi.read(event_set, values) == PAPI_OK;
}

void papi_events_end_thread(void)
{
    if (load(NULL, "", NULL))
        papi.unregister_thread();
}

#else

#define WITHOUT_PAPI "mpyprof was configured --without-papi"

void papi_events_choose(struct event_list *events, struct settings *given)
{
    (void)given;
    *events = (struct event_list){.note = WITHOUT_PAPI};
}

bool papi_events_add(struct event_list *events, const char *name, const struct settings *given,
                     struct failure *failure)
{
    (void)events;
    (void)given;
    return failure_set(failure, "cannot count %s: " WITHOUT_PAPI, name);
}

bool papi_events_start(const struct event_list *events, enum event_scope scope, int thread_id,
                       int *event_set)
{
    (void)events;
    (void)scope;
    (void)thread_id;
    *event_set = -1;
    return false;
}

bool papi_events_read(int event_set, long long *values)
{
    (void)event_set;
    *values = 0;
    return false;
}

void papi_events_stop(int event_set)
{
    (void)event_set;
}

void papi_events_end_thread(void)
{
}

#endif
