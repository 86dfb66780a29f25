/* This file adds the rows about a rank's use of files and of memory. */
#include "collector/rank_tables.h"
#include "format/memory_episodes.h"

_Static_assert(FILES_reads + FILE_SUMS == FILES_COLUMN_COUNT &&
                   FILES_reads + FILE_DATA_TIME == FILES_data_ns,
               "the columns must be in the order of enum file_sum");

static void add_file(const struct rank *rank, const struct process *process, int64_t first_node,
                     const struct spool_file_use *use, struct table *table)
{
    union cell cells[FILES_COLUMN_COUNT] = {
        [FILES_path] = {.text = process_text(process, use->name)},
        [FILES_node] = {process_node_row(process, first_node, use->node)},
        [FILES_site] = {process_function_id(process, use->site)},
        [FILES_within_mpi] = {use->within_mpi},
        [FILES_size_bytes] = {use->size_bytes > 0 ? use->size_bytes : TRACE_UNKNOWN}};
    for (int sum = 0; sum < FILE_DATA_TIME; sum++)
        cells[FILES_reads + sum].number = use->sums[sum];
    for (int sum = FILE_DATA_TIME; sum < FILE_SUMS; sum++)
        cells[FILES_reads + sum].number = rank_duration_ns(rank, use->sums[sum]);
    table_add(table, cells, FILES_COLUMN_COUNT, 1 << FILES_path);
}

int64_t rank_memory_with_children(const struct rank *rank, int64_t own_bytes, int64_t family_bytes)
{
    if (rank->processes.items[0].header->peak_with_children_bytes <= 0)
        return TRACE_UNKNOWN;
    return MAX(own_bytes, family_bytes);
}

static void add_curve(const struct rank *rank, struct table *table)
{
    const struct process *own = &rank->processes.items[0];
    const struct spool_memory_point *points =
        process_at(own, own->header->memory_curve, SPOOL_MEMORY_POINTS, sizeof *points);
    const int64_t *family_bytes =
        process_at(own, own->header->with_children_curve, SPOOL_MEMORY_POINTS, sizeof(int64_t));
    for (int i = 0; points && i < SPOOL_MEMORY_POINTS && points[i].ticks; i++)
        TABLE_ADD(table, MEMORY, [MEMORY_at_ns] = {rank_time_ns(rank, points[i].ticks)},
                  [MEMORY_resident_bytes] = {points[i].bytes},
                  [MEMORY_with_children_bytes] = {rank_memory_with_children(
                      rank, points[i].bytes, family_bytes ? family_bytes[i] : 0)});
}

/* What one process holds because of one call path and line. */
struct holding {
    int64_t node;  /* as in the trace */
    int64_t site;  /* as in the trace */
    int64_t place; /* the same for all paths to a line, or to a function without lines */
    bool is_childs;
    struct spool_memory_episode episode;
};

typedef ARRAY(struct holding) holding_list;

static struct holding holding_at(const struct process *process, int64_t first_node, uint32_t node,
                                 uint32_t site)
{
    struct holding holding = {.node = process_node_row(process, first_node, node),
                              .site = process_function_id(process, site),
                              .place = process_function_id(process, site)};
    int32_t index = process_node_at(process, node);
    if (!site && index >= 0)
        holding.place = process_function_id(process, process->nodes.items[index].data->function);
    return holding;
}

static bool list_holdings(holding_list *holdings, const struct process *process, int64_t first_node,
                          bool is_child)
{
    if (!ARRAY_RESERVE(*holdings, process->memory_lines.count + process->folded_memory_lines.count))
        return false;
    FOR_EACH (line, process->memory_lines) {
        struct holding holding = holding_at(process, first_node, (*line)->node, (*line)->site);
        holding.is_childs = is_child;
        holding.episode = memory_episode_of(*line, process->header, process->end_ticks);
        if (memory_episode_bytes(&holding.episode))
            holdings->items[holdings->count++] = holding;
    }
    FOR_EACH (line, process->folded_memory_lines) {
        struct holding holding = holding_at(process, first_node, (*line)->node, (*line)->site);
        holding.is_childs = true;
        holding.episode = (*line)->most;
        if (memory_episode_bytes(&holding.episode))
            holdings->items[holdings->count++] = holding;
    }
    return true;
}

