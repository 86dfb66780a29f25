#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_imbalance(struct finding_text *text, const struct finding *finding)
{
    struct words function = finding->function ? wording_function(finding->function, 40)
                                              : (struct words){"its code outside MPI"};
    TEXT_SET(text->evidence, "Rank%s %s waited %s, most in %s, because ",
             strpbrk(finding->waiters, ",-") ? "s" : "", finding->waiters,
             wording_seconds(finding->wait_s).text, finding_where(finding).text);
    if (finding->kind == FINDING_MOVING_IMBALANCE)
        TEXT_ADD(text->evidence, "one rank after another is slow in %s.",
                 finding->function ? function.text : "the code outside MPI");
    else
        TEXT_ADD(text->evidence,
                 finding->kind == FINDING_SERIAL_WORK ? "rank %" PRId64 " alone spent %s in %s."
                                                      : "rank %" PRId64 " spent %s longer in %s.",
                 finding->rank, wording_seconds(finding->excess_s).text, function.text);
    TEXT_SET(text->advice, "%s would save about %s, and removing %s about %s.",
             finding->kind == FINDING_SERIAL_WORK ? "Sharing it out" : "Balancing it",
             wording_seconds(finding->balancing_s).text,
             finding->kind == FINDING_SERIAL_WORK ? "it" : "the excess",
             wording_seconds(finding->saving_s).text);
}

void word_moving_imbalance(struct finding_text *text, const struct finding *finding)
{
    word_imbalance(text, finding);
}

void word_serial_work(struct finding_text *text, const struct finding *finding)
{
    word_imbalance(text, finding);
}
