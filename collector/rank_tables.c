#include "collector/rank_tables.h"

#include "common/python_paths.h"

#include <sys/param.h>

/* Of a stack that is deeper than this, only the innermost calls are kept. */
enum { MAX_STACK_ROWS = 1000 };

static void add_stack(const struct rank *rank, const struct process *process,
                      const struct process_track *track, int64_t thread, struct table *table)
{
    uint32_t first_depth = 1;
    if (track->depth > MAX_STACK_ROWS)
        first_depth = track->depth - MAX_STACK_ROWS + 1;
    for (uint32_t depth = first_depth; depth <= track->depth; depth++) {
        int32_t node = process_node_at(process, track->frames[depth].node);
        if (node >= 0)
            TABLE_ADD(table, STACKS, [STACKS_thread] = {thread}, [STACKS_depth] = {depth - 1},
                      [STACKS_function] =
                          {process->functions.items[process->nodes.items[node].data->function].id},
                      [STACKS_start_ns] = {rank_time_ns(rank, track->frames[depth].start_ticks)});
    }
}

static void add_waits(const struct process *process, const struct process_track *track,
                      int64_t thread, struct table *table)
{
    if (!track->depth)
        return;
    int32_t node = process_node_at(process, track->frames[track->depth].node);
    if (node < 0 || !process_communicates(process, process->nodes.items[node].data->function))
        return;
    for (uint32_t i = 0; i < track->data.wait_count && i < SPOOL_MAX_WAITS; i++) {
        const struct spool_wait *wait = &track->data.waits[i];
        if (wait->kind && wait->kind < RECORD_CALL &&
            wait->communicator <= process->communicators.count)
            TABLE_ADD(table, WAITS, [WAITS_thread] = {thread}, [WAITS_kind] = {wait->kind},
                      [WAITS_communicator] = {(int64_t)wait->communicator - 1},
                      [WAITS_peer] = {wait->peer}, [WAITS_tag] = {wait->tag});
    }
}

/* A thread that waits for a device, while NCCL has an operation there, waits in that operation. */
static void add_nccl_wait(const struct rank *rank, const struct process *process, int64_t thread,
                          struct table *tables)
{
    const struct process_track *track = &process->tracks.items[thread];
    if (!track->depth)
        return;
    const struct spool_frame *frame = &track->frames[track->depth];
    int32_t node = process_node_at(process, frame->node);
    if (node < 0)
        return;
    enum function_kind kind = process_kind(process, process->nodes.items[node].data->function);
    if (kind != FUNCTION_DEVICE_WAIT && kind != FUNCTION_GPU_CALL)
        return;
    FOR_EACH (nccl, process->tracks) {
        const struct spool_wait *wait = &nccl->data.waits[0];
        if (!nccl->data.pending || wait->kind >= RECORD_CALL ||
            wait->communicator > process->communicators.count)
            continue;
        TABLE_ADD(&tables[TABLE_STACKS],
                  STACKS, [STACKS_thread] = {thread}, [STACKS_depth] = {track->depth},
                  [STACKS_function] = {process_function_id(process, nccl->data.pending)},
                  [STACKS_start_ns] = {rank_time_ns(rank, frame->start_ticks)});
        TABLE_ADD(&tables[TABLE_WAITS],
                  WAITS, [WAITS_thread] = {thread}, [WAITS_kind] = {wait->kind},
                  [WAITS_communicator] = {(int64_t)wait->communicator - 1},
                  [WAITS_peer] = {process_nccl_peer(process, wait->communicator, wait->peer)},
                  [WAITS_tag] = {wait->tag});
    }
}