/* An edge is the beginning of an episode or, with negative bytes, its end. */
struct edge {
    int64_t place;
    int64_t ticks;
    int64_t bytes;
};

static int by_place_and_time(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;
    return ORDER(a->place, b->place) ?: ORDER(a->ticks, b->ticks) ?: ORDER(b->bytes, a->bytes);
}

/* Finds, for each place, the moment at which the children together held most there. */
static bool find_fullest_moments(struct map *ticks_by_place, const holding_list *holdings)
{
    ARRAY(struct edge) edges = {0};
    bool well = true;
    FOR_EACH (holding, *holdings) {
        const struct spool_memory_episode *episode = &holding->episode;
        int64_t bytes = memory_episode_bytes(episode);
        struct edge from = {.place = holding->place, .ticks = episode->from_ticks, .bytes = bytes};
        struct edge until = {
            .place = holding->place, .ticks = episode->until_ticks, .bytes = -bytes};
        if (holding->is_childs)
            well = well && ARRAY_PUSH(edges, from) && ARRAY_PUSH(edges, until);
    }
    SORT(edges, by_place_and_time);
    double held_bytes = 0;
    double most_bytes = 0;
    FOR_EACH (edge, edges) {
        if (edge == edges.items || edge->place != edge[-1].place)
            held_bytes = most_bytes = 0;
        held_bytes += (double)edge->bytes;
        if (held_bytes > most_bytes && edge->ticks) {
            most_bytes = held_bytes;
            well = well && map_put(ticks_by_place, (uint64_t)edge->place, (uint64_t)edge->ticks);
        }
    }
    free(edges.items);
    return well;
}

static void add_holding(const struct rank *rank, const struct holding *holding, struct table *table)
{
    const struct spool_memory_episode *held = &holding->episode;
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    if (held->growths) {
        first_ns = rank_time_ns(rank, held->first_ticks);
        last_ns = rank_time_ns(rank, held->last_ticks);
    }
    TABLE_ADD(
        table, MEMORY_LINES, [MEMORY_LINES_node] = {holding->node},
        [MEMORY_LINES_site] = {holding->site}, [MEMORY_LINES_grown_bytes] = {held->grown_bytes},
        [MEMORY_LINES_at_peak_bytes] = {held->at_peak_bytes},
        [MEMORY_LINES_at_end_bytes] = {held->at_end_bytes},
        [MEMORY_LINES_growths] = {held->growths}, [MEMORY_LINES_first_ns] = {first_ns},
        [MEMORY_LINES_last_ns] = {last_ns});
}

/* Readers add a line's rows up, so only the children's rows of one moment are written. */
static bool add_holdings(const struct rank *rank, const holding_list *holdings, struct table *table)
{
    struct map ticks_by_place = {0};
    bool well = find_fullest_moments(&ticks_by_place, holdings);
    FOR_EACH (holding, *holdings) {
        int64_t ticks = (int64_t)map_get(&ticks_by_place, (uint64_t)holding->place);
        if (!holding->is_childs ||
            (holding->episode.from_ticks <= ticks && ticks <= holding->episode.until_ticks))
            add_holding(rank, holding, table);
    }
    map_free(&ticks_by_place);
    return well;
}

void rank_rows_of_resources(const struct rank *rank, struct table *tables)
{
    if (!rank->processes.count)
        return;
    add_curve(rank, &tables[TABLE_MEMORY]);
    holding_list holdings = {0};
    bool well = true;
    int64_t first_node = 0;
    FOR_EACH (process, rank->processes) {
        FOR_EACH (use, process->file_uses)
            add_file(rank, process, first_node, *use, &tables[TABLE_FILES]);
        well =
            well && list_holdings(&holdings, process, first_node, process != rank->processes.items);
        first_node += (int64_t)process->nodes.count;
    }
    if (!well || !add_holdings(rank, &holdings, &tables[TABLE_MEMORY_LINES]))
        tables[TABLE_MEMORY_LINES].failed = true;
    free(holdings.items);
}
