#include "analysis/findings/master.h"

#define IDLE_SHARE 0.1 /* a share of the runtime, below which a rank's work is negligible */
#define BUSY_SHARE 0.7

/*
 * Returns each rank's work. The replay leaves out all the time of a loop that only polls, where
 * totals keep some.
 */
static double *find_work_s(const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    double *work_s = calloc((size_t)profile->facts.ranks, sizeof *work_s);
    if (!work_s)
        return NULL;
    FOR_EACH (cause, evidence->waits->causes)
        if (!(cause->function && function_communicates(cause->function)))
            work_s[cause->rank] += cause->time_s;
    const struct replay *replay = &evidence->waits->replay;
    FOR_EACH (rank, profile->ranks)
        if (replay->has_gaps || !replay_sample_weight(&replay->sample, rank->rank))
            work_s[rank->rank] = rank->useful_s;
    return work_s;
}

/* Returns false unless the master sends to every other rank. */
static bool count_tasks(struct master *master, const struct profile *profile)
{
    struct rows rows = {0};
    int64_t workers = 0;
    bool has_several_each = true;
    profile_read(profile, TABLE_MESSAGES, master->rank, &rows);
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.numbers[MESSAGES_to][i] == master->rank)
            continue;
        workers++;
        master->tasks += rows.numbers[MESSAGES_count][i];
        has_several_each &= rows.numbers[MESSAGES_count][i] > 1;
    }
    rows_free(&rows);
    if (!has_several_each)
        master->tasks = 0;
    return workers == profile->facts.ranks - 1;
}

/* A master waits for its workers' answers. Equals exchange messages, or meet at collectives. */
static bool awaits_answers(const struct call_site *site)
{
    const char *name = site->function->name;
    return site->total_s[WAIT_LATE_SENDER] + site->total_s[WAIT_POLLING] > site->all_s / 2 &&
           !text_starts_with(name, "MPI_Sendrecv") && strcmp(name, "MPI_Waitall") != 0;
}

struct master master_find(const struct evidence *evidence)
{
    const struct master none = {.rank = -1};
    const struct profile *profile = evidence->profile;
    const struct waits *waits = evidence->waits;
    if (!waits->sites.count || profile->facts.ranks < 2 ||
        (profile->facts.ranks == 2 && !awaits_answers(&waits->sites.items[0])))
        return none;
    double *work_s = find_work_s(evidence);
    if (!work_s) {
        trace_out_of_memory(profile->trace);
        return none;
    }
    struct master master = {.rank = -1, .workers_are_busy = true};
    int64_t idle_ranks = 0;
    FOR_EACH (rank, profile->ranks) {
        if (work_s[rank->rank] < IDLE_SHARE * profile->facts.runtime_s) {
            master.rank = rank->rank;
            idle_ranks++;
        } else {
            master.workers_s += work_s[rank->rank];
            master.workers_are_busy &= work_s[rank->rank] >= BUSY_SHARE * profile->facts.runtime_s;
        }
    }
    free(work_s);
    if (idle_ranks == 1 && count_tasks(&master, profile))
        return master;
    return none;
}
