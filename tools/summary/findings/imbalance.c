/* This file words the findings about ranks that wait for a slower rank. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

/*
 * Returns a phrase such as "in step (app.py:3) > h5py make_new_dset". The body of a module is named
 * by its line, which says more than <module> does.
 */
static struct words word_cause(const struct finding *finding)
{
    const struct function_profile *function = finding->function;
    const struct function_profile *line = finding->allocating_line;
    struct words words = {"in the code outside MPI"};
    if (function && finding->cause_line.site && strcmp(function->name, "<module>") == 0)
        TEXT_SET(words.text, "at %s", wording_place(finding->cause_line.site).text);
    else if (function)
        TEXT_SET(words.text, "in %s", wording_function(function, 40).text);
    if (line && finding->cause_line.site)
        line = finding->cause_line.site;
    if (line && line->file[0])
        TEXT_ADD(words.text, ", set off at %s", wording_place(line).text);
    else if (finding->library)
        TEXT_ADD(words.text, " > %s", wording_package_function(finding->library).text);
    return words;
}

static const char *where_it_runs(const struct user_line *worker)
{
    if (worker->in_child)
        return "a child process";
    if (worker->on_main_thread)
        return "its event loop";
    return "another thread";
}

static void word_blocked(struct finding_text *text, const struct finding *finding)
{
    TEXT_ADD(text->evidence, "rank %" PRId64 " was blocked %s longer at %s", finding->rank,
             wording_seconds(finding->imbalance.excess_s).text,
             wording_place(finding->blocked_line.site).text);
    if (finding->is_awaited)
        TEXT_ADD(text->evidence, ", waiting for %s in %s",
                 wording_function(finding->function, 40).text, where_it_runs(&finding->cause_line));
    TEXT_ADD(text->evidence, ".");
}

static void word_advice(struct finding_text *text, const struct finding *finding)
{
    static const char *const remedies[] = {
        [REMEDY_BALANCE] = "Balancing it",
        [REMEDY_ALLOCATE_LESS] = "Making fewer objects, or gc.freeze(),",
        [REMEDY_QUICKER_EXIT] = "Leaving less to free or run at exit",
    };
    const char *remedy = remedies[finding->imbalance.remedy];
    if (finding->kind == FINDING_SERIAL_WORK && finding->imbalance.remedy == REMEDY_BALANCE)
        remedy = "Sharing it out";
    TEXT_SET(text->advice, "%s would save about %s.", remedy,
             wording_seconds(summary_advised_saving_s(finding)).text);
    if (finding->is_held_back)
        TEXT_ADD(text->advice, " Another rank is nearly as slow elsewhere; see --waits.");
    if (finding->imbalance.lost_core_share > 0)
        TEXT_ADD(text->advice, " It also takes the rank's core for %s of the time.",
                 wording_percent(finding->imbalance.lost_core_share).text);
}

void word_imbalance(struct finding_text *text, const struct finding *finding)
{
    bool is_sum = !finding->waiters[0] || strpbrk(finding->waiters, ",-");
    if (finding->waiters[0])
        TEXT_SET(text->evidence, "Rank%s %s", is_sum ? "s" : "", finding->waiters);
    else
        TEXT_SET(text->evidence, "Ranks");
    TEXT_ADD(text->evidence, " waited %s%s, most in %s, because ",
             wording_seconds(finding->wait_s).text, is_sum ? " in all" : "",
             finding_where(finding).text);
    if (finding->kind == FINDING_MOVING_IMBALANCE)
        TEXT_ADD(text->evidence, "one rank after another is slow %s.", word_cause(finding).text);
    else if (finding->blocked_line.site)
        word_blocked(text, finding);
    else if (finding->kind == FINDING_SERIAL_WORK)
        TEXT_ADD(text->evidence, "rank %" PRId64 " alone spent %s %s.", finding->rank,
                 wording_seconds(finding->imbalance.excess_s).text, word_cause(finding).text);
    else
        TEXT_ADD(text->evidence, "rank %" PRId64 " spent %s longer %s.", finding->rank,
                 wording_seconds(finding->imbalance.excess_s).text, word_cause(finding).text);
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
