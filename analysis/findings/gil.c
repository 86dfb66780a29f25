/*
 * This module finds threads that keep each other from the GIL. The cause is the line that holds the
 * GIL.
 */
#include "analysis/findings/candidates.h"
#include "analysis/phases/idle_threads.h"
#include "analysis/workers/python_threads.h"

#include <math.h>

/* One line is named as the cause if it accounts for this share of a thread's waiting. */
#define HOLDING_SHARE 0.1

struct process_filter {
    const struct gil_loss *loss;
    const struct rank_timeline *timeline;
};

static bool is_main_of_process(const struct thread *thread)
{
    return thread->is_main || thread->thread_id == thread->pid;
}

/* Where the main thread is held up, its own lines are not the cause. */
static bool may_be_holder(const struct process_filter *filter, int64_t number)
{
    if (number < 0)
        return false;
    const struct thread *thread = &filter->timeline->threads.items[number];
    return thread->pid == filter->loss->pid &&
           !(is_main_of_process(thread) && filter->loss->delays_main);
}

static double holding_gil(const struct line_samples *samples, const struct line_sample *sample,
                          const void *filter)
{
    (void)samples;
    return sample->holds_gil && may_be_holder(filter, sample->thread);
}

static double blocking_main_thread(const struct line_samples *samples,
                                   const struct line_sample *sample, const void *unused)
{
    (void)samples, (void)unused;
    return sample->on_main_thread && thread_sample_is_inactive(sample);
}

/* Threads that run only a library's code have no lines. Returns NULL if there is no such thread. */
static const struct function_profile *find_busiest_function(const struct process_filter *filter,
                                                            const struct line_samples *samples)
{
    const struct rank_timeline *timeline = filter->timeline;
    int64_t *const *column = timeline->nodes.numbers;
    double *idle_shares = idle_threads_shares(timeline, samples);
    const struct function_profile *busiest = NULL;
    double longest_ns = 0;
    for (size_t i = 0; i < timeline->nodes.count && idle_shares; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        const struct thread *thread = &timeline->threads.items[column[NODES_thread][i]];
        double busy_ns = (double)column[NODES_exclusive_ns][i] * (1 - idle_shares[i]);
        if (function->kind == FUNCTION_PYTHON && thread->pid == filter->loss->pid &&
            !is_main_of_process(thread) && busy_ns > longest_ns) {
            longest_ns = busy_ns;
            busiest = function;
        }
    }
    free(idle_shares);
    return busiest;
}

static bool find_holder(struct finding *finding, const struct evidence *evidence,
                        const struct gil_loss *loss, const struct user_line *main_line)
{
    struct rank_timeline timeline;
    struct process_filter filter = {.loss = loss, .timeline = &timeline};
    bool well = rank_timeline_open(&timeline, evidence->profile, loss->rank);
    if (well) {
        finding->cause_line =
            user_lines_first(evidence->lines, loss->rank, -1, holding_gil, &filter);
        finding->function = finding->cause_line.function;
    }
    if (well && finding->cause_line.time_s < HOLDING_SHARE * loss->waiting_s) {
        const struct function_profile *busiest =
            find_busiest_function(&filter, user_lines_samples(evidence->lines, loss->rank));
        if (busiest && !own_code_defines(&evidence->lines->own, busiest)) {
            finding->function = busiest;
            finding->cause_line = loss->delays_main ? (struct user_line){0} : *main_line;
            finding->gil.is_in_library = true;
        }
    }
    rank_timeline_close(&timeline);
    return well;
}

/* The run is as long as the rank that is slowest after the cure. */
static double saving_of_run_s(const struct evidence *evidence)
{
    double before_s = 0;
    double after_s = 0;
    FOR_EACH (rank, evidence->phases->ranks) {
        double useful_s = rank->rank->useful_s;
        before_s = fmax(before_s, useful_s);
        FOR_EACH (loss, evidence->python_threads->losses)
            if (loss->rank == rank->rank->rank)
                useful_s -= loss->saving_s;
        after_s = fmax(after_s, useful_s);
    }
    return before_s - after_s;
}

/* Without tracing, the waits lie in no call, so the replay cannot place them. */
static const struct function_profile *find_waiting_function(const struct profile *profile)
{
    if (!(profile->facts.mode & MODE_TRACE))
        return NULL;
    FOR_EACH (function, profile->ranked)
        if ((*function)->kind == FUNCTION_GIL)
            return *function;
    return NULL;
}

bool propose_gil(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct gil_loss *worst = NULL;
    FOR_EACH (loss, evidence->python_threads->losses)
        if (!worst || loss->saving_s > worst->saving_s)
            worst = loss;
    double saving_s = saving_of_run_s(evidence);
    if (!worst || !evidence_may_matter(evidence, saving_s))
        return true;
    struct finding finding = {
        .kind = FINDING_GIL,
        .rank = worst->rank,
        .gil = {.loss = worst,
                .is_in_child = worst->pid != profile->rank_rows.numbers[RANKS_pid][worst->rank],
                .has_other_ranks = profile->facts.ranks > 1},
        .claim = {.helper = true, .lateness_of_rank = true, .all_lateness = true},
        .saving_s = saving_s,
    };
    struct user_line main_line =
        user_lines_first(evidence->lines, worst->rank, -1, blocking_main_thread, NULL);
    if (!find_holder(&finding, evidence, worst, &main_line))
        return false;
    /* The rank's main thread either waits for the GIL itself, or for the threads that do. */
    finding.cure = (struct cure){.kind = CURE_SHORTEN, .site = main_line.site, .rank = worst->rank};
    if (worst->delays_main && !finding.gil.is_in_child) {
        finding.claim.depth = DEPTH_GIL;
        finding.cure.site = NULL;
        finding.cure.function = find_waiting_function(profile);
    }
    finding.claim.site = finding.cure.site;
    proposals_add(proposals, &finding, saving_s);
    return true;
}
