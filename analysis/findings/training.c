/* This module finds what holds up the steps of PyTorch training, apart from a slow rank. */
#include "analysis/findings/awaited_work.h"
#include "analysis/findings/candidates.h"
#include "analysis/findings/undisturbed.h"

#include <math.h>

/* Some communication always comes after the last gradient, and a small amount is all latency. */
#define EXPOSED_SHARE 0.2 /* a share of the steps' time */
#define LEAST_STEP_BYTES 1e6
/* So many passes that reduce, for each step of an optimizer, mean that gradients accumulate. */
#define FEWEST_PASSES 1.5
#define RARE_SHARE 0.25 /* a share of the steps */
#define ALONE_SHARE 0.5 /* a share of the worst rank's time, which no other rank reaches */
/* A worker's function is named if it takes this share of the time in which the rank is starved. */
#define WORKER_SHARE 0.3

static double waiting_s(const struct waits *waits, size_t position)
{
    double sum_s = 0;
    FOR_EACH (site, waits->sites)
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
            if (site->wait_s[kind])
                sum_s += site->wait_s[kind][position];
        }
    return sum_s;
}

/*
 * Every rank blocks for the transfer itself, so the transfer is judged on the rank that blocks
 * least.
 */
bool propose_exposed_communication(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct training *training = evidence->training;
    struct finding finding = {.kind = FINDING_EXPOSED_COMMUNICATION, .rank = TRACE_UNKNOWN};
    const struct rank_training *least = NULL;
    double limit_s = NAN;
    for (size_t r = 0; training->by_rank && r < profile->ranks.count; r++) {
        const struct rank_training *rank = &training->by_rank[r];
        double exposed_s = rank->parts_s[PART_COMMUNICATION] - waiting_s(evidence->waits, r);
        if (!rank->steps || (least && exposed_s >= finding.training.exposed_s))
            continue;
        least = rank;
        finding.training = (struct training_evidence){.worst = rank, .exposed_s = exposed_s};
        limit_s = rank->parts_s[PART_BACKWARD] - fmax(profile->ranks.items[r].hidden_s, 0);
        finding.saving_s = fmin(exposed_s, limit_s);
    }
    if (!least || !least->call)
        return true;
    const struct accumulation *accumulation = &least->accumulation;
    double left_s = 0; /* what would be left if all ranks had cores */
    if (accumulation->passes >= FEWEST_PASSES) {
        finding.training.passes = llround(accumulation->passes);
        limit_s = NAN; /* the cure makes fewer calls, and hides none */
        finding.saving_s = fmin(finding.training.exposed_s, accumulation->blocked_s) *
                           (1 - 1 / accumulation->passes);
        left_s = finding.saving_s * evidence->undisturbed->running_share;
    } else if (!(least->bytes >= LEAST_STEP_BYTES &&
                 finding.saving_s >= EXPOSED_SHARE * least->all_s)) {
        return true;
    }
    left_s = fmax(left_s, finding.saving_s - evidence->undisturbed->descheduled_s);
    finding.doubt = undisturbed_judge(evidence, finding.saving_s, left_s);
    finding_set_call(&finding, evidence, least->call, least->site, least->call->slowest_rank);
    finding.cure =
        (struct cure){.kind = CURE_HIDE_CALLS,
                      .function = least->call,
                      .limit_s = limit_s,
                      .share_of_transfer = 1 - finding.saving_s / finding.training.exposed_s};
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}

/* Sets the finding to the rank with the most of a figure, and returns that rank's number. */
static int64_t choose_worst(struct finding *finding, const struct evidence *evidence, size_t offset)
{
    const struct profile *profile = evidence->profile;
    double second_s = 0;
    int64_t worst = -1;
    for (size_t r = 0; evidence->training->by_rank && r < profile->ranks.count; r++) {
        const struct rank_training *rank = &evidence->training->by_rank[r];
        double time_s = *(const double *)((const char *)rank + offset);
        second_s = fmax(second_s, fmin(time_s, finding->saving_s));
        if (time_s > finding->saving_s) {
            finding->saving_s = time_s;
            finding->training.worst = rank;
            worst = profile->ranks.items[r].rank;
        }
    }
    bool is_alone = profile->ranks.count > 1 && second_s < ALONE_SHARE * finding->saving_s;
    finding->rank = is_alone ? worst : TRACE_UNKNOWN;
    if (!evidence_may_matter(evidence, finding->saving_s))
        return -1;
    return worst;
}

static double in_loader(const struct line_samples *samples, const struct line_sample *sample,
                        const void *unused)
{
    (void)unused;
    for (int64_t node = sample->node; node >= 0; node = samples->nodes.items[node].parent)
        if (strstr(samples->nodes.items[node].function->name, "_MultiProcessingDataLoaderIter"))
            return sample->on_main_thread && line_sample_is_useful(sample);
    return 0;
}

