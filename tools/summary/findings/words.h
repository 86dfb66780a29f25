/* Puts each kind of finding into words, for the text, the JSON and the report alike. */
#pragma once

#include "tools/summary/summary.h"
#include "tools/wording.h"

#define X(id, name) void word_##name(struct finding_text *text, const struct finding *finding);
FINDING_KINDS(X)
#undef X

/* The call in which the others wait. */
static inline struct words finding_where(const struct finding *finding)
{
    return finding->call ? wording_site(finding->call, finding->wait_line.site ?: finding->line)
                         : (struct words){"MPI calls"};
}
