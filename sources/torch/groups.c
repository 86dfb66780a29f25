#include "sources/torch/groups.h"

#include "lib/job/job.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/launcher.h"
#include "lib/record/names/functions.h"
#include "lib/settings/settings.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

/*
 * A back end that has been made. Python then gives it its members, and registers it under a name.
 */
struct back_end {
    const void *address;
    int rank;
    int size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct back_end) unregistered;
static const struct torch_vector *(*group_ranks)(const void *back_end);
static const char *missing;

static struct job job;
static uint64_t store_key; /* of the latest store that was made */
static bool has_default;
static bool has_joined;
static bool has_made_nccl;
static struct back_end latest_group; /* of any back end, without its address */
static const char *job_back_end = "gloo";
static struct back_end world; /* the default group's, if that uses gloo */

const char *groups_find_functions(void *library)
{
    group_ranks =
        (__typeof__(group_ranks))dlsym(library, "_ZNK4c10d16ProcessGroupGloo10groupRanksEv");
    if (!group_ranks)
        return "ProcessGroupGloo::groupRanks";
    return NULL;
}

void groups_note_unseen(const char *why)
{
    if (!spool || (spool->shortfalls & SHORTFALL_TORCH_UNSEEN))
        return;
    spool_note(SHORTFALL_TORCH_UNSEEN);
    if (spool->rank <= 0)
        text_say("%s, so its communication is not recorded", why);
}

static void note_missing(void)
{
    char why[160];
    if (missing && TEXT_SET(why, "this PyTorch lacks %s as mpyprof knows it", missing))
        groups_note_unseen(why);
}

void groups_set_missing(const char *name)
{
    missing = name;
    if (spool && spool->ends_apart)
        note_missing();
}

static bool enter_job(int rank, int size)
{
    const char *restarts = getenv("TORCHELASTIC_RESTART_COUNT");
    struct job entered = {
        .rank = rank, .size = size, .if_unfinished = "a rank failed", .ends_apart = true};
    if (store_key)
        entered.key = hash_add(store_key, (uint64_t)size);
    if (restarts && launcher_describe().is_torchrun)
        entered.restarts = (uint32_t)strtoul(restarts, NULL, 10);
    if (!job_enter(&entered))
        return false;
    job = entered;
    return true;
}

void groups_follow_torchrun(void)
{
    struct launch launch = launcher_describe();
    if (launch.is_torchrun && !job.size && enter_job(launch.rank, launch.ranks))
        job_place(&job);
}

static bool leads_job(void)
{
    return job.size && job_is_own(&job);
}

static void mark_job(const char *call)
{
    char name[48];
    TEXT_SET(name, "%s:%s", job_back_end, call);
    struct span span;
    span_prepare(&span);
    if (!span_begin(&span, CLASS_COMMUNICATION, functions_intern(FUNCTION_COMM, name, "", 0, ""),
                    0))
        return;
    span_stop(&span);
    span_end(&span, CLASS_COMMUNICATION);
}

/* Like MPI_Finalize, this marks where the rank's part of the job ends; but it waits for nobody. */
void groups_end_job(void)
{
    if (!has_joined || !leads_job() || spool->finalize_ticks)
        return;
    job_leave();
    mark_job("destroy_process_group");
}

static uintptr_t make_tcp_store(struct torch_call *call)
{
    const char *host = torch_string(torch_argument(call, 1));
    uint16_t port = *(const uint16_t *)torch_argument(call, 2);
    bool is_loopback = strcmp(host, "localhost") == 0 || text_starts_with(host, "127.") ||
                       strcmp(host, "::1") == 0 || strcmp(host, "0.0.0.0") == 0;
    if (is_loopback)
        store_key = launcher_local_key(port);
    else
        store_key = hash_text(port, host);
    return torch_call_forward(call, NULL);
}

static uintptr_t make_file_store(struct torch_call *call)
{
    store_key = hash_text(0, torch_string(torch_argument(call, 1)));
    return torch_call_forward(call, NULL);
}

static struct back_end back_end_made_by(const struct torch_call *call)
{
    return (struct back_end){torch_argument(call, 0), (int)(intptr_t)torch_argument(call, 2),
                             (int)(intptr_t)torch_argument(call, 3)};
}

