/* This file words the finding about slow imports. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_slow_imports(struct finding_text *text, const struct finding *finding)
{
    const struct function_profile *function = finding->function;
    TEXT_SET(text->evidence, "Imports take %s on rank %" PRId64,
             wording_seconds(finding->imports.all_s).text, finding->rank);
    if (finding->imports.is_own_work)
        TEXT_ADD(text->evidence, ", of which %s is work in %s",
                 wording_seconds(finding->saving_s).text, wording_function(function, 48).text);
    else if (function)
        TEXT_ADD(text->evidence, ", most of all %s",
                 wording_fit(function->module[0] ? function->module : function->file, 40).text);
    TEXT_ADD(text->evidence, "; finding and loading files takes %s.",
             wording_seconds(finding->imports.loading_s).text);
    if (finding->imports.is_own_work)
        TEXT_SET(text->advice, "Store its result, or do that work only when it is needed.");
    else if (finding->imports.loading_s >= finding->imports.all_s / 2)
        TEXT_SET(text->advice,
                 "Import less, or keep the environment on the nodes or in a container.");
    else
        TEXT_SET(text->advice, "The rest is the modules' own code, so import less.");
}
