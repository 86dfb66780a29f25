/* This file words the finding about the GIL. */
#include "analysis/workers/gil_losses.h"
#include "tools/summary/findings/words.h"

#include <inttypes.h>
#include <math.h>

static struct words word_process(const struct finding *finding)
{
    struct words words = {""};
    if (finding->gil.is_in_child)
        TEXT_ADD(words.text, " of a child process");
    if (finding->gil.has_other_ranks)
        TEXT_ADD(words.text, " of rank %" PRId64, finding->rank);
    return words;
}

static void add_holder(struct finding_text *text, const struct finding *finding)
{
    const char *thread = finding->gil.loss->delays_main ? "another thread" : "one of them";
    if (finding->cause_line.site && !finding->gil.is_in_library)
        TEXT_ADD(text->evidence, ", while %s held it, most at %s", thread,
                 wording_place(finding->cause_line.site).text);
    else if (finding->function)
        TEXT_ADD(text->evidence, ", while %s held it, most in %s", thread,
                 wording_function(finding->function, 46).text);
    TEXT_ADD(text->evidence, ".");
}

void word_gil(struct finding_text *text, const struct finding *finding)
{
    const struct gil_loss *loss = finding->gil.loss;
    struct words waiting = wording_seconds(loss->waiting_s);
    struct words saving = wording_seconds(finding->saving_s);
    if (loss->delays_main)
        TEXT_SET(text->evidence, "The main thread%s waited %s for the GIL",
                 word_process(finding).text, waiting.text);
    else
        TEXT_SET(text->evidence, "%" PRId64 " threads%s each waited %s for the GIL", loss->threads,
                 word_process(finding).text, waiting.text);
    add_holder(text, finding);
    if (loss->lacks_core)
        TEXT_SET(text->advice,
                 "The rank has no spare core. Removing that work, or giving it a process and a "
                 "core of its own, would save about %s.",
                 saving.text);
    else if (loss->delays_main)
        TEXT_SET(text->advice, "Moving that work to another process would save about %s.",
                 saving.text);
    else if (loss->cores < (double)loss->threads)
        TEXT_SET(text->advice, "Processes in place of threads would save about %s on %.3g core%s.",
                 saving.text, round(10 * loss->cores) / 10, loss->cores < 1.05 ? "" : "s");
    else
        TEXT_SET(text->advice, "Processes in place of threads would save about %s.", saving.text);
}
