#include "analysis/resources/gpu.h"

#include "common/map.h"

#include <math.h>

enum { RECURRING_CALLS = 3 };

struct node_facts {
    /* The owner is the nearest node, itself or above, that is the program's or an import; or -1. */
    int64_t owner;
    bool launches; /* it launches work, or one of its callees does */
    bool recurs;
    bool imports;
};

struct summing {
    struct gpu *gpu;
    const struct profile *profile;
    struct own_code own;
    struct map places; /* maps a row's key to its index + 1 */
    struct rows nodes;
    struct rows threads;
    struct node_facts *facts;
};

static const struct function_profile *function_of(const struct summing *summing, int64_t node)
{
    if (node < 0)
        return NULL;
    return &summing->profile->functions[summing->nodes.numbers[NODES_function][node]];
}

/* Sums that have no room are discarded, once the failure has been noted. */
static struct gpu_sums *sums_for(struct summing *summing, enum gpu_list list, struct gpu_row fresh)
{
    static struct gpu_sums discarded;
    __auto_type rows = &summing->gpu->lists[list];
    uint64_t key = hash_add(hash_add(list, (uintptr_t)fresh.function), (uintptr_t)fresh.site);
    if (map_get(&summing->places, key) ||
        (ARRAY_PUSH(*rows, fresh) && map_put(&summing->places, key, rows->count)))
        return &rows->items[map_get(&summing->places, key) - 1].present;
    trace_out_of_memory(summing->profile->trace);
    return &discarded;
}

static struct gpu_sums *sums_of_node(struct summing *summing, enum gpu_list list, int64_t node)
{
    int64_t *const *column = summing->nodes.numbers;
    int64_t site = column[NODES_site][node];
    int64_t caller = column[list == GPU_WAITS ? NODES_parent : NODES_origin][node];
    struct gpu_row row = {.function = function_of(summing, node)};
    if (site >= 0)
        row.site = &summing->profile->functions[site];
    if (caller >= 0)
        row.caller = function_of(summing, summing->facts[caller].owner);
    return sums_for(summing, list, row);
}

static struct gpu_sums *idle_sums_of(struct summing *summing, int64_t node)
{
    const struct node_facts *facts = &summing->facts[node];
    bool stays = facts->owner < 0 || function_communicates(function_of(summing, node));
    int64_t charged = node;
    if (!stays)
        charged = facts->owner;
    return sums_for(summing, GPU_IDLE, (struct gpu_row){.function = function_of(summing, charged)});
}

static void find_facts(struct summing *summing)
{
    int64_t *const *column = summing->nodes.numbers;
    struct node_facts *facts = summing->facts;
    for (size_t i = 0; i < summing->nodes.count; i++)
        if (function_of(summing, (int64_t)i)->traits & TRAIT_ON_DEVICE)
            for (int64_t node = column[NODES_origin][i]; node >= 0 && !facts[node].launches;
                 node = column[NODES_parent][node])
                facts[node].launches = true;
    for (int64_t i = 0; i < (int64_t)summing->nodes.count; i++) {
        const struct function_profile *function = function_of(summing, i);
        int64_t parent = column[NODES_parent][i];
        struct node_facts above = parent < 0 ? (struct node_facts){.owner = -1} : facts[parent];
        facts[i].imports = above.imports || function->is_import;
        if (!above.imports && (function->is_import || own_code_defines(&summing->own, function)))
            facts[i].owner = i;
        else
            facts[i].owner = above.owner;
        bool is_between_launches = above.recurs;
        if (above.launches)
            is_between_launches = column[NODES_calls][i] >= RECURRING_CALLS;
        facts[i].recurs = !facts[i].imports && facts[i].owner >= 0 &&
                          !function_communicates(function) &&
                          (facts[i].launches || is_between_launches);
    }
}

static enum gpu_list list_of(const struct function_profile *function)
{
    if (function->kind == FUNCTION_GPU_KERNEL)
        return GPU_KERNELS;
    if (function->kind == FUNCTION_GPU_COPY)
        return GPU_COPIES;
    if (function->kind == FUNCTION_DEVICE_WAIT)
        return GPU_WAITS;
    if (function->kind == FUNCTION_TRANSFER && text_starts_with(function->name, "nccl:"))
        return GPU_TRANSFERS;
    return GPU_LISTS;
}

static void add_node(struct summing *summing, int64_t node)
{
    int64_t *const *column = summing->nodes.numbers;
    int64_t origin = column[NODES_origin][node];
    const struct function_profile *function = function_of(summing, node);
    double time_s = (double)column[NODES_inclusive_ns][node] / 1e9;
    enum gpu_list list = list_of(function);
    double idle_s = (double)column[NODES_device_idle_ns][node] / 1e9;
    if (idle_s > 0) {
        struct gpu_sums *idle = idle_sums_of(summing, node);
        idle->time_s += idle_s;
        if (summing->facts[node].recurs)
            idle->recurring_s += idle_s;
    }
    if (function_is_awaited_work(function)) {
        if (origin >= 0 && list_of(function_of(summing, origin)) <= GPU_COPIES)
            sums_of_node(summing, list_of(function_of(summing, origin)), origin)->awaited_s +=
                time_s;
        return;
    }
    if (list == GPU_LISTS)
        return;
    struct gpu_sums *sums = sums_of_node(summing, list, node);
    sums->calls += column[NODES_calls][node];
    sums->bytes += column[NODES_bytes][node];
    sums->time_s += time_s;
    if (list == GPU_WAITS)
        sums->awaited_s +=
            time_s - (double)(column[NODES_exclusive_ns][node] + column[NODES_mpi_ns][node]) / 1e9;
    if (list == GPU_KERNELS && origin >= 0) {
        sums = idle_sums_of(summing, origin);
        sums->calls += column[NODES_calls][node];
        sums->awaited_s += time_s;
    }
}

