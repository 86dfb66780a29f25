/*
 * This module puts each kind of finding into words, for the text, the JSON and the report alike.
 * Each kind has a function word_<kind>, which writes the evidence and the advice.
 */
#pragma once

#include "tools/summary/summary.h"
#include "tools/wording.h"

#define X(id, name) void word_##name(struct finding_text *text, const struct finding *finding);
FINDING_KINDS(X)
#undef X

/* Returns the name of a kind, as JSON and the manual have it. */
const char *summary_word_kind(enum finding_kind kind);

/* Returns what the cure that the advice names first would save, or NaN. */
double summary_advised_saving_s(const struct finding *finding);

/* Names the call in which the other ranks wait. */
static inline struct words finding_where(const struct finding *finding)
{
    if (!finding->call)
        return (struct words){"MPI calls"};
    return wording_site(finding->call, finding->wait_line.site ?: finding->line);
}

/* Returns the ending of a noun that follows this count. */
static inline const char *word_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
