/*
 * This file writes the definitions of an OTF2 archive: its regions, ranks, threads and
 * communicators.
 */
#include "tools/export/otf2.h"
#include "tools/wording.h"

#include <inttypes.h>

/* OTF2's vocabulary is MPI's: it has a paradigm for MPI, and names collectives as MPI does. */
#define ROW(name, role) #name, OTF2_COLLECTIVE_OP_##name, OTF2_REGION_ROLE_##role
static const struct otf2_collective collectives[] = {
    {ROW(ALLREDUCE, COLL_ALL2ALL)},
    {ROW(BARRIER, BARRIER)},
    {ROW(BCAST, COLL_ONE2ALL)},
    {ROW(GATHERV, COLL_ALL2ONE)},
    {ROW(GATHER, COLL_ALL2ONE)},
    {ROW(SCATTERV, COLL_ONE2ALL)},
    {ROW(SCATTER, COLL_ONE2ALL)},
    {ROW(ALLGATHERV, COLL_ALL2ALL)},
    {ROW(ALLGATHER, COLL_ALL2ALL)},
    {ROW(ALLTOALLV, COLL_ALL2ALL)},
    {ROW(ALLTOALLW, COLL_ALL2ALL)},
    {ROW(ALLTOALL, COLL_ALL2ALL)},
    {ROW(REDUCE_SCATTER_BLOCK, COLL_ALL2ALL)},
    {ROW(REDUCE_SCATTER, COLL_ALL2ALL)},
    {ROW(REDUCE, COLL_ALL2ONE)},
    {ROW(SCAN, COLL_OTHER)},
    {ROW(EXSCAN, COLL_OTHER)},
};

static OTF2_Paradigm paradigm_of(const struct function_profile *function)
{
    if (function_communicates(function))
        return OTF2_PARADIGM_MPI;
    if (function->kind == FUNCTION_GPU_KERNEL || function->kind == FUNCTION_GPU_COPY ||
        function->kind == FUNCTION_GPU_CALL || function->kind == FUNCTION_DEVICE_WAIT)
        return OTF2_PARADIGM_CUDA;
    if (function->traits & TRAIT_ANNOTATION)
        return OTF2_PARADIGM_USER;
    return OTF2_PARADIGM_COMPILER;
}

const struct otf2_collective *otf2_collective(const struct function_profile *function)
{
    static const char *const as_in_mpi[][2] = {{"broadcast", "bcast"},
                                               {"all_reduce", "allreduce"},
                                               {"all_gather", "allgather"},
                                               {"all_to_all", "alltoallv"},
                                               {"monitored_barrier", "barrier"}};
    const char *name = function->name;
    const char *colon = strchr(name, ':');
    if (function->kind == FUNCTION_COMM && colon)
        name = colon + 1;
    else if (function->kind == FUNCTION_MPI && text_starts_with(name, "MPI_I"))
        name += strlen("MPI_I");
    else if (function->kind == FUNCTION_MPI && text_starts_with(name, "MPI_"))
        name += strlen("MPI_");
    else
        return NULL;
    for (size_t i = 0; i < COUNT_OF(as_in_mpi); i++)
        if (strcmp(name, as_in_mpi[i][0]) == 0)
            name = as_in_mpi[i][1];
    size_t length = strlen(name);
    if (text_ends_with(name, "_init"))
        length -= strlen("_init");
    for (size_t i = 0; i < COUNT_OF(collectives); i++)
        if (strlen(collectives[i].name) == length &&
            strncasecmp(name, collectives[i].name, length) == 0)
            return &collectives[i];
    return NULL;
}

struct defining {
    struct otf2 *otf2;
    const struct profile *profile;
    OTF2_GlobalDefWriter *writer;
    OTF2_StringRef strings;
};

static OTF2_StringRef string(struct defining *defining, const char *text)
{
    OTF2_GlobalDefWriter_WriteString(defining->writer, defining->strings,
                                     export_printable(text ? text : "").text);
    return defining->strings++;
}

static OTF2_RegionRole role_of(const struct function_profile *function)
{
    const struct otf2_collective *collective = otf2_collective(function);
    if (collective && !text_ends_with(function->name, "_init"))
        return collective->role;
    if (function->kind == FUNCTION_IO)
        return OTF2_REGION_ROLE_FILE_IO;
    if (function->traits & TRAIT_POINT_TO_POINT)
        return OTF2_REGION_ROLE_POINT2POINT;
    if (function->traits & TRAIT_ANNOTATION)
        return OTF2_REGION_ROLE_CODE;
    return OTF2_REGION_ROLE_FUNCTION;
}

static void define_regions(struct defining *defining)
{
    OTF2_StringRef blank = string(defining, "");
    for (size_t i = 0; i < defining->otf2->regions.count; i++) {
        const struct function_profile *function = defining->otf2->regions.items[i];
        OTF2_StringRef name = string(defining, function->name);
        OTF2_StringRef file = blank;
        uint32_t line = 0;
        if (function->file[0]) {
            file = string(defining, function->file);
            line = (uint32_t)function->line;
        }
        OTF2_GlobalDefWriter_WriteRegion(defining->writer, (OTF2_RegionRef)i, name, name, blank,
                                         role_of(function), paradigm_of(function),
                                         OTF2_REGION_FLAG_NONE, file, line, 0);
    }
}

