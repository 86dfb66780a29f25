#include "analysis/workers/cores.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_CPUS = 1024, LARGEST_COUNT = 1 << 20 };

/* A seat is a rank as it is sorted by its node, and then by its CPUs. */
struct seat {
    const char *host;
    const char *cpus;
    int64_t rank;
    bool is_chosen;
    int64_t parents_cpus;
    int64_t allocated_cpus;
};

static int by_host_and_cpus(const void *left, const void *right)
{
    const struct seat *a = left;
    const struct seat *b = right;
    int order = strcmp(a->host, b->host);
    if (order)
        return order;
    return strcmp(a->cpus, b->cpus);
}

/* Marks the CPUs of a list such as "0-3, 64". Returns how many were new. */
static int64_t mark_cpus(bool marks[MOST_CPUS], const char *list)
{
    int64_t count = 0;
    for (char *end; *(list += strspn(list, ", ")); list = end) {
        long first = strtol(list, &end, 10);
        if (end == list)
            break;
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = MAX(first, 0); cpu <= last && cpu < MOST_CPUS; cpu++) {
            count += !marks[cpu];
            marks[cpu] = true;
        }
    }
    return count;
}

static int64_t count_at(const struct rows *rows, int column, size_t row)
{
    int64_t count = rows->numbers[column][row];
    if (count > 0 && count < LARGEST_COUNT)
        return count;
    return 0;
}

static void read_placement(struct rank_cores *cores, struct seat *seat, const struct rows *rows,
                           size_t row)
{
    cores->first_bound = count_at(rows, CORES_first_cpus, row);
    cores->cpus_per_core = count_at(rows, CORES_cpus_per_core, row);
    cores->binder = (enum binder)count_at(rows, CORES_binder, row);
    cores->others_ready_s = fmax((double)rows->numbers[CORES_others_ready_ns][row], 0) / 1e9;
    for (int setting = 0; setting < THREAD_SETTINGS; setting++)
        cores->settings[setting] = count_at(rows, CORES_omp_threads + setting, row);
    seat->parents_cpus = count_at(rows, CORES_parents_cpus, row);
    seat->allocated_cpus = count_at(rows, CORES_allocated_cpus, row);
}

static bool list_seats(struct cores *cores, struct seat *seats, const struct profile *profile)
{
    struct trace *trace = profile->trace;
    const struct rows *ranks = &profile->rank_rows;
    struct rows rows = {0};
    bool well = !trace->rows[TABLE_CORES] ||
                trace_read(trace, TABLE_CORES, 0, trace->rows[TABLE_CORES], &rows);
    for (size_t r = 0; r < ranks->count && well; r++) {
        seats[r] = (struct seat){.host = rows_text(ranks, RANKS_host, r),
                                 .cpus = rows_text(ranks, RANKS_cpus, r),
                                 .rank = (int64_t)r};
        cores->by_rank[r].bound = count_at(ranks, RANKS_cpu_count, r);
        if (rows.count && trace_rank_rows(trace, TABLE_CORES, (int64_t)r))
            read_placement(&cores->by_rank[r], &seats[r], &rows,
                           (size_t)trace->index[TABLE_CORES][r]);
    }
    FOR_EACH (rank, profile->ranks)
        seats[rank->rank].is_chosen = rank->state != RANK_MISSING;
    rows_free(&rows);
    return well;
}

/* PBS tells the allocation of one chunk, and a node may hold several. So each rank has a CPU. */
static double find_limit(const struct seat *seats, size_t count, const struct profile *profile)
{
    double allocated = 0;
    double quota = 0;
    for (const struct seat *seat = seats; seat < seats + count; seat++) {
        int64_t millicores = profile->rank_rows.numbers[RANKS_quota_millicores][seat->rank];
        allocated = fmax(allocated, (double)seat->allocated_cpus);
        quota = fmax(quota, (double)millicores / 1000);
    }
    double limit = INFINITY;
    if (allocated > 0)
        limit = fmax(allocated, (double)count);
    if (quota > 0)
        limit = fmin(limit, quota);
    return limit;
}