void rank_rows_of_threads(const struct rank *rank, struct table *tables)
{
    int64_t first_thread = 0;
    int64_t first_node = 0;
    for (size_t p = 0; p < rank->processes.count; p++) {
        const struct process *process = &rank->processes.items[p];
        for (size_t i = 0; i < process->tracks.count; i++) {
            const struct process_track *track = &process->tracks.items[i];
            int64_t thread = first_thread + (int64_t)i;
            TABLE_ADD(&tables[TABLE_THREADS],
                      THREADS, [THREADS_name] = {.text = process_text(process, track->data.name)},
                      [THREADS_pid] = {track->data.pid ? track->data.pid : process->header->pid},
                      [THREADS_thread_id] = {track->data.thread_id},
                      [THREADS_main] = {p == 0 && track->number == process->header->main_track},
                      [THREADS_handed_over] = {track->has_handed_over},
                      [THREADS_active_ns] = {rank_duration_ns(rank, track->data.active_ticks)},
                      [THREADS_inactive_ns] = {rank_duration_ns(rank, track->data.inactive_ticks)},
                      [THREADS_events] = {rank->rows_by_thread[thread].events},
                      [THREADS_operations] = {rank->rows_by_thread[thread].operations},
                      [THREADS_device] = {(int64_t)track->data.device - 1},
                      [THREADS_device_busy_ns] = {TRACE_UNKNOWN},
                      [THREADS_device_span_ns] = {TRACE_UNKNOWN});
            add_stack(rank, process, track, thread, &tables[TABLE_STACKS]);
            if (p == 0) {
                add_waits(process, track, thread, &tables[TABLE_WAITS]);
                add_nccl_wait(rank, process, thread, tables);
            }
        }
        FOR_EACH (node, process->nodes) {
            const struct spool_node *data = node->data;
            int64_t origin = -1;
            if (node->has_origin)
                origin = process_node_row(process, first_node, data->parent);
            TABLE_ADD(&tables[TABLE_NODES], NODES, [NODES_thread] = {first_thread + node->track},
                      [NODES_parent] = {node->parent < 0 ? -1 : first_node + node->parent},
                      [NODES_function] = {process->functions.items[data->function].id},
                      [NODES_flags] = {data->flags}, [NODES_calls] = {data->calls},
                      [NODES_inclusive_ns] = {rank_duration_ns(rank, data->inclusive_ticks)},
                      [NODES_exclusive_ns] = {rank_duration_ns(rank, data->exclusive_ticks)},
                      [NODES_mpi_ns] = {rank_duration_ns(rank, data->comm_ticks)},
                      [NODES_bytes] = {rank_node_bytes(data)},
                      [NODES_site] = {process_function_id(process, node->site)},
                      [NODES_samples] = {node->samples}, [NODES_origin] = {origin});
        }
        first_thread += (int64_t)process->tracks.count;
        first_node += (int64_t)process->nodes.count;
    }
}

static int by_peer(const void *left, const void *right)
{
    const struct spool_traffic *a = left;
    const struct spool_traffic *b = right;
    return ORDER(a->peer, b->peer);
}

/* Each thread has its own totals, so the rows for one peer are added up. */
static void add_messages(const struct process *process, struct table *table)
{
    struct spool_traffic *rows = calloc(process->traffic.count + 1, sizeof *rows);
    table->failed |= !rows;
    if (!rows)
        return;
    for (size_t i = 0; i < process->traffic.count; i++)
        rows[i] = *process->traffic.items[i];
    qsort(rows, process->traffic.count, sizeof *rows, by_peer);
    for (size_t i = 0; i < process->traffic.count; i++) {
        if (i + 1 < process->traffic.count && rows[i + 1].peer == rows[i].peer) {
            rows[i + 1].count += rows[i].count;
            rows[i + 1].bytes += rows[i].bytes;
        } else {
            TABLE_ADD(table, MESSAGES, [MESSAGES_to] = {rows[i].peer},
                      [MESSAGES_count] = {rows[i].count}, [MESSAGES_bytes] = {rows[i].bytes});
        }
    }
    free(rows);
}

void rank_rows_of_messages(const struct rank *rank, struct table *tables)
{
    if (!rank->processes.count)
        return;
    const struct process *process = &rank->processes.items[0];
    for (size_t i = 0; i < process->communicators.count; i++) {
        const struct spool_communicator *row = process->communicators.items[i];
        TABLE_ADD(
            &tables[TABLE_COMMUNICATORS], COMMUNICATORS, [COMMUNICATORS_id] = {(int64_t)row->id},
            [COMMUNICATORS_kind] = {row->kind},
            [COMMUNICATORS_name] = {.text = process_text(process, row->name)},
            [COMMUNICATORS_size] = {process_communicator_size(process, row)},
            [COMMUNICATORS_rank] = {row->rank}, [COMMUNICATORS_collectives] = {row->collectives});
    }
    add_messages(process, &tables[TABLE_MESSAGES]);
}

