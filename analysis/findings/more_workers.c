/* This module finds a master that leaves its core unused, while all its workers are busy. */
#include "analysis/findings/candidates.h"
#include "analysis/findings/master.h"
#include "analysis/what_if/predictions.h"

bool propose_more_workers(struct proposals *proposals, const struct evidence *evidence)
{
    const struct master *master = evidence->master;
    if (!master_is_saturated(master) || predictions_obstacle(evidence->profile))
        return true;
    double workers = (double)evidence->profile->facts.ranks - 1;
    struct finding finding = {
        .kind = FINDING_IDLE_MASTER,
        .rank = master->rank,
        .master = {.tasks = master->tasks},
        .cure = {.kind = CURE_ADD_WORKER, .rank = master->rank},
        .claim = {.depth = DEPTH_PATTERN},
        .saving_s = master->workers_s / workers - master->workers_s / (workers + 1),
    };
    const struct call_site *site = &evidence->waits->sites.items[0];
    finding_set_call(&finding, evidence, site->function, site->site,
                     call_site_most_waiting_rank(site, evidence->profile));
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
