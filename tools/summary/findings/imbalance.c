#include "tools/summary/findings/words.h"

#include "common/file.h"

#include <inttypes.h>

/* "step (app.py:3) > h5py make_new_dset" */
static struct words word_cause(const struct finding *finding)
{
    if (!finding->function)
        return (struct words){"the code outside MPI"};
    struct words words = wording_function(finding->function, 40);
    const struct function_profile *line = finding->allocating_line;
    char package[64];
    if (line && line->file[0])
        TEXT_ADD(words.text, ", set off at %s:%" PRId64,
                 wording_fit(path_base(line->file), 20).text, line->line);
    else if (finding->library &&
             own_code_package_of(finding->library->file, package, sizeof package))
        TEXT_ADD(words.text, " > %s %s", wording_fit(package, 16).text,
                 wording_fit(finding->library->name, 28).text);
    return words;
}

static void word_advice(struct finding_text *text, const struct finding *finding)
{
    static const char *const remedies[] = {
        [REMEDY_ALLOCATE_LESS] = "Making fewer objects, or gc.freeze(),",
        [REMEDY_QUICKER_EXIT] = "Leaving less to free or run at exit"};
    bool is_serial = finding->kind == FINDING_SERIAL_WORK;
    if (finding->remedy == REMEDY_BALANCE)
        TEXT_SET(text->advice, "%s would save about %s, and removing %s about %s.",
                 is_serial ? "Sharing it out" : "Balancing it",
                 wording_seconds(finding->balancing_s).text, is_serial ? "it" : "the excess",
                 wording_seconds(finding->saving_s).text);
    else if (finding->remedy == REMEDY_MORE_WORKERS)
        TEXT_SET(text->advice, "If that is the only worker, a second would save about %s.",
                 wording_seconds(finding->balancing_s).text);
    else
        TEXT_SET(text->advice, "%s would save about %s.", remedies[finding->remedy],
                 wording_seconds(finding->saving_s).text);
}

void word_imbalance(struct finding_text *text, const struct finding *finding)
{
    if (finding->waiters[0])
        TEXT_SET(text->evidence, "Rank%s %s", strpbrk(finding->waiters, ",-") ? "s" : "",
                 finding->waiters);
    else
        TEXT_SET(text->evidence, "Ranks");
    TEXT_ADD(text->evidence, " waited %s, most in %s, because ",
             wording_seconds(finding->wait_s).text, finding_where(finding).text);
    if (finding->kind == FINDING_MOVING_IMBALANCE)
        TEXT_ADD(text->evidence, "one rank after another is slow in %s.", word_cause(finding).text);
    else
        TEXT_ADD(text->evidence,
                 finding->kind == FINDING_SERIAL_WORK ? "rank %" PRId64 " alone spent %s in %s."
                                                      : "rank %" PRId64 " spent %s longer in %s.",
                 finding->rank, wording_seconds(finding->excess_s).text, word_cause(finding).text);
    word_advice(text, finding);
}

void word_moving_imbalance(struct finding_text *text, const struct finding *finding)
{
    word_imbalance(text, finding);
}

void word_serial_work(struct finding_text *text, const struct finding *finding)
{
    word_imbalance(text, finding);
}
