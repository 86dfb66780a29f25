/* This file words the findings about memory. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>
#include <math.h>

static struct words place_of(const struct memory_row *row)
{
    if (row->site && row->site->file[0])
        return wording_place(row->site);
    if (row->function)
        return wording_function(row->function, 40);
    return (struct words){"native code"};
}

static struct words held_by(const struct memory_evidence *fault, const struct memory_row *row)
{
    return wording_memory(memory_sums_held(fault->use, &row->most));
}

void word_out_of_memory(struct finding_text *text, const struct finding *finding)
{
    const struct memory_evidence *fault = &finding->memory;
    TEXT_SET(text->evidence,
             "The job was %skilled for want of memory: rank %" PRId64
             " had reached %s, under a limit of %s for its node.",
             fault->is_certain ? "" : "probably ", finding->rank,
             wording_memory(rank_peak_bytes(fault->use->largest)).text,
             wording_memory(fault->use->limit_bytes).text);
    for (size_t i = 0; i < COUNT_OF(fault->lines) && fault->lines[i]; i++)
        TEXT_ADD(text->evidence, "%s %s (~%s)", i ? "," : " Most was held by",
                 place_of(fault->lines[i]).text, held_by(fault, fault->lines[i]).text);
    if (fault->lines[0])
        TEXT_ADD(text->evidence, ".");
    TEXT_SET(text->advice, "Keep less there, or ask for more memory.");
}

void word_memory_growth(struct finding_text *text, const struct finding *finding)
{
    const struct memory_evidence *fault = &finding->memory;
    TEXT_SET(text->evidence, "Memory grows %s on rank %" PRId64 ": %s keeps ~%s, or %s/s.",
             fault->has_rounds ? "with every round" : "steadily", finding->rank,
             place_of(fault->lines[0]).text, held_by(fault, fault->lines[0]).text,
             wording_memory((int64_t)fmin(fault->bytes_per_s, 1e18)).text);
    if (!isnan(fault->until_limit_s))
        TEXT_ADD(text->evidence,
                 " At that rate the node's limit of %s is reached in about %s more.",
                 wording_memory(fault->use->limit_bytes).text,
                 wording_seconds(fault->until_limit_s).text);
    TEXT_SET(text->advice, "Let go of %s, or write it out.",
             fault->has_rounds ? "each round's data" : "what is no longer needed");
}

void word_memory_imbalance(struct finding_text *text, const struct finding *finding)
{
    const struct memory_evidence *fault = &finding->memory;
    TEXT_SET(text->evidence, "Rank %" PRId64 " peaks at %s of memory, where the others need %s.",
             finding->rank, wording_memory(rank_peak_bytes(fault->use->largest)).text,
             wording_memory(fault->use->median_bytes).text);
    if (fault->lines[0])
        TEXT_ADD(text->evidence, " ~%s of it is held by %s.", held_by(fault, fault->lines[0]).text,
                 place_of(fault->lines[0]).text);
    TEXT_SET(text->advice, "Sharing that data out would let a larger problem fit.");
}