static void end_making(struct torch_call *call, bool threw)
{
    if (call->span.track) {
        span_stop(&call->span);
        span_end(&call->span, CLASS_COMMUNICATION);
    }
    if (threw)
        return;
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    if (!ARRAY_PUSH(unregistered, back_end_made_by(call)))
        spool_note(SHORTFALL_COMMUNICATORS_UNNAMED);
    pthread_mutex_unlock(&lock);
}

/* The rank enters its run before it connects, so that none can end before all are there. */
static uintptr_t make_back_end(struct torch_call *call)
{
    struct back_end made = back_end_made_by(call);
    if (!recorder_start() || made.rank < 0 || made.rank >= made.size)
        return torch_call_forward(call, NULL);
    bool is_default = !has_default;
    bool starts = is_default && enter_job(made.rank, made.size);
    if (is_default && has_joined && leads_job())
        job_resume();
    const char *name = starts ? "gloo:init_process_group" : "gloo:new_group";
    torch_call_begin_span(call, functions_intern(FUNCTION_COMM, name, "", 0, ""));
    uintptr_t result = torch_call_forward(call, end_making);
    if (is_default)
        world = made;
    has_default = true;
    if (starts)
        has_joined = job_join(&job);
    note_missing();
    return result;
}

/* The caller holds the lock. */
static bool take_unregistered(const void *address, struct back_end *found)
{
    FOR_EACH (back_end, unregistered) {
        if (back_end->address != address)
            continue;
        *found = *back_end;
        unregistered.count--;
        memmove(back_end, back_end + 1,
                (size_t)(unregistered.items + unregistered.count - back_end) * sizeof *back_end);
        return true;
    }
    return false;
}

static uintptr_t destroy_back_end(struct torch_call *call)
{
    pthread_mutex_lock(&lock);
    take_unregistered(torch_argument(call, 0), &(struct back_end){0});
    communicators_forget(HANDLE_BACK_END, (uintptr_t)torch_argument(call, 0),
                         &(struct communicator){0});
    pthread_mutex_unlock(&lock);
    return torch_call_forward(call, NULL);
}

/*
 * The trace's ranks are the default group's, unless MPI has made the job and numbers them
 * otherwise.
 */
static bool world_is_job(void)
{
    if (!world.address)
        return spool->ends_apart;
    return world.rank == spool->rank && world.size == spool->ranks;
}

/* A group that lists no members has all ranks. Without a name, `name` is empty. */
static void add_group(struct back_end back_end, const char *name)
{
    struct communicator group = {
        .peers = {.table = NULL, .first = PEER_OUTSIDE, .stride = 0, .count = back_end.size},
        .rank = back_end.rank,
        .size = back_end.size};
    const struct torch_vector *listed = group_ranks(back_end.address);
    bool is_listed = listed->end - listed->begin == back_end.size * (ptrdiff_t)sizeof(uint64_t);
    bool is_known = world_is_job() && (is_listed || back_end.size == spool->ranks);
    int32_t *ranks = NULL;
    if (is_known)
        ranks = calloc((size_t)back_end.size, sizeof *ranks);
    for (int i = 0; ranks && i < back_end.size; i++)
        ranks[i] = is_listed ? (int32_t)((const uint64_t *)listed->begin)[i] : i;
    if (ranks) {
        group.peers = peers_from(ranks, back_end.size);
        group.members = hash_bytes(0, ranks, (size_t)back_end.size * sizeof *ranks);
    }
    char shown[SPOOL_NAME_BYTES] = "";
    if (back_end.address == world.address)
        TEXT_SET(shown, "the default group");
    else if (name[0])
        TEXT_SET(shown, "group %s", name);
    uint64_t origin = hash_text(0, name);
    communicators_add(HANDLE_BACK_END, (uintptr_t)back_end.address, &group, ranks ? &origin : NULL,
                      shown);
    free(ranks);
}

static uintptr_t make_group(struct torch_call *call)
{
    latest_group = back_end_made_by(call);
    return torch_call_forward(call, NULL);
}

/* The CUDA source records NCCL's calls, unless it is turned off. */
static void note_nccl(void)
{
    if (!settings.gpu)
        spool_note(SHORTFALL_NCCL_UNSEEN);
}

/* A group may have this back end beside gloo's. On AMD's GPUs it stands for RCCL. */
static uintptr_t make_nccl_back_end(struct torch_call *call)
{
    has_made_nccl = true;
    if (recorder_start()) {
        note_nccl();
        note_missing();
    }
    return torch_call_forward(call, NULL);
}