static bool define_ranks(struct defining *defining)
{
    struct map nodes = {0};
    OTF2_StringRef machine = string(defining, "machine");
    OTF2_StringRef node = string(defining, "node");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(defining->writer, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    bool well = true;
    for (size_t i = 0; i < defining->profile->ranks.count && well; i++) {
        const struct rank_profile *rank = &defining->profile->ranks.items[i];
        uint64_t host = hash_text(0, rank->host);
        bool is_new_host = !map_get(&nodes, host);
        if (is_new_host)
            well = map_put(&nodes, host, nodes.count + 1);
        if (is_new_host && well)
            OTF2_GlobalDefWriter_WriteSystemTreeNode(defining->writer,
                                                     (OTF2_SystemTreeNodeRef)nodes.count,
                                                     string(defining, rank->host), node, 0);
        char name[32];
        TEXT_SET(name, "MPI Rank %" PRId64, rank->rank);
        OTF2_GlobalDefWriter_WriteLocationGroup(
            defining->writer, (OTF2_LocationGroupRef)i, string(defining, name),
            OTF2_LOCATION_GROUP_TYPE_PROCESS, (OTF2_SystemTreeNodeRef)map_get(&nodes, host),
            OTF2_UNDEFINED_LOCATION_GROUP);
    }
    map_free(&nodes);
    FOR_EACH (location, defining->otf2->locations) {
        OTF2_GlobalDefWriter_WriteLocation(
            defining->writer, location->id,
            string(defining, wording_thread(defining->profile, &location->thread).text),
            OTF2_LOCATION_TYPE_CPU_THREAD, location->events,
            (OTF2_LocationGroupRef)location->position);
    }
    return well;
}

static int in_order(const void *left, const void *right)
{
    const struct otf2_member *a = left;
    const struct otf2_member *b = right;
    int order =
        ORDER(a->communicator, b->communicator) ?: ORDER(a->remote_leader, b->remote_leader);
    order = order ?: ORDER(a->rank_there, b->rank_there);
    return order ?: ORDER(a->position, b->position);
}

/* Events name their peers by world rank, which is what "global members" says. */
static void define_group(struct defining *defining, OTF2_GroupRef id, OTF2_StringRef name,
                         const uint64_t *members, uint32_t count)
{
    OTF2_GlobalDefWriter_WriteGroup(defining->writer, id, name, OTF2_GROUP_TYPE_COMM_GROUP,
                                    OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_GLOBAL_MEMBERS, count,
                                    members);
}

static bool define_communicators(struct defining *defining)
{
    struct otf2 *otf2 = defining->otf2;
    size_t ranks = defining->profile->ranks.count;
    uint64_t *members = calloc(ranks + 1, sizeof *members);
    if (!members)
        return false;
    for (size_t i = 0; i < ranks; i++)
        members[i] = i;
    OTF2_StringRef blank = string(defining, "");
    OTF2_GlobalDefWriter_WriteGroup(defining->writer, 0, blank, OTF2_GROUP_TYPE_COMM_LOCATIONS,
                                    OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, (uint32_t)ranks,
                                    members);
    SORT(otf2->members, in_order);
    OTF2_GroupRef groups = 1;
    const struct otf2_member *next = otf2->members.items;
    const struct otf2_member *all_end = next + otf2->members.count;
    for (OTF2_CommRef id = 0; id < otf2->communicator_names.count; id++) {
        const struct otf2_member *first = next;
        uint32_t count = 0;
        uint32_t on_first_side = 0;
        bool is_inter = true;
        for (; next < all_end && next->communicator == id; next++) {
            is_inter &= next->remote_leader != PEER_NONE;
            if (count == ranks)
                continue;
            members[count++] = (uint64_t)next->position;
            on_first_side += next->remote_leader == first->remote_leader;
        }
        OTF2_GroupRef group = groups++;
        is_inter &= on_first_side < count;
        define_group(defining, group, blank, members, is_inter ? on_first_side : count);
        OTF2_StringRef name = string(defining, otf2->communicator_names.items[id]);
        if (is_inter) {
            define_group(defining, groups++, blank, members + on_first_side, count - on_first_side);
            OTF2_GlobalDefWriter_WriteInterComm(defining->writer, id, name, group, group + 1,
                                                OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
        } else {
            OTF2_GlobalDefWriter_WriteComm(defining->writer, id, name, group, OTF2_UNDEFINED_COMM,
                                           OTF2_COMM_FLAG_NONE);
        }
    }
    free(members);
    return true;
}

void otf2_write_definitions(struct otf2 *otf2)
{
    const struct export *export = otf2->export;
    /* Readers expect a file of local definitions for each location, even an empty one. */
    OTF2_Archive_OpenDefFiles(otf2->archive);
    for (size_t i = 0; i < otf2->locations.count; i++)
        OTF2_Archive_CloseDefWriter(
            otf2->archive, OTF2_Archive_GetDefWriter(otf2->archive, otf2->locations.items[i].id));
    OTF2_Archive_CloseDefFiles(otf2->archive);

    struct defining defining = {.otf2 = otf2,
                                .profile = &export->profile,
                                .writer = OTF2_Archive_GetGlobalDefWriter(otf2->archive)};
    if (!defining.writer)
        return;
    int64_t from_ns = export->extent.from_ns;
    OTF2_GlobalDefWriter_WriteClockProperties(
        defining.writer, 1000000000, (uint64_t)(from_ns - otf2->zero_ns),
        (uint64_t)(otf2->last_ns - from_ns) + 1,
        (uint64_t)(export->profile.facts.start_unix_ns + from_ns));
    OTF2_GlobalDefWriter_WriteParadigm(defining.writer, OTF2_PARADIGM_MPI, string(&defining, "MPI"),
                                       OTF2_PARADIGM_CLASS_PROCESS);
    define_regions(&defining);
    if (!define_ranks(&defining) || !define_communicators(&defining))
        trace_out_of_memory(export->profile.trace);
}
