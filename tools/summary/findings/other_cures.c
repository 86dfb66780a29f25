/* This file words the findings about waits that balancing the work would not cure. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_serialised_ranks(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "The ranks take turns");
    if (finding->function && strcmp(finding->function->name, "<module>") != 0)
        TEXT_ADD(text->evidence, " in %s", wording_function(finding->function, 40).text);
    else if (finding->cause_line.site)
        TEXT_ADD(text->evidence, " at %s", wording_place(finding->cause_line.site).text);
    TEXT_ADD(text->evidence, ": each waits in %s until another has done its part.",
             finding_where(finding).text);
    TEXT_SET(text->advice, "Doing those parts at the same time would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_needless_barrier(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence,
             "Ranks waited %s in all, most in %s, though a different one is slow each time and "
             "no message needs the wait.",
             wording_seconds(finding->wait_s).text, finding_where(finding).text);
    TEXT_SET(text->advice,
             "Unless they order access to a file, removing the barriers would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_frequent_collective(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence,
             "Ranks waited %s in all, most in %s, where they meet %s times to share a few numbers, "
             "and a different one is slow each time.",
             wording_seconds(finding->wait_s).text, finding_where(finding).text,
             wording_count(finding->calls.count).text);
    TEXT_SET(text->advice,
             "Unless every step needs the result, calling it rarely would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_idle_master(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence,
             "Rank %" PRId64 " only hands out work, in %s messages, and waits in %s, while the "
             "others are busy.",
             finding->rank, wording_count(finding->master.tasks).text, finding_where(finding).text);
    TEXT_SET(text->advice,
             "The work is shared out already, so ask for more ranks: one more would save about %s.",
             wording_seconds(finding->saving_s).text);
}