/* In a process that uses CUDA, any group without gloo is taken for NCCL's. */
static bool follow_gpu_group(void)
{
    if (!has_made_nccl && !loaded_objects_open("libcuda.so.1"))
        return false;
    note_nccl();
    if (has_default || latest_group.rank < 0 || latest_group.rank >= latest_group.size)
        return true;
    if (enter_job(latest_group.rank, latest_group.size)) {
        job_back_end = "nccl";
        mark_job("init_process_group");
        has_joined = job_join(&job);
    } else if (has_joined && leads_job()) {
        job_resume();
    }
    return true;
}

static uintptr_t register_group(struct torch_call *call)
{
    if (recorder_start()) {
        if (!unregistered.count && !follow_gpu_group())
            groups_note_unseen("a PyTorch group has a back end other than gloo or NCCL");
        GUARD_SCOPE();
        note_missing();
        pthread_mutex_lock(&lock);
        for (size_t i = 0; i < unregistered.count && !missing; i++)
            add_group(unregistered.items[i], torch_string(torch_argument(call, 0)));
        unregistered.count = 0;
        pthread_mutex_unlock(&lock);
        has_default = true;
    }
    return torch_call_forward(call, NULL);
}

static uintptr_t unregister_all_groups(struct torch_call *call)
{
    groups_end_job();
    has_default = false;
    world.address = NULL;
    return torch_call_forward(call, NULL);
}

bool groups_find(const void *back_end, struct communicator *group)
{
    if (communicators_find(HANDLE_BACK_END, (uintptr_t)back_end, group))
        return true;
    GUARD_SCOPE();
    struct back_end made;
    pthread_mutex_lock(&lock);
    if (take_unregistered(back_end, &made))
        add_group(made, "");
    pthread_mutex_unlock(&lock);
    return communicators_find(HANDLE_BACK_END, (uintptr_t)back_end, group);
}

bool groups_is_world(const void *back_end)
{
    return back_end == world.address && world_is_job();
}

void groups_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    unregistered.count = 0;
    job.size = 0;
    has_joined = false;
}

const struct torch_hook groups_hooks[] = {
    {.symbol = "_ZN4c10d16ProcessGroupGlooC1ERKN3c1013intrusive_ptrINS_5StoreENS1_"
               "6detail34intrusive_target_"
               "default_null_typeIS3_EEEEiiNS2_INS0_7OptionsENS5_ISA_EEEE",
     .handler = make_back_end,
     .needed_as = "ProcessGroupGloo's constructor"},
    {.symbol = "_ZN4c10d16ProcessGroupNCCLC1EN3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_"
               "target_"
               "default_null_typeIS3_EEEEiiNS2_INS0_7OptionsENS5_IS8_EEEE",
     .handler = make_nccl_back_end},
    /* Older versions take the store by reference. */
    {.symbol = "_ZN4c10d16ProcessGroupNCCLC1ERKN3c1013intrusive_ptrINS_5StoreENS1_"
               "6detail34intrusive_target_"
               "default_null_typeIS3_EEEEiiNS2_INS0_7OptionsENS5_ISA_EEEE",
     .handler = make_nccl_back_end},
    {.symbol = "_ZN4c10d16ProcessGroupGlooD0Ev",
     .handler = destroy_back_end,
     .needed_as = "ProcessGroupGloo's destructor"},
    {.symbol =
         "_ZN4c10d12ProcessGroupC1EN3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_target_"
         "default_"
         "null_typeIS3_EEEEii",
     .handler = make_group},
    {.symbol = "_ZN4c10d8TCPStoreC1E" STRING "RKNS_15TCPStoreOptionsE", .handler = make_tcp_store},
    {.symbol = "_ZN4c10d9FileStoreC1E" STRING "i", .handler = make_file_store},
    {.symbol = "_ZN4c10d22register_process_groupERK" STRING
               "RKN3c1013intrusive_ptrINS_12ProcessGroupENS8_"
               "6detail34intrusive_target_default_null_typeISA_EEEE",
     .handler = register_group,
     .needed_as = "c10d::register_process_group"},
    {.symbol = "_ZN4c10d29unregister_all_process_groupsEv", .handler = unregister_all_groups},
    {NULL},
};
