/* This file words the findings about the way in which messages are sent. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_pickling(struct finding_text *text, const struct finding *finding)
{
    if (finding->pickling.repeated_bytes) {
        TEXT_SET(text->evidence, "Rank %" PRId64 " pickles %s again and again, %s in all, in %s.",
                 finding->rank, wording_bytes((double)finding->pickling.repeated_bytes).text,
                 wording_bytes((double)finding->pickling.bytes).text, finding_where(finding).text);
        TEXT_SET(text->advice,
                 "If that is the same data, sending it once would save about %s. Arrays that "
                 "change are quicker with the uppercase calls.",
                 wording_seconds(finding->saving_s).text);
        return;
    }
    TEXT_SET(text->evidence, "Lowercase calls pickle %s a rank in large messages, most in %s.",
             wording_bytes((double)finding->pickling.bytes).text, finding_where(finding).text);
    TEXT_SET(text->advice, "For arrays, the uppercase calls would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_tiny_messages(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "A rank handles %s messages of at most 256 bytes in %s.",
             wording_count(finding->calls.count).text, finding_where(finding).text);
    TEXT_SET(text->advice, "Fewer and larger ones would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_small_collectives(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence,
             "A rank makes %s collectives of at most 256 bytes, one straight after another, in %s.",
             wording_count(finding->calls.count).text, finding_where(finding).text);
    TEXT_SET(text->advice, "Combining them in an array would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_slow_polling(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Ranks sleep for %s between polls in %s, and notice messages late.",
             wording_seconds(finding->wait_s).text, finding_where(finding).text);
    TEXT_SET(text->advice, "Calling %s instead would save about %s.",
             finding->call && finding->call->kind == FUNCTION_COMM ? "wait" : "Wait",
             wording_seconds(finding->saving_s).text);
}