/* Returns whether other ranks wait because of this line. */
static bool is_excess_at(const struct excess *excess, const struct function_profile *site)
{
    return !excess->is_slow_cores && excess->doubt != DOUBT_EXPLAINED &&
           (user_line_is_same(excess->cause_line.site, site) ||
            user_line_is_same(excess->blocked_line.site, site));
}

/*
 * Finds a loader that restarts its workers. More workers would only make restarts worse, so they
 * are not advised where restarts are the larger loss.
 */
static bool find_loader_restarts(struct finding *finding, const struct evidence *evidence)
{
    int64_t rank = choose_worst(finding, evidence, offsetof(struct rank_training, restarts.time_s));
    if (rank < 0 || finding->saving_s < finding->training.worst->starved_s -
                                            finding->training.worst->restarts.starved_s)
        return false;
    finding->training.restarts_workers = true;
    finding->blocked_line = user_lines_first(evidence->lines, rank, -1, in_loader, NULL);
    finding->cause_line = finding->blocked_line;
    finding->cure = cure_shortening_line(finding->blocked_line.site, rank);
    finding->function =
        awaited_work_find(evidence->lines, rank, -1, INTERVAL_ALL, WORKER_SHARE * finding->saving_s)
            .function;
    return true;
}

bool propose_data_loader(struct proposals *proposals, const struct evidence *evidence)
{
    const struct finding blank = {.kind = FINDING_DATA_LOADER, .claim = {.idle_gpu = true}};
    struct finding finding = blank;
    if (find_loader_restarts(&finding, evidence)) {
        proposals_add(proposals, &finding, finding.saving_s);
        return true;
    }
    finding = blank;
    int64_t rank = choose_worst(&finding, evidence, offsetof(struct rank_training, starved_s));
    if (rank < 0)
        return true;
    finding.saving_s -= finding.training.worst->restarts.starved_s;
    finding.blocked_line = user_lines_first(evidence->lines, rank, -1, in_loader, NULL);
    /* Handing a batch over takes time too, but not time in which the program is blocked. */
    if (finding.blocked_line.blocked_s < ALONE_SHARE * finding.blocked_line.time_s)
        return true;
    finding.cause_line =
        awaited_work_find(evidence->lines, rank, -1, INTERVAL_ALL, WORKER_SHARE * finding.saving_s);
    finding.claim.site = finding.blocked_line.site;
    finding.cure = cure_shortening_line(finding.blocked_line.site, rank);
    FOR_EACH (excess, evidence->excesses->list) {
        if (!is_excess_at(excess, finding.blocked_line.site))
            continue;
        if (excess->awaited && excess->cause_line.in_child) {
            finding.cause_line = excess->cause_line;
            finding.rank = excess->slow_rank;
        }
        excess_tell_waiting(excess, &finding);
    }
    finding.function = finding.cause_line.function;
    finding.library = finding.cause_line.library;
    if (!finding.cause_line.site)
        finding.cause_line = finding.blocked_line;
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}

static double in_slow_call(const struct line_samples *samples, const struct line_sample *sample,
                           const void *context)
{
    const struct sampled_node *nodes = samples->nodes.items;
    int64_t node = sample->node;
    while (node >= 0 && nodes[node].owner != node && nodes[node].owner != nodes[node].parent)
        node = nodes[node].parent;
    return node == *(const int64_t *)context && line_sample_is_useful(sample);
}

bool propose_slow_steps(struct proposals *proposals, const struct evidence *evidence)
{
    struct finding finding = {.kind = FINDING_SLOW_STEPS};
    int64_t rank = choose_worst(&finding, evidence, offsetof(struct rank_training, slow.excess_s));
    const struct slow_steps *slow = NULL;
    if (rank >= 0)
        slow = &finding.training.worst->slow;
    if (!slow || (double)slow->count > RARE_SHARE * (double)finding.training.worst->steps)
        return true;
    finding.function = slow->function;
    finding.cause_line = user_lines_first(evidence->lines, rank, -1, in_slow_call, &slow->node);
    if (slow->library && slow->library->kind == FUNCTION_PYTHON &&
        python_path_module_part(slow->library->file))
        finding.library = slow->library;
    else
        finding.library = NULL;
    finding.cure = (struct cure){.kind = CURE_SHORTEN,
                                 .site = finding.cause_line.site,
                                 .function = slow->function,
                                 .rank = rank};
    finding.claim = (struct claim){.depth = DEPTH_PATTERN,
                                   .site = finding.cause_line.site,
                                   .function = finding.cause_line.site ? NULL : finding.function};
    FOR_EACH (excess, evidence->excesses->list)
        if (excess_matters(excess, evidence) &&
            (is_excess_at(excess, finding.claim.site) ||
             (finding.claim.function && excess->function == finding.claim.function)))
            excess_tell_waiting(excess, &finding);
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
