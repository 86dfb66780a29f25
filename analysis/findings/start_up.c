/* A start that takes long enough to matter. */
#include "analysis/findings/findings.h"

#include <math.h>

#define SLOW_IMPORTS_S 1.0

bool find_slow_start(struct findings *findings, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    struct finding finding = {FINDING_SLOW_IMPORTS};
    FOR_EACH (rank, profile->ranks) {
        finding.rank = rank->import_s > finding.saving_s ? rank->rank : finding.rank;
        finding.saving_s = fmax(finding.saving_s, rank->import_s);
    }
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (strcmp(function->name, "<module>") == 0 && function->max_s <= finding.saving_s &&
            (!finding.function || function->max_s > finding.function->max_s) &&
            strcmp(function->module, "__main__") != 0)
            finding.function = function;
    }
    if (finding.saving_s >= SLOW_IMPORTS_S)
        findings_propose(findings, finding, finding.saving_s / 2);
    return true;
}
