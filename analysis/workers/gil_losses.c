#include "analysis/workers/gil_losses.h"

#include <math.h>

#define RIVAL_SHARE 0.1 /* a share of the busiest thread's computing */
/*
 * Waiting beyond this many times what samples saw others hold is no loss to the GIL. Its cause is a
 * holder that had no core.
 */
#define HOLDING_MARGIN 1.5

/* These sums cover the threads that compute enough to decide when the work ends. */
struct rivals {
    int64_t count;
    bool are_of_pool;
    double gil_s;
    double computing_s;
    double holding_s;
    double on_core_s;
    double most_computing_s;
    double longest_life_s;
    double longest_without_gil_s;
};

static void add_rival(struct rivals *rivals, const struct thread_time *time)
{
    double computing_s = thread_time_computing_s(time);
    if (!(computing_s > RIVAL_SHARE * rivals->most_computing_s))
        return;
    rivals->count++;
    rivals->are_of_pool |= time->role == THREAD_OF_POOL;
    rivals->gil_s += time->gil_s;
    rivals->computing_s += computing_s;
    rivals->holding_s += thread_time_holding_s(time);
    rivals->on_core_s += fmax(computing_s - time->blocked_holding_s, 0);
    rivals->longest_life_s = fmax(rivals->longest_life_s, time->life_s);
    rivals->longest_without_gil_s = fmax(rivals->longest_without_gil_s, time->life_s - time->gil_s);
}

static struct rivals find_rivals(const struct gil_group *group, bool with_main)
{
    struct rivals rivals = {.most_computing_s = with_main ? group->main.active_s : 0};
    FOR_EACH (other, group->others)
        rivals.most_computing_s = fmax(rivals.most_computing_s, thread_time_computing_s(*other));
    FOR_EACH (other, group->others)
        add_rival(&rivals, *other);
    if (with_main)
        add_rival(&rivals, &group->main);
    return rivals;
}

/* A pool evens its work out. Plain threads end when the longest of them does. */
static struct gil_loss loss_of_workers(const struct gil_group *group, double cores)
{
    struct rivals rivals = find_rivals(group, thread_is_worker(&group->main));
    if (rivals.count < 2)
        return (struct gil_loss){0};
    double waiting_s = rivals.gil_s / (double)rivals.count;
    double saving_s = waiting_s;
    if (!rivals.are_of_pool)
        saving_s = rivals.longest_life_s - rivals.longest_without_gil_s;
    saving_s = fmin(saving_s, HOLDING_MARGIN * rivals.holding_s);
    double shortest_s = fmax(rivals.most_computing_s, rivals.on_core_s / cores);
    saving_s = fmin(saving_s, fmin(rivals.computing_s, group->span_s) - shortest_s);
    return (struct gil_loss){
        .threads = rivals.count, .waiting_s = waiting_s, .saving_s = fmax(saving_s, 0)};
}

/* The main thread cannot have waited for the others for longer than they were active. */
static struct gil_loss loss_of_main_thread(const struct gil_group *group, double cores)
{
    const struct thread_time *main = &group->main;
    struct rivals others = find_rivals(group, false);
    if (!group->main_communicates && (!thread_is_worker(main) || others.count > 1))
        return (struct gil_loss){0};
    double lost_s = fmin(main->gil_s, fmin(others.computing_s, HOLDING_MARGIN * others.holding_s));
    /* As processes, they would all share the cores. */
    double sharing_s =
        fmin((main->active_s - main->blocked_holding_s) * (double)others.count, others.on_core_s);
    double crowding = fmax(((double)others.count + 1) / cores - 1, 0) / fmax(others.count, 1);
    struct gil_loss loss = {.delays_main = true,
                            .threads = 1,
                            .waiting_s = main->gil_s,
                            .saving_s = fmax(lost_s - crowding * sharing_s, 0)};
    if (group->main_communicates && loss.saving_s < lost_s / 2) {
        loss.lacks_core = true;
        loss.saving_s = lost_s;
    }
    return loss;
}

struct gil_loss gil_loss_of(const struct gil_group *group, double cores)
{
    const double error_share = 0.1; /* within this error, the main thread's loss says more */
    struct gil_loss loss = loss_of_workers(group, cores);
    struct gil_loss of_main = loss_of_main_thread(group, cores);
    if (of_main.saving_s > (1 - error_share) * loss.saving_s)
        loss = of_main;
    loss.pid = group->pid;
    loss.cores = cores;
    return loss;
}
