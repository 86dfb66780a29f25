#include "collector/collector.h"

#include "collector/core_tables.h"
#include "collector/hole_tables.h"
#include "collector/names.h"
#include "collector/nccl_members.h"
#include "collector/pool_tables.h"
#include "collector/rank_tables.h"
#include "collector/table_writer.h"
#include "collector/trace_name.h"
#include "collector/trace_space.h"
#include "config.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    METADATA_BYTES = 1 << 20,
    /* One pass writes at most this many tables. The first of them has the larger slab. */
    TABLES_IN_A_PASS = 4,
    FIRST_SLAB_BYTES = 4 * TABLE_WRITER_CHUNK_BYTES,
    SLAB_BYTES = FIRST_SLAB_BYTES + (TABLES_IN_A_PASS - 1) * TABLE_WRITER_CHUNK_BYTES,
};

static rank_rows *const rows_of[TABLE_COUNT] = {
    [TABLE_TIMELINE] = rank_rows_of_timeline,   [TABLE_OPERATIONS] = rank_rows_of_timeline,
    [TABLE_ENVELOPES] = rank_rows_of_timeline,  [TABLE_SAMPLES] = rank_rows_of_timeline,
    [TABLE_THREADS] = rank_rows_of_threads,     [TABLE_NODES] = rank_rows_of_threads,
    [TABLE_STACKS] = rank_rows_of_threads,      [TABLE_WAITS] = rank_rows_of_threads,
    [TABLE_TOTALS] = rank_rows_of_totals,       [TABLE_COUNTERS] = rank_rows_of_totals,
    [TABLE_COUNTS] = rank_rows_of_totals,       [TABLE_NODE_COUNTS] = rank_rows_of_totals,
    [TABLE_LINES] = rank_rows_of_lines,         [TABLE_COMMUNICATORS] = rank_rows_of_messages,
    [TABLE_MESSAGES] = rank_rows_of_messages,   [TABLE_RANKS] = rank_row,
    [TABLE_LINE_SAMPLES] = rank_rows_of_lines,  [TABLE_FILES] = rank_rows_of_resources,
    [TABLE_MEMORY] = rank_rows_of_resources,    [TABLE_MEMORY_LINES] = rank_rows_of_resources,
    [TABLE_HOLES] = rank_rows_of_timeline,      [TABLE_STALLS] = rank_rows_of_timeline,
    [TABLE_PROCESSES] = rank_rows_of_processes, [TABLE_LAST_LINES] = rank_rows_of_processes,
    [TABLE_POOLS] = rank_rows_of_pools,         [TABLE_SUBMISSIONS] = rank_rows_of_pools,
    [TABLE_TASKS] = rank_rows_of_pools,         [TABLE_CORES] = rank_rows_of_cores,
    [TABLE_THREAD_WORK] = rank_rows_of_cores,   [TABLE_LINE_TIMES] = rank_rows_of_times,
    [TABLE_MACHINE_TIMES] = rank_rows_of_times, [TABLE_CALL_TIMES] = rank_rows_of_times,
};

/* Writer 0 decides these things for all writers. */
struct decisions {
    struct trace_facts facts;
    enum compression compression;
    bool secondary;
    char partial[PATH_MAX];
};

struct work {
    const struct collection *collection;
    const struct process_group *group;
    struct names names;
    struct map nccl_members;
    struct table tables[TABLE_COUNT];
    struct table_plan plans[TABLE_COUNT];
    int64_t (*first_rows)[RANK_TABLE_COUNT]; /* of this writer's ranks, and one past the last */
    char *slab;
    struct decisions decided;
};

static bool is_last_rank(const struct process_group *group)
{
    return group->rank == group->size - 1;
}

static void add_index_rows(struct work *work)
{
    for (size_t r = 0; r < work->collection->rank_count + is_last_rank(work->group); r++) {
        union cell cells[RANK_TABLE_COUNT];
        for (int t = 0; t < RANK_TABLE_COUNT; t++)
            cells[t].number = work->plans[t].first_row + work->first_rows[r][t];
        table_add(&work->tables[TABLE_INDEX], cells, RANK_TABLE_COUNT, 0);
    }
}

