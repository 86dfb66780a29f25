#include "analysis/findings/cure_changes.h"

#include "analysis/what_if/factors.h"

#include <math.h>

enum { MOST_CHANGES_OF_CURE = 4 };

/* A plan holds the changes for one trial of one cure. */
struct plan {
    const struct evidence *evidence;
    const struct cure *cure;
    struct cure_sizes *sizes;
    enum trial trial;
    int count;
    struct change list[MOST_CHANGES_OF_CURE];
};

/* The cell is the line if there is one, or else the function. */
static struct change change_of_cell(enum change_kind kind, const struct function_profile *site,
                                    const struct function_profile *function)
{
    struct change change = {.kind = kind, .spares_callees = true};
    if (site) {
        change.line = site->line;
        TEXT_SET(change.name, "%s", site->file);
    } else if (function) {
        change.function = function->id;
        TEXT_SET(change.name, "%s", function->name);
    }
    return change;
}

/* Measures the work in a change's cell, unless an earlier trial has left it in `size`. */
static double measure_work_s(struct cure_size *size, const struct evidence *evidence,
                             const struct change *change, int64_t rank)
{
    if (!size->is_measured) {
        size->work_s =
            factors_measure_target(change, evidence->profile, &evidence->lines->own, rank).work_s;
        size->is_measured = true;
    }
    return size->work_s;
}

static void lighten_lines(struct plan *plan)
{
    const struct cure *cure = plan->cure;
    for (size_t i = 0; i < COUNT_OF(cure->lines); i++) {
        const struct lightened_line *line = &cure->lines[i];
        if (!line->site || line->site->line <= 0 || !(line->work_s > 0))
            continue;
        struct change change = change_of_cell(CHANGE_EXCESS, line->site, NULL);
        double line_s = measure_work_s(&plan->sizes->lines[i], plan->evidence, &change, line->rank);
        if (!(line_s > 0))
            continue;
        change.factor = fmax(1 - line->work_s / line_s, 0);
        plan->list[plan->count++] = change;
        if (cure->kind != CURE_LIGHTEN || !(cure->share_of_transfer > 0))
            continue;
        change.kind = CHANGE_CALLS;
        change.factor = cure->share_of_transfer;
        plan->list[plan->count++] = change;
    }
}

static void change_calls(struct plan *plan)
{
    const struct cure *cure = plan->cure;
    if (!cure_has_cell(cure))
        return;
    struct change change = change_of_cell(CHANGE_CALLS, cure->site, cure->function);
    if (plan->trial != TRIAL_OF_LIMIT)
        change.factor = cure->share_of_transfer;
    plan->list[plan->count++] = change;
    lighten_lines(plan);
}

static void change_work(struct plan *plan, double saving_s)
{
    const struct cure *cure = plan->cure;
    if (!cure_has_cell(cure))
        return;
    struct change change = change_of_cell(CHANGE_EXCESS, cure->site, cure->function);
    double cell_s = measure_work_s(&plan->sizes->cell, plan->evidence, &change, cure->rank);
    /* If the cell holds less than the saving, the fault lies in other cells too. */
    if (!(cell_s > (1 - CURE_SAMPLING_ERROR) * saving_s))
        return;
    if (cure->kind == CURE_SHORTEN && plan->trial != TRIAL_OF_LIMIT)
        change.factor = fmax(1 - saving_s / cell_s, 0);
    if (cure->kind == CURE_LEVEL && plan->trial == TRIAL_OF_SAVING)
        change.mean_s = cell_s * cure->share_without_excess;
    else if (cure->kind == CURE_LEVEL)
        change.mean_s = cell_s * cure->share_when_balanced;
    if (cure->kind == CURE_LEVEL && plan->trial == TRIAL_OF_LIMIT)
        change.kind = CHANGE_RELIEVE;
    plan->list[plan->count++] = change;
}

/* Without the fault, every call would take what is now the mean of the calls, less the saving. */
static void cap_calls(struct plan *plan, const struct finding *finding)
{
    const struct cure *cure = plan->cure;
    const struct function_profile *function = cure->function;
    if (!function)
        function = finding->cause_line.function;
    if ((cure->kind != CURE_SHORTEN && cure->kind != CURE_LEVEL) || !function ||
        function->estimated)
        return;
    struct cappable_calls calls = factors_measure_calls(function->id, plan->evidence->profile,
                                                        &plan->evidence->lines->own, cure->rank);
    if (!(calls.calls > 0 && calls.time_s > (1 - CURE_SAMPLING_ERROR) * finding->saving_s))
        return;
    plan->list[plan->count++] =
        (struct change){.kind = CHANGE_CAP,
                        .function = function->id,
                        .mean_s = fmax(calls.time_s - finding->saving_s, 0) / calls.calls};
}

static void make_plan(struct plan *plan, const struct finding *finding)
{
    double ranks = (double)plan->evidence->profile->facts.ranks;
    switch (plan->cure->kind) {
    case CURE_NOT_REPLAYED:
        break;
    case CURE_SHORTEN:
    case CURE_LEVEL:
        change_work(plan, finding->saving_s);
        break;
    case CURE_SHARE_OUT:
        change_work(plan, finding->balancing_s);
        break;
    case CURE_REMOVE_CALLS:
    case CURE_BATCH_CALLS:
    case CURE_HIDE_CALLS:
        change_calls(plan);
        break;
    case CURE_LIGHTEN:
        lighten_lines(plan);
        break;
    case CURE_AT_ONCE:
        plan->list[plan->count++] = (struct change){.kind = CHANGE_AT_ONCE};
        break;
    case CURE_ADD_WORKER:
        plan->list[plan->count++] = (struct change){
            .kind = CHANGE_OTHER_RANKS, .rank = plan->cure->rank, .factor = (ranks - 1) / ranks};
        break;
    case CURE_GIVE_CORES:
        /* A rank that loses its core within MPI makes the transfers long. */
        plan->list[plan->count++] = (struct change){.kind = CHANGE_OWN_CORES};
        plan->list[plan->count++] = (struct change){.kind = CHANGE_IDEAL_NETWORK};
        break;
    }
}

bool cure_changes_add(struct changes *changes, int scenario, const struct evidence *evidence,
                      const struct finding *finding, struct cure_sizes *sizes, enum trial trial)
{
    struct plan plan = {
        .evidence = evidence, .cure = &finding->cure, .sizes = sizes, .trial = trial};
    if (trial == TRIAL_OF_BURSTS)
        cap_calls(&plan, finding);
    else
        make_plan(&plan, finding);
    if (changes->count + plan.count > MOST_CHANGES)
        return false;
    for (int i = 0; i < plan.count; i++) {
        plan.list[i].scenario = scenario;
        changes->list[changes->count++] = plan.list[i];
    }
    return plan.count > 0;
}

/*
 * Work that all ranks do in equal parts, at the same moments, delays them all alike. So the replay
 * goes without the shared cell, and the ranks' mean time in it is added afterwards.
 */
double cure_changes_added_s(const struct evidence *evidence, const struct cure *cure,
                            struct cure_sizes *sizes)
{
    if (cure->kind != CURE_SHARE_OUT)
        return cure->added_s;
    struct change change = change_of_cell(CHANGE_EXCESS, cure->site, cure->function);
    return measure_work_s(&sizes->cell, evidence, &change, cure->rank) * cure->share_when_balanced;
}