static void end_rank(struct gpu_row *row, int64_t rank)
{
    const struct gpu_sums *own = &row->present;
    if (own->time_s > row->slowest.time_s ||
        (own->calls && !row->slowest.calls && !row->all.time_s)) {
        row->slowest = *own;
        row->slowest_rank = rank;
    }
    if (own->calls && (!row->fastest.calls || own->time_s < row->fastest.time_s))
        row->fastest = *own;
    row->all = (struct gpu_sums){.calls = row->all.calls + own->calls,
                                 .bytes = row->all.bytes + own->bytes,
                                 .time_s = row->all.time_s + own->time_s,
                                 .awaited_s = row->all.awaited_s + own->awaited_s};
    row->present = (struct gpu_sums){0};
}

/*
 * Each of a device's tracks has the device's figures. A rank's children that use the device are
 * listed apart.
 */
static bool add_devices(struct summing *summing, int64_t rank)
{
    int64_t *const *column = summing->threads.numbers;
    struct map seen = {0};
    bool well = true;
    for (size_t i = 0; i < summing->threads.count && well; i++) {
        uint64_t key =
            hash_add((uint64_t)column[THREADS_pid][i], (uint64_t)column[THREADS_device][i]);
        bool is_known = column[THREADS_device_span_ns][i] > 0 && !summing->profile->region;
        struct gpu_device device = {
            .rank = rank, .number = column[THREADS_device][i], .busy_s = NAN, .span_s = NAN};
        if (is_known) {
            device.busy_s = (double)column[THREADS_device_busy_ns][i] / 1e9;
            device.span_s = (double)column[THREADS_device_span_ns][i] / 1e9;
        }
        if (device.number >= 0 && !map_get(&seen, key))
            well = map_put(&seen, key, true) && ARRAY_PUSH(summing->gpu->devices, device);
    }
    map_free(&seen);
    return well;
}

static bool add_rank(struct summing *summing, int64_t rank)
{
    struct trace *trace = summing->profile->trace;
    if (!profile_read(summing->profile, TABLE_NODES, rank, &summing->nodes) ||
        !trace_read_rank(trace, TABLE_THREADS, rank, &summing->threads))
        return false;
    if (!add_devices(summing, rank))
        return trace_out_of_memory(trace);
    summing->facts = calloc(summing->nodes.count + 1, sizeof *summing->facts);
    if (!summing->facts)
        return trace_out_of_memory(trace);
    find_facts(summing);
    for (size_t i = 0; i < summing->nodes.count; i++)
        add_node(summing, (int64_t)i);
    free(summing->facts);
    for (int list = 0; list < GPU_LISTS; list++)
        FOR_EACH (row, summing->gpu->lists[list])
            end_rank(row, rank);
    return !trace->failure.text[0];
}

static int longest_first(const void *left, const void *right)
{
    const struct gpu_row *a = left;
    const struct gpu_row *b = right;
    return ORDER(b->slowest.time_s, a->slowest.time_s) ?: ORDER(a->function->id, b->function->id);
}

bool gpu_find(struct gpu *gpu, const struct profile *profile)
{
    if (!profile->uses_gpu)
        return true;
    struct summing summing = {.gpu = gpu, .profile = profile, .own = own_code_find(profile)};
    bool well = true;
    for (size_t r = 0; r < profile->ranks.count && well; r++)
        well = add_rank(&summing, profile->ranks.items[r].rank);
    for (int list = 0; list < GPU_LISTS; list++)
        SORT(gpu->lists[list], longest_first);
    __auto_type idle = &gpu->lists[GPU_IDLE];
    while (idle->count && !(idle->items[idle->count - 1].all.time_s > 0))
        idle->count--;
    map_free(&summing.places);
    rows_free(&summing.nodes);
    rows_free(&summing.threads);
    return well;
}

void gpu_free(struct gpu *gpu)
{
    free(gpu->devices.items);
    for (int list = 0; list < GPU_LISTS; list++)
        free(gpu->lists[list].items);
}

struct bandwidths gpu_bandwidths(const struct gpu_row *transfer)
{
    const char *name = transfer->function->name + strlen("nccl:");
    double ranks = (double)transfer->function->line;
    double bytes = (double)transfer->fastest.bytes;
    bool gathers = text_starts_with(name, "all_gather ") || text_starts_with(name, "gather "),
         is_shared = gathers || strstr(name, "scatter ") || text_starts_with(name, "all_to_all ");
    if (!(bytes > 0 && ranks > 0 && transfer->fastest.time_s > 0))
        return (struct bandwidths){NAN, NAN};
    if (gathers)
        bytes *= ranks;
    double algorithm = bytes / transfer->fastest.time_s;
    double bus_factor = 1;
    if (text_starts_with(name, "all_reduce "))
        bus_factor = 2 * (ranks - 1) / ranks;
    else if (is_shared)
        bus_factor = (ranks - 1) / ranks;
    return (struct bandwidths){algorithm, algorithm * bus_factor};
}