static void count_sharers(struct cores *cores, const struct seat *seats, size_t count)
{
    size_t first = 0;
    for (size_t end = 1; end <= count; end++) {
        if (end < count && strcmp(seats[end].cpus, seats[first].cpus) == 0)
            continue;
        for (size_t i = first; i < end; i++)
            cores->by_rank[seats[i].rank].sharing = (int64_t)(end - first);
        first = end;
    }
}

/* `seats` are those of one node. A launcher binds its ranks within what the job was given. */
static void add_node(struct cores *cores, const struct seat *seats, size_t count,
                     const struct profile *profile)
{
    bool marks[MOST_CPUS] = {false};
    int64_t marked = 0;
    int64_t given = 0;
    int64_t reachable = 0;
    bool is_chosen = false;
    for (const struct seat *seat = seats; seat < seats + count; seat++) {
        const struct rank_cores *rank = &cores->by_rank[seat->rank];
        marked += mark_cpus(marks, seat->cpus);
        given = MAX(MAX(given, marked), MAX(rank->bound, rank->first_bound));
        if (rank->binder != BINDER_COMMAND)
            given = MAX(given, seat->parents_cpus);
        reachable = MAX(MAX(reachable, given), seat->parents_cpus);
        is_chosen |= seat->is_chosen;
    }
    double limit = find_limit(seats, count, profile);
    for (const struct seat *seat = seats; seat < seats + count; seat++) {
        struct rank_cores *rank = &cores->by_rank[seat->rank];
        rank->given = fmin((double)given, limit);
        rank->reachable = fmin((double)reachable, limit);
        rank->ranks = (int64_t)count;
    }
    count_sharers(cores, seats, count);
    if (is_chosen)
        cores->given += given ? fmin((double)given, limit) : NAN;
}

static double find_used(const struct profile *profile, const struct thread_use *use)
{
    double busy_s = 0;
    FOR_EACH (rank, profile->ranks) {
        int64_t others_ns = profile->rank_rows.numbers[RANKS_other_threads_ns][rank->rank];
        if (rank->state == RANK_MISSING)
            continue;
        /* Without a count of its own, the job's thread is among the others, and MPI spins. */
        if (profile->rank_rows.numbers[RANKS_running_ns][rank->rank] >= 0)
            busy_s += rank->useful_s - rank->blocked_s - rank->descheduled_s;
        else
            busy_s -= fmin(rank->comm_s, (double)others_ns / 1e9);
        busy_s += others_ns < 0 ? NAN : (double)others_ns / 1e9;
    }
    FOR_EACH (threads, use->ranks)
        busy_s -= threads->rank->weight * threads->spinning_s;
    if (isnan(busy_s) || !(profile->facts.runtime_s > 0))
        return NAN;
    return fmax(busy_s, 0) / profile->facts.runtime_s;
}

bool cores_find(struct cores *cores, const struct profile *profile, const struct thread_use *use)
{
    size_t count = profile->rank_rows.count;
    struct seat *seats = calloc(count + 1, sizeof *seats);
    *cores = (struct cores){.used = find_used(profile, use),
                            .by_rank = calloc(count + 1, sizeof *cores->by_rank)};
    if (!seats || !cores->by_rank) {
        free(seats);
        return trace_out_of_memory(profile->trace);
    }
    bool well = list_seats(cores, seats, profile);
    if (well)
        qsort(seats, count, sizeof *seats, by_host_and_cpus);
    size_t first = 0;
    for (size_t end = 1; end <= count && well; end++) {
        if (end < count && strcmp(seats[end].host, seats[first].host) == 0)
            continue;
        add_node(cores, &seats[first], end - first, profile);
        first = end;
    }
    free(seats);
    if (!(cores->given > 0))
        cores->given = NAN;
    return well;
}

void cores_free(struct cores *cores)
{
    free(cores->by_rank);
}
