#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_slow_imports(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Imports take %s on rank %" PRId64 "%s%s.",
             wording_seconds(finding->saving_s).text, finding->rank,
             finding->function ? ", most of all " : "",
             finding->function
                 ? wording_fit(finding->function->module[0] ? finding->function->module
                                                            : finding->function->file,
                               40)
                       .text
                 : "");
    TEXT_SET(text->advice, "Import less, or keep the environment on the nodes or in a container.");
}