static void size_tables(struct work *work)
{
    static rank_rows *const passes[] = {rank_rows_of_timeline,
                                        rank_rows_of_threads,
                                        rank_rows_of_totals,
                                        rank_rows_of_lines,
                                        rank_rows_of_messages,
                                        rank_rows_of_resources,
                                        rank_rows_of_processes,
                                        rank_rows_of_pools,
                                        rank_rows_of_cores,
                                        rank_rows_of_times,
                                        rank_row};
    for (int t = 0; t < TABLE_COUNT; t++)
        table_begin_sizing(&work->tables[t], t);
    for (size_t r = 0; r < work->collection->rank_count; r++) {
        for (size_t i = 0; i < COUNT_OF(passes); i++)
            passes[i](&work->collection->ranks[r], work->tables);
        for (int t = 0; t < RANK_TABLE_COUNT; t++)
            work->first_rows[r + 1][t] = work->tables[t].rows;
        rank_rest(&work->collection->ranks[r]);
    }
    names_add_rows(&work->names, &work->tables[TABLE_FUNCTIONS]);
    add_index_rows(work);
}

static void plan_tables(struct work *work)
{
    int64_t sums[TABLE_COUNT];
    int64_t before[TABLE_COUNT];
    int64_t most[TABLE_COUNT];
    struct extent extents[TABLE_COUNT * TRACE_MAX_COLUMNS];
    size_t columns = 0;
    for (int t = 0; t < TABLE_COUNT; t++) {
        sums[t] = before[t] = most[t] = work->tables[t].rows;
        for (int i = 0; i < trace_schema[t].column_count; i++)
            extents[columns++] = work->tables[t].extents[i];
        work->tables[t].phase = TABLE_IDLE;
    }
    work->group->reduce(work->group, REDUCE_SUM, sums, TABLE_COUNT);
    work->group->reduce(work->group, REDUCE_SUM_BEFORE, before, TABLE_COUNT);
    work->group->reduce(work->group, REDUCE_MAX, most, TABLE_COUNT);
    work->group->reduce(work->group, REDUCE_MAX, (int64_t *)extents, 2 * (int)columns);
    columns = 0;
    for (int t = 0; t < TABLE_COUNT; t++) {
        work->plans[t] = (struct table_plan){.rows = sums[t],
                                             .most_rows = most[t],
                                             .first_row = before[t],
                                             .own_rows = work->tables[t].rows};
        for (int i = 0; i < trace_schema[t].column_count; i++)
            work->plans[t].extents[i] = extents[columns++];
    }
    for (int t = 0; t < RANK_TABLE_COUNT; t++)
        extent_include(&work->plans[TABLE_INDEX].extents[t], sums[t]);
}

static void describe_run(struct work *work)
{
    enum { RANKS_RATED, USEFUL_NS, NOT_COMPLETE, WITH_DEVICES, WITH_NCCL_UNSEEN, SUMS };
    enum { MOST_USEFUL_NS, SPAN_NS, MAXIMA };
    int64_t sums[SUMS] = {0};
    int64_t maxima[MAXIMA] = {0};
    const struct rank *first = NULL;
    for (size_t r = 0; r < work->collection->rank_count; r++) {
        const struct rank *rank = &work->collection->ranks[r];
        struct rank_span span = rank_span(rank);
        if (!first && rank->processes.count)
            first = rank;
        sums[NOT_COMPLETE] += rank_state(rank) != RANK_COMPLETE;
        FOR_EACH (process, rank->processes) {
            sums[WITH_DEVICES] += process_has_device(process);
            sums[WITH_NCCL_UNSEEN] += (process->header->shortfalls & SHORTFALL_NCCL_UNSEEN) != 0;
        }
        if (span.useful_ns >= 0) {
            sums[RANKS_RATED]++;
            sums[USEFUL_NS] += span.useful_ns;
        }
        maxima[MOST_USEFUL_NS] = MAX(maxima[MOST_USEFUL_NS], span.useful_ns);
        maxima[SPAN_NS] = MAX(maxima[SPAN_NS], span.end_ns - span.start_ns - span.paused_ns);
    }
    work->group->reduce(work->group, REDUCE_SUM, sums, SUMS);
    work->group->reduce(work->group, REDUCE_MAX, maxima, MAXIMA);

    struct trace_facts *facts = &work->decided.facts;
    *facts = (struct trace_facts){
        .format_version = trace_version_of(sums[WITH_DEVICES], work->plans[TABLE_HOLES].rows),
        .ranks = work->plans[TABLE_RANKS].rows,
        .complete = !sums[NOT_COMPLETE],
        .format = TRACE_FORMAT_NAME,
        .producer = PACKAGE_STRING};
    /* How much of its time a rank waits for NCCL is for the analysis to say. */
    if (sums[WITH_DEVICES] || sums[WITH_NCCL_UNSEEN])
        sums[RANKS_RATED] = 0;
    trace_facts_rate(facts, sums[RANKS_RATED], sums[USEFUL_NS], maxima[MOST_USEFUL_NS],
                     maxima[SPAN_NS]);
    TEXT_SET(facts->writer, "%s",
             work->collection->collective == H5P_DEFAULT ? "serial" : "parallel");
    if (!first)
        return;
    const struct spool_header *header = first->processes.items[0].header;
    facts->start_unix_ns = header->first_unix_ns - rank_time_ns(first, header->first.ticks);
    TEXT_SET(facts->run, "%s", header->run);
    TEXT_SET(facts->job_id, "%s", header->job_id);
    TEXT_SET(facts->command, "%s", header->command);
    TEXT_SET(facts->mpi_library, "%s", header->mpi_library);
    TEXT_SET(facts->python, "%s", header->python);
    facts->mode = header->mode;
    work->decided.compression = header->compression;
    /* An elastic agent that has left a job cannot know that a later attempt has replaced it. */
    for (size_t r = 0; r < work->collection->rank_count; r++) {
        const struct rank *rank = &work->collection->ranks[r];
        if (rank->processes.count && rank->processes.items[0].header->secondary)
            work->decided.secondary = true;
    }
}

