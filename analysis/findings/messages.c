/* Messages that cost more than they need to. */
#include "analysis/findings/findings.h"

enum { MANY_MESSAGES = 10000 };

bool find_costly_messages(struct findings *findings, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    struct finding pickling = {FINDING_PICKLING, .rank = TRACE_UNKNOWN},
                   tiny = {FINDING_TINY_MESSAGES, .rank = TRACE_UNKNOWN};
    FOR_EACH (site, evidence->waits->sites) {
        pickling.saving_s += site->pickling_s;
        pickling.count += site->pickled_bytes;
        pickling.site = site->pickled_bytes > (pickling.site ? pickling.site->pickled_bytes : 0)
                            ? site
                            : pickling.site;
        if (site->tiny_messages >= MANY_MESSAGES && site->tiny_s > tiny.saving_s)
            tiny = (struct finding){tiny.kind, site->tiny_s,  NULL,
                                    site,      TRACE_UNKNOWN, .count = site->tiny_messages};
    }
    if (profile->facts.python[0])
        findings_propose(findings, pickling, pickling.saving_s);
    findings_propose(findings, tiny, tiny.saving_s);
    return true;
}
