/* This module finds messages and collectives that cost more than they need to. */
#include "analysis/findings/assumptions.h"
#include "analysis/findings/calling_time.h"
#include "analysis/findings/candidates.h"
#include "analysis/findings/undisturbed.h"

#include <math.h>

enum { MANY_MESSAGES = 10000, MANY_COLLECTIVES = 1000 };

/* Fewer messages would not shorten the wait for a rank that is always slower. */
static double saved_by_fewer_messages(const struct evidence *evidence, const struct call_site *site)
{
    double saving_s = site->tiny_s;
    FOR_EACH (excess, evidence->excesses->list)
        if (excess->shape != EXCESS_MOVING && excess->waited_at == site)
            saving_s -= excess->removal_s;
    return fmax(saving_s, site->tiny_busy_s);
}

/* This is the line whose calls of one kind cost most. */
struct costly_calls {
    const struct call_site *site; /* may be NULL */
    int64_t count;
    double time_s;
    bool has_messages; /* each call is made of tiny messages */
};

/*
 * Among so many short calls, ranks take turns at being late, and that lateness goes away with the
 * calls.
 */
static void propose_calls(struct proposals *proposals, const struct evidence *evidence,
                          enum finding_kind kind, const struct costly_calls *calls)
{
    if (!calls->site || !evidence_may_matter(evidence, calls->time_s))
        return;
    struct finding finding = {.kind = kind,
                              .rank = TRACE_UNKNOWN,
                              .calls = {.count = calls->count},
                              .claim = {.lateness_at_call = true},
                              .saving_s = calls->time_s};
    const struct function_profile *call = calls->site->function;
    finding_set_call(&finding, evidence, call, calls->site->site, call->slowest_rank);
    finding.cure = (struct cure){.kind = CURE_BATCH_CALLS,
                                 .site = finding.line,
                                 .function = call,
                                 .rank = call->slowest_rank,
                                 .lines = {{.site = finding.wait_line.site,
                                            .rank = call->slowest_rank,
                                            .work_s = (double)calls->count * ASSUMED_CALLING_S}}};
    if (calls->has_messages)
        calling_time_add(&finding, evidence);
    double left_s = fmax(finding.saving_s - evidence->undisturbed->descheduled_s,
                         (double)calls->count * ASSUMED_MPI_CALL_S);
    finding.doubt = undisturbed_judge(evidence, finding.saving_s, left_s);
    proposals_add(proposals, &finding, finding.saving_s);
}

bool propose_fewer_messages(struct proposals *proposals, const struct evidence *evidence)
{
    struct costly_calls tiny = {0};
    struct costly_calls small = {0};
    FOR_EACH (site, evidence->waits->sites) {
        double tiny_s = saved_by_fewer_messages(evidence, site);
        if (site->tiny_messages >= MANY_MESSAGES && tiny_s > tiny.time_s)
            tiny = (struct costly_calls){
                .site = site, .count = site->tiny_messages, .time_s = tiny_s, .has_messages = true};
        if (site->small_collectives >= MANY_COLLECTIVES && site->small_s > small.time_s)
            small = (struct costly_calls){
                .site = site, .count = site->small_collectives, .time_s = site->small_s};
    }
    /* A lowercase reduction of mpi4py is made of both messages and collectives. */
    if (small.site && tiny.site && small.site->site && small.site->site == tiny.site->site) {
        small.time_s += tiny.time_s;
        small.has_messages = true;
        tiny.site = NULL;
    }
    propose_calls(proposals, evidence, FINDING_TINY_MESSAGES, &tiny);
    propose_calls(proposals, evidence, FINDING_SMALL_COLLECTIVES, &small);
    return true;
}