static int64_t cost_ps(const struct rank *rank, double ticks)
{
    if (ticks > 0 && ticks < 1e9)
        return rank_duration_ns(rank, (int64_t)(1000 * ticks));
    return TRACE_UNKNOWN;
}

static int64_t unknown_if_zero(int64_t value)
{
    return value ? value : TRACE_UNKNOWN;
}

/* Lists, as "SETTING=pattern ", the patterns that matched in none of the rank's processes. */
static void list_unmatched_patterns(const struct rank *rank, char *list, size_t size)
{
    list[0] = '\0';
    const char *rest = rank->processes.items[0].header->patterns;
    for (rest += strspn(rest, " "); *rest; rest += strspn(rest, " ")) {
        char entry[sizeof rank->processes.items->header->patterns + 1];
        int length = (int)strcspn(rest, " ");
        TEXT_SET(entry, "+%.*s ", length - 1, rest + 1);
        bool matched = false;
        FOR_EACH (process, rank->processes)
            matched |= strstr(process->header->patterns, entry) != NULL;
        if (!matched)
            text_append(list, size, "%s", entry + 1);
        rest += length;
    }
}

/* Returns a counter's growth, scaled from the time between its readings to the rank's span. */
static int64_t growth_ns(int64_t first, int64_t last, double scale)
{
    double grown_ns = ((double)last - (double)first) * scale;
    bool was_read = first >= 0 && last >= 0 && scale > 0;
    if (was_read && grown_ns >= 0 && grown_ns < 1e18)
        return (int64_t)grown_ns;
    return TRACE_UNKNOWN;
}

/*
 * The times are unknown unless the readings cover most of the span. The kernel's counters know of
 * no pause.
 */
static struct spool_core_times core_times_in(const struct spool_header *header,
                                             struct rank_span span)
{
    const struct spool_core_times *first = &header->cores_at_start;
    const struct spool_core_times *last = process_last_core_times(header);
    double span_ns = (double)span.end_ns - (double)span.start_ns;
    double read_ns = (double)last->at_ns - (double)first->at_ns;
    bool known = first->at_ns && read_ns > span_ns / 2 && (double)span.paused_ns <= span_ns / 50;
    double scale = 0;
    int64_t busy_threads = TRACE_UNKNOWN;
    int64_t quota_millicores = TRACE_UNKNOWN;
    if (known) {
        scale = span_ns / read_ns;
        busy_threads = last->busy_threads;
        quota_millicores = last->quota_millicores;
    }
    double cpus_scale = first->cpus_hash == last->cpus_hash ? scale : 0;
    /* The throttled time is a sum over CPUs, so it may exceed the periods in which it fell. */
    int64_t throttled_ns = growth_ns(first->throttled_ns, last->throttled_ns, scale);
    int64_t periods_ns = growth_ns(first->throttled_periods_ns, last->throttled_periods_ns, scale);
    return (struct spool_core_times){
        .running_ns = growth_ns(first->running_ns, last->running_ns, scale),
        .queued_ns = growth_ns(first->queued_ns, last->queued_ns, scale),
        .family_ns = growth_ns(first->family_ns, last->family_ns, scale),
        .busy_threads = busy_threads,
        .cpus_busy_ns = growth_ns(first->cpus_busy_ns, last->cpus_busy_ns, cpus_scale),
        .stolen_ns = growth_ns(first->stolen_ns, last->stolen_ns, cpus_scale),
        .quota_millicores = quota_millicores,
        .throttled_ns = MIN(throttled_ns, periods_ns)};
}

/* If the job's thread has ended unseen, its time cannot be told from the others', and is included.
 */
static int64_t other_threads_ns(const struct spool_header *header,
                                const struct spool_core_times *cores)
{
    if (cores->running_ns < 0 && header->family_at_end_ns > 0)
        return growth_ns(header->cores_at_start.family_ns, header->family_at_end_ns, 1);
    if (cores->running_ns < 0 || cores->family_ns < 0)
        return TRACE_UNKNOWN;
    return MAX(cores->family_ns - cores->running_ns, 0);
}

