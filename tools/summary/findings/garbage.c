/* This file words the finding about garbage collection. */
#include "tools/summary/findings/words.h"

void word_garbage_collection(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Garbage collection takes %s a rank",
             wording_seconds(finding->garbage.mean_s).text);
    if (finding->cause_line.site)
        TEXT_ADD(text->evidence, ", set off most at %s",
                 wording_place(finding->cause_line.site).text);
    TEXT_ADD(text->evidence, ".");
    TEXT_SET(text->advice,
             "Keeping fewer objects, collecting less often, or gc.freeze(), would save about %s.",
             wording_seconds(finding->saving_s).text);
}
