#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_tiny_io(struct finding_text *text, const struct finding *finding)
{
    bool reads = strstr(finding->call->name, "read");
    TEXT_SET(text->evidence, "Rank %" PRId64 " makes %s tiny %s, of %s on average, in %s.",
             finding->rank, wording_count(finding->count).text, reads ? "reads" : "writes",
             wording_bytes((double)finding->bytes_each).text, finding_where(finding).text);
    TEXT_SET(text->advice, "%s more at once%s would save about %s.", reads ? "Reading" : "Writing",
             finding_call_is_collective(finding->call) ? "" : ", or collectively,",
             wording_seconds(finding->saving_s).text);
}