/* Returns how long the main thread waited for devices within the job. */
static int64_t device_wait_ns(const struct rank *rank, struct rank_span span)
{
    if (rank->processes.items[0].header->shortfalls & SHORTFALL_GPU_UNSEEN)
        return TRACE_UNKNOWN;
    const struct process *process = &rank->processes.items[0];
    const struct process_node *nodes = process->nodes.items;
    int64_t ticks = 0;
    FOR_EACH (node, process->nodes)
        if (process_kind(process, node->data->function) == FUNCTION_DEVICE_WAIT &&
            (node->parent < 0 ||
             process_kind(process, nodes[node->parent].data->function) != FUNCTION_DEVICE_WAIT) &&
            process->tracks.items[node->track].number == process->header->main_track)
            ticks +=
                node->data->inclusive_ticks - node->data->comm_ticks - node->data->startup_ticks;
    return MIN(rank_duration_ns(rank, ticks), span.useful_ns);
}

/*
 * A fault may bring in a huge page, and the readings of memory may miss a fall. So both estimates
 * are too low, and the larger one is taken.
 */
static int64_t touched_bytes(const struct spool_header *header)
{
    double faulted_bytes = (double)header->page_faults * header->page_bytes;
    double seen_bytes = (double)header->resident_bytes + (double)header->released_bytes;
    double most_bytes = MAX(faulted_bytes, seen_bytes);
    if (most_bytes > 0 && most_bytes < 1e18)
        return (int64_t)most_bytes;
    return TRACE_UNKNOWN;
}

/* Returns how long collectives ran while the main thread did not wait for them. */
static int64_t hidden_ns(const struct rank *rank)
{
    const struct spool_header *header = rank_header(rank);
    if (!header->collective.function && !header->hidden_ticks)
        return TRACE_UNKNOWN;
    return rank_duration_ns(rank, header->hidden_ticks);
}

static int64_t io_ns(const struct rank *rank, struct rank_span span)
{
    const struct spool_header *header = rank_header(rank);
    if (!header->records_io)
        return TRACE_UNKNOWN;
    return MIN(rank_duration_ns(rank, header->io_ticks), span.useful_ns);
}