static bool compresses(const struct work *work)
{
    return compression_applies(work->decided.compression, work->group->size) &&
           H5Zfilter_avail(H5Z_FILTER_DEFLATE) > 0;
}

/* Writes table `first` and, in the same pass, others whose rows come from the same function. */
static void write_pass(struct work *work, int first, struct trace_output output, bool *written)
{
    struct table_writer writers[TABLES_IN_A_PASS];
    int count = 0;
    int64_t own_rows = 0;
    for (int t = first; t < TABLE_COUNT && count < TABLES_IN_A_PASS; t++) {
        if (written[t])
            continue;
        bool joins_pass =
            t == first || (rows_of[t] && rows_of[t] == rows_of[first] &&
                           !table_is_collective(&work->plans[t], &trace_schema[t], &output));
        if (!joins_pass)
            continue;
        table_writer_open(&writers[count++], &work->tables[t], &work->plans[t], &output);
        written[t] = true;
        own_rows += work->plans[t].own_rows;
        output.slab += output.slab_bytes;
        output.slab_bytes = TABLE_WRITER_CHUNK_BYTES;
    }
    if (first == TABLE_FUNCTIONS)
        names_add_rows(&work->names, &work->tables[first]);
    else if (first == TABLE_INDEX)
        add_index_rows(work);
    for (size_t r = 0; r < work->collection->rank_count && rows_of[first] && own_rows; r++) {
        rows_of[first](&work->collection->ranks[r], work->tables);
        rank_rest(&work->collection->ranks[r]);
    }
    for (int i = 0; i < count; i++)
        table_writer_close(&writers[i]);
}

static bool write_tables(struct work *work, hid_t file)
{
    struct trace_output output = {.file = file,
                                  .collective = work->collection->collective,
                                  .compress = compresses(work),
                                  .slab = work->slab,
                                  .slab_bytes = FIRST_SLAB_BYTES};
    bool well = trace_file_write_facts(file, &work->decided.facts), written[TABLE_COUNT] = {false};
    for (int all = 0; all < 2; all++)
        for (int t = 0; t < TABLE_COUNT; t++)
            if (!written[t] &&
                (all || table_is_collective(&work->plans[t], &trace_schema[t], &output)))
                write_pass(work, t, output, written);
    for (int t = 0; t < TABLE_COUNT; t++)
        well &= !work->tables[t].failed;
    return well;
}

static bool add_constants(const struct work *work)
{
    bool well = true;
    bool any = false;
    for (int t = 0; t < TABLE_COUNT; t++)
        any |= table_has_constants(&work->plans[t], &trace_schema[t]);
    if (!any)
        return true;
    hid_t access = trace_file_access();
    hid_t file = H5Fopen(work->decided.partial, H5F_ACC_RDWR, access);
    for (int t = 0; t < TABLE_COUNT; t++)
        well &= table_add_constants(file, &work->plans[t], &trace_schema[t]);
    H5Pclose(access);
    return H5Fclose(file) >= 0 && well;
}

