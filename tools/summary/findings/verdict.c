#include "tools/summary/findings/verdict.h"

#include <inttypes.h>

static bool tells_why_late(const struct finding *finding, int64_t rank)
{
    return finding->rank == rank && (finding_is_imbalance(finding) || finding->waiters[0] ||
                                     finding->kind == FINDING_GROWING_STEPS);
}

struct words summary_word_brief_verdict(const struct summary *summary)
{
    const struct findings *findings = &summary->findings;
    const struct rank_profile *slowest = summary->profile.slowest;
    const struct finding *told = NULL;
    for (size_t i = 0; i < findings_shown(findings) && !told; i++)
        if (tells_why_late(&findings->list[i], slowest->rank))
            told = &findings->list[i];
    struct words words = {""};
    if (!told || findings->slow_core.lost_s)
        return words;
    TEXT_SET(words.text, "Slowest is rank %" PRId64 ".", slowest->rank);
    /*
     * The verdict names a function only if the finding does too, since another name would read as a
     * second fault. The name <module> would tell the reader nothing.
     */
    if (told->function && told->function == summary->verdict.function &&
        strcmp(told->function->name, "<module>") != 0)
        TEXT_ADD(words.text, " Most unbalanced: %s.", wording_function(told->function, 48).text);
    return words;
}
