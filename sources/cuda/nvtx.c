/*
 * This file turns NVTX's ranges and marks into regions and marks. NVTX starts a tool once for each
 * library that includes it.
 */
#include "lib/process/guard.h"
#include "lib/record/recorder.h"
#include "lib/record/regions.h"
#include "sources/cuda/nvtx_abi.h"

#include <pthread.h>
#include <stdio.h>

enum { NAME_BYTES = 256, MOST_TEXTS = 1 << 16 };

/*
 * A domain's handle, and a registered string's, is its text. These domains are the libraries' own.
 */
static const char *const ignored_domains[] = {"NCCL",  "CCCL",     "cuBLAS",   "cuBLASLt", "cuDNN",
                                              "cuFFT", "cuSPARSE", "cuSOLVER", "cuFile"};
static const char ignored[] = "";
static const char default_domain[] = "";

static const char *keep_text(const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct map texts;
    GUARD_SCOPE();
    uint64_t key = hash_text(0, text);
    pthread_mutex_lock(&lock);
    char *kept = (char *)(uintptr_t)map_get(&texts, key);
    if (!kept && texts.count < MOST_TEXTS) {
        kept = strndup(text ? text : "", NAME_BYTES - 1);
        if (kept)
            map_put(&texts, key, (uintptr_t)kept);
    }
    pthread_mutex_unlock(&lock);
    if (!kept)
        return "<other names>";
    return kept;
}

/* Without a locale that can spell it, a wide character becomes a question mark. */
static const char *narrowed(char text[NAME_BYTES], const wchar_t *wide)
{
    if (wide && snprintf(text, NAME_BYTES, "%ls", wide) >= 0)
        return text;
    size_t length = 0;
    for (; wide && wide[length] && length < NAME_BYTES - 1; length++)
        text[length] = (char)(wide[length] < 0x80 ? wide[length] : L'?');
    text[length] = '\0';
    return text;
}

static const char *name_of(char name[NAME_BYTES], const char *domain,
                           const struct nvtx_event *event)
{
    char wide[NAME_BYTES];
    int type = 0;
    if (event && event->message)
        type = event->message_type;
    const char *message = "<unnamed>";
    if (type == MESSAGE_WIDE)
        message = narrowed(wide, event->message);
    else if (type == MESSAGE_NARROW || type == MESSAGE_REGISTERED)
        message = event->message;
    if (!domain && type != MESSAGE_WIDE)
        return message;
    if (domain)
        text_format(name, NAME_BYTES, "%s: %s", domain, message);
    else
        text_format(name, NAME_BYTES, "%s", message);
    return name;
}

static void describe(const struct region_caller *caller, char *place, size_t size)
{
    (void)caller;
    text_format(place, size, "NVTX");
}

static void domain_mark(const char *domain, const struct nvtx_event *event)
{
    if (domain != ignored)
        regions_mark(name_of((char[NAME_BYTES]){0}, domain, event));
}

/* The id is the region's number, under a serial number that makes it a block of its own. */
static uint64_t domain_start(const char *domain, const struct nvtx_event *event)
{
    static _Atomic uint64_t started;
    if (domain == ignored)
        return 0;
    uint32_t region = regions_number(name_of((char[NAME_BYTES]){0}, domain, event));
    if (!region)
        return 0;
    uint64_t id = ++started << SPOOL_FUNCTION_BITS | region;
    regions_open(region, id);
    return id;
}

static void end(uint64_t id)
{
    const struct track *track = tracks_own_track;
    if (!track || !id)
        return;
    const struct open_region *region = track_find_region(track, 0, id);
    if (region && region->block == id)
        regions_close(region->function, id, &(struct region_caller){describe});
}

static void domain_end(const char *domain, uint64_t id)
{
    (void)domain;
    end(id);
}

static uintptr_t block_of(const char *domain)
{
    if (!domain)
        return (uintptr_t)default_domain;
    return (uintptr_t)domain;
}