void rank_row(const struct rank *rank, struct table *tables)
{
    if (!rank->processes.count) {
        TABLE_ADD(
            &tables[TABLE_RANKS],
            RANKS, [RANKS_state] = {RANK_MISSING}, [RANKS_pid] = {TRACE_UNKNOWN},
            [RANKS_cpu_count] = {TRACE_UNKNOWN}, [RANKS_peak_memory_bytes] = {TRACE_UNKNOWN},
            [RANKS_useful_ns] = {TRACE_UNKNOWN}, [RANKS_mpi_ns] = {TRACE_UNKNOWN},
            [RANKS_overhead_ns] = {TRACE_UNKNOWN}, [RANKS_dropped_events] = {TRACE_UNKNOWN},
            [RANKS_lost_calls] = {TRACE_UNKNOWN}, [RANKS_lost_threads] = {TRACE_UNKNOWN},
            [RANKS_lost_children] = {TRACE_UNKNOWN}, [RANKS_clock_error_ns] = {TRACE_UNKNOWN},
            [RANKS_running_ns] = {TRACE_UNKNOWN}, [RANKS_queued_ns] = {TRACE_UNKNOWN},
            [RANKS_off_core_ns] = {TRACE_UNKNOWN}, [RANKS_off_core_mpi_ns] = {TRACE_UNKNOWN},
            [RANKS_other_threads_ns] = {TRACE_UNKNOWN}, [RANKS_busy_threads] = {TRACE_UNKNOWN},
            [RANKS_cpus_busy_ns] = {TRACE_UNKNOWN}, [RANKS_stolen_ns] = {TRACE_UNKNOWN},
            [RANKS_quota_millicores] = {TRACE_UNKNOWN}, [RANKS_throttled_ns] = {TRACE_UNKNOWN},
            [RANKS_hidden_ns] = {TRACE_UNKNOWN}, [RANKS_collective_function] = {-1},
            [RANKS_collective_communicator] = {-1}, [RANKS_collective_sequence] = {-1},
            [RANKS_collective_bytes] = {-1}, [RANKS_device_wait_ns] = {TRACE_UNKNOWN},
            [RANKS_lost_device_records] = {TRACE_UNKNOWN}, [RANKS_io_ns] = {TRACE_UNKNOWN},
            [RANKS_io_skipped] = {TRACE_UNKNOWN}, [RANKS_resident_bytes] = {TRACE_UNKNOWN},
            [RANKS_memory_limit_bytes] = {TRACE_UNKNOWN}, [RANKS_memory_kills] = {TRACE_UNKNOWN},
            [RANKS_peak_with_children_bytes] = {TRACE_UNKNOWN},
            [RANKS_with_children_bytes] = {TRACE_UNKNOWN}, [RANKS_page_faults] = {TRACE_UNKNOWN},
            [RANKS_system_ns] = {TRACE_UNKNOWN}, [RANKS_touched_bytes] = {TRACE_UNKNOWN});
        return;
    }
    const struct process *own = &rank->processes.items[0];
    const struct spool_header *header = own->header;
    int64_t shortfalls = 0;
    int64_t dropped_events = 0;
    int64_t overhead = 0;
    int64_t samples = 0;
    int64_t samples_cut = 0;
    int64_t timeline_end_ticks = own->end_ticks;
    int64_t lost_calls = 0;
    int64_t io_skipped = 0;
    int64_t lost_threads = 0;
    int64_t lost_device_records = 0;
    char unmatched[sizeof header->patterns];
    list_unmatched_patterns(rank, unmatched, sizeof unmatched);
    const struct thread_rows *thread_rows = rank->rows_by_thread;
    char own_packages[sizeof header->own_packages] = "";
    FOR_EACH (process, rank->processes) {
        python_packages_merge(own_packages, sizeof own_packages, process->header->own_packages);
        lost_calls += process->header->lost_calls;
        io_skipped += process->header->io_skipped;
        lost_threads += process->header->lost_threads;
        lost_device_records += process->header->lost_device_records;
        if (header->keeps_timeline)
            dropped_events += process->header->held_events;
        shortfalls |= process->header->shortfalls;
        if (process->damaged)
            shortfalls |= SHORTFALL_DAMAGED;
        overhead += process_overhead_ticks(process);
        samples += process->header->samples;
        samples_cut += process->header->samples_cut;
        if (process->header->gap_ticks && process->header->gap_ticks < timeline_end_ticks)
            timeline_end_ticks = process->header->gap_ticks;
        for (size_t i = 0; i < process->tracks.count; i++)
            dropped_events += thread_rows++->dropped_events;
        FOR_EACH (track, process->tracks)
            if (process->header->gap_ticks ||
                (header->keeps_timeline && track->data.role == TRACK_ASYNC))
                dropped_events += track->data.dropped_events;
    }
    struct rank_span span = rank_span(rank);
    struct spool_core_times cores = core_times_in(header, span);
    const struct spool_collective *collective = &header->collective;
    int64_t collective_communicator = -1;
    if (collective->communicator <= own->communicators.count)
        collective_communicator = (int64_t)collective->communicator - 1;
    int64_t collective_sequence = -1;
    int64_t collective_bytes = -1;
    if (collective->function) {
        collective_sequence = collective->sequence;
        collective_bytes = collective->bytes;
    }
    int64_t off_core_ns = TRACE_UNKNOWN;
    int64_t off_core_mpi_ns = TRACE_UNKNOWN;
    if (cores.running_ns >= 0) {
        off_core_ns = header->off_core_ns;
        off_core_mpi_ns = header->off_core_comm_ns;
    }
    if (!header->keeps_timeline)
        timeline_end_ticks = header->first.ticks;
    int64_t peak_bytes = MAX(header->peak_memory_bytes, header->resident_bytes);
    TABLE_ADD(
        &tables[TABLE_RANKS], RANKS, [RANKS_state] = {rank_state(rank)},
        [RANKS_shortfalls] = {shortfalls}, [RANKS_host] = {.text = header->host},
        [RANKS_pid] = {header->pid}, [RANKS_cpus] = {.text = header->cpus},
        [RANKS_cpu_count] = {unknown_if_zero(header->cpu_count)},
        [RANKS_peak_memory_bytes] = {unknown_if_zero(peak_bytes)},
        [RANKS_peak_with_children_bytes] = {rank_memory_with_children(
            rank, peak_bytes, header->peak_with_children_bytes)},
        [RANKS_with_children_bytes] = {rank_memory_with_children(rank, header->resident_bytes,
                                                                 header->with_children_bytes)},
        [RANKS_start_ns] = {rank_time_ns(rank, header->first.ticks)},
        [RANKS_span_start_ns] = {span.start_ns}, [RANKS_span_end_ns] = {span.end_ns},
        [RANKS_end_ns] = {rank_time_ns(rank, own->end_ticks)}, [RANKS_useful_ns] = {span.useful_ns},
        [RANKS_mpi_ns] = {span.mpi_ns}, [RANKS_paused_ns] = {span.paused_ns},
        [RANKS_overhead_ns] = {rank_duration_ns(rank, overhead)},
        [RANKS_timeline_end_ns] = {rank_time_ns(rank, timeline_end_ticks)},
        [RANKS_dropped_events] = {dropped_events}, [RANKS_lost_calls] = {lost_calls},
        [RANKS_lost_threads] = {lost_threads}, [RANKS_lost_children] = {header->lost_children},
        [RANKS_unmatched_patterns] = {.text = unmatched},
        [RANKS_clock_offset_ns] = {rank->clock.offset_ns},
        [RANKS_clock_drift_ppb] = {rank->clock.drift_ppb},
        [RANKS_clock_error_ns] = {rank->clock.error_ns},
        [RANKS_counters_note] = {.text = header->counters_note},
        [RANKS_peak_flops_per_s] = {unknown_if_zero(header->peak_flops_per_s)},
        [RANKS_peak_bytes_per_s] = {unknown_if_zero(header->peak_bytes_per_s)},
        [RANKS_blas_threads] = {unknown_if_zero(header->blas_threads)}, [RANKS_samples] = {samples},
        [RANKS_samples_cut] = {samples_cut},
        [RANKS_call_cost_ps] = {cost_ps(rank, header->python_call_cost_ticks)},
        [RANKS_mpi_call_cost_ps] = {cost_ps(rank, header->mpi_call_cost_ticks)},
        [RANKS_running_ns] = {cores.running_ns}, [RANKS_queued_ns] = {cores.queued_ns},
        [RANKS_off_core_ns] = {off_core_ns}, [RANKS_off_core_mpi_ns] = {off_core_mpi_ns},
        [RANKS_other_threads_ns] = {other_threads_ns(header, &cores)},
        [RANKS_busy_threads] = {cores.busy_threads}, [RANKS_cpus_busy_ns] = {cores.cpus_busy_ns},
        [RANKS_stolen_ns] = {cores.stolen_ns}, [RANKS_quota_millicores] = {cores.quota_millicores},
        [RANKS_throttled_ns] = {cores.throttled_ns}, [RANKS_hidden_ns] = {hidden_ns(rank)},
        [RANKS_restarts] = {header->restarts},
        [RANKS_collective_function] = {process_function_id(own, collective->function)},
        [RANKS_collective_communicator] = {collective_communicator},
        [RANKS_collective_sequence] = {collective_sequence},
        [RANKS_collective_bytes] = {collective_bytes},
        [RANKS_device_wait_ns] = {device_wait_ns(rank, span)},
        [RANKS_lost_device_records] = {lost_device_records}, [RANKS_io_ns] = {io_ns(rank, span)},
        [RANKS_io_skipped] = {io_skipped}, [RANKS_own_packages] = {.text = own_packages},
        [RANKS_page_faults] = {unknown_if_zero(header->page_faults)},
        [RANKS_system_ns] = {header->page_faults ? header->system_ns : TRACE_UNKNOWN},
        [RANKS_touched_bytes] = {touched_bytes(header)},
        [RANKS_resident_bytes] = {unknown_if_zero(header->resident_bytes)},
        [RANKS_memory_limit_bytes] = {unknown_if_zero(header->memory_limit_bytes)},
        [RANKS_memory_kills] = {header->memory_kills_at_end > header->memory_kills_at_start});
}