/* Deflate can expand a little, and a chunk that is written twice takes its space twice. */
static int64_t most_file_bytes(const struct work *work)
{
    int64_t size_bytes = METADATA_BYTES;
    for (int t = 0; t < TABLE_COUNT; t++)
        size_bytes += table_plan_bytes(&work->plans[t], &trace_schema[t]);
    return size_bytes + size_bytes / 4;
}

/* Reserves the worst case for a parallel write. A lone writer can fail safely, so it just tries. */
static bool agree_on_space(const struct work *work, struct failure *failure)
{
    const char *path = work->decided.partial;
    int64_t size_bytes = most_file_bytes(work);
    bool has_space = work->collection->collective == H5P_DEFAULT ||
                     (trace_space_can_write(path, size_bytes) &&
                      (work->group->rank != 0 || trace_space_reserve(path, size_bytes)));
    if (!has_space)
        failure_set(failure, "cannot write %s: %s", work->collection->trace, strerror(errno));
    return process_group_agree(work->group, has_space, failure);
}

static bool write_file(struct work *work, struct failure *failure)
{
    const struct collection *collection = work->collection;
    if (!agree_on_space(work, failure))
        return false;
    if (collection->write_apart && !compresses(work))
        collection->write_apart();
    /* Creating the file lets go of the space, so it is reserved again. */
    errno = 0;
    hid_t file = H5Fcreate(work->decided.partial, H5F_ACC_TRUNC, H5P_DEFAULT, collection->access);
    bool written =
        process_group_agree(work->group, file >= 0, failure) && agree_on_space(work, failure);
    if (written)
        written = write_tables(work, file);
    int cause = errno;
    if (process_group_agree(work->group, file >= 0, failure))
        written &= H5Fclose(file) >= 0;
    written &= !collection->has_failed || !collection->has_failed();
    if (process_group_agree(work->group, written, failure) && work->group->rank == 0)
        written = add_constants(work);
    bool ran_out_of_room = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    if (!ran_out_of_room)
        cause = errno;
    if (!written)
        failure_set(failure, "cannot write %s: %s", collection->trace,
                    cause ? strerror(cause) : "HDF5 failed");
    written = process_group_agree(work->group, written, failure);
    if (work->group->rank == 0)
        trace_space_release(work->decided.partial);
    return written;
}

static bool collect(struct work *work, struct failure *failure)
{
    const struct collection *collection = work->collection;
    const struct process_group *group = work->group;
    bool has_members =
        nccl_members_find(collection->ranks, collection->rank_count, group, &work->nccl_members) ||
        failure_set(failure, "out of memory");
    if (!process_group_agree(group, has_members, failure) ||
        !names_unify(&work->names, group, collection->ranks, collection->rank_count, failure))
        return false;
    hole_rows_agree(collection->ranks, collection->rank_count, group);
    size_tables(work);
    plan_tables(work);
    describe_run(work);

    bool leads = group->rank == 0;
    if (!process_group_agree(
            group,
            !leads || trace_name_make_partial(work->decided.partial, collection->trace, failure),
            failure))
        return false;
    group->broadcast(group, &work->decided, sizeof work->decided, 0);
    bool written = write_file(work, failure);
    if (leads && written && collection->add_symbols)
        collection->add_symbols(work->decided.partial);
    if (leads)
        written = written && trace_name_publish(work->decided.partial, collection->trace,
                                                work->decided.secondary, failure);
    if (leads && !written)
        unlink(work->decided.partial);
    return process_group_agree(group, written, failure);
}

bool collector_write(const struct collection *collection, struct failure *failure)
{
    struct work work = {.collection = collection, .group = collection->group};
    work.first_rows = calloc(collection->rank_count + 1, sizeof *work.first_rows);
    work.slab = malloc(SLAB_BYTES);
    bool ready = (work.first_rows && work.slab) || failure_set(failure, "out of memory");
    bool written = process_group_agree(work.group, ready, failure) && work.first_rows &&
                   collect(&work, failure);
    names_free(&work.names);
    map_free(&work.nccl_members);
    free(work.slab);
    free(work.first_rows);
    return written;
}