/* Each domain has a stack of its own. The results are those that NVTX gives without a tool. */
static int domain_push(const char *domain, const struct nvtx_event *event)
{
    if (domain != ignored)
        regions_open(regions_number(name_of((char[NAME_BYTES]){0}, domain, event)),
                     block_of(domain));
    return DEPTH_UNTRACKED;
}

static int domain_pop(const char *domain)
{
    if (domain != ignored)
        end(block_of(domain));
    return DEPTH_UNTRACKED;
}

static int pop(void)
{
    return domain_pop(NULL);
}

#define IN_DEFAULT_DOMAIN(type, name) \
    static type name(const struct nvtx_event *event) \
    { \
        return domain_##name(NULL, event); \
    } \
    static type name##_narrow(const char *text) \
    { \
        return name(&(struct nvtx_event){.message_type = MESSAGE_NARROW, text}); \
    } \
    static type name##_wide(const wchar_t *text) \
    { \
        return name(&(struct nvtx_event){.message_type = MESSAGE_WIDE, text}); \
    }
IN_DEFAULT_DOMAIN(void, mark)
IN_DEFAULT_DOMAIN(uint64_t, start)
IN_DEFAULT_DOMAIN(int, push)

static const char *register_narrow(const char *domain, const char *text)
{
    if (domain == ignored)
        return ignored;
    return keep_text(text);
}

static const char *register_wide(const char *domain, const wchar_t *text)
{
    return register_narrow(domain, narrowed((char[NAME_BYTES]){0}, text));
}

static const char *create_narrow(const char *name)
{
    /*
     * XLA and TensorFlow take a handle for this domain to mean that Nsight is there, and then keep
     * their annotations from their own profiler. Without a tool, NVTX gives NULL.
     */
    if (name && strcmp(name, "TSL") == 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(ignored_domains) && name; i++)
        if (strcmp(name, ignored_domains[i]) == 0)
            return ignored;
    return keep_text(name);
}

static const char *create_wide(const wchar_t *name)
{
    return create_narrow(narrowed((char[NAME_BYTES]){0}, name));
}

static bool fill(const struct nvtx_callbacks *callbacks, int module, void *const *ours,
                 size_t count)
{
    void ***table = NULL;
    unsigned size = 0;
    if (!callbacks->get_table(module, &table, &size) || !table)
        return false;
    for (size_t i = 0; i < count && i < size; i++)
        if (ours[i] && table[i])
            *table[i] = ours[i];
    return true;
}

EXPORTED int InitializeInjectionNvtx2(const void *(*get_exports)(uint32_t id))
{
    static void *const core[] = {[CORE_MARK] = mark,
                                 [CORE_MARK_NARROW] = mark_narrow,
                                 [CORE_MARK_WIDE] = mark_wide,
                                 [CORE_START] = start,
                                 [CORE_START_NARROW] = start_narrow,
                                 [CORE_START_WIDE] = start_wide,
                                 [CORE_END] = end,
                                 [CORE_PUSH] = push,
                                 [CORE_PUSH_NARROW] = push_narrow,
                                 [CORE_PUSH_WIDE] = push_wide,
                                 [CORE_POP] = pop};
    static void *const domains[] = {[DOMAIN_MARK] = domain_mark,
                                    [DOMAIN_START] = domain_start,
                                    [DOMAIN_END] = domain_end,
                                    [DOMAIN_PUSH] = domain_push,
                                    [DOMAIN_POP] = domain_pop,
                                    [DOMAIN_REGISTER_NARROW] = register_narrow,
                                    [DOMAIN_REGISTER_WIDE] = register_wide,
                                    [DOMAIN_CREATE_NARROW] = create_narrow,
                                    [DOMAIN_CREATE_WIDE] = create_wide};
    const struct nvtx_callbacks *callbacks = get_exports(EXPORTS_CALLBACKS);
    if (!callbacks || !fill(callbacks, MODULE_CORE, core, COUNT_OF(core)))
        return 0;
    fill(callbacks, MODULE_DOMAINS, domains, COUNT_OF(domains));
    return 1;
}
