/* This file words the findings about pools of workers. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

static struct words word_tasks(const struct finding *finding)
{
    struct words words;
    TEXT_SET(words.text, "%s tasks", wording_count(finding->pool.tasks).text);
    if (finding->pool.function)
        TEXT_ADD(words.text, " of %s", wording_fit(finding->pool.function->name, 32).text);
    return words;
}

static void word_idleness(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "The pool's %" PRId64 " workers are idle for %s of their time",
             finding->pool.workers, wording_percent(finding->pool.idle_share).text);
}

static void word_cure(struct finding_text *text, const struct finding *finding, const char *cure)
{
    TEXT_SET(text->advice, "%s would save about %s.", cure,
             wording_seconds(finding->saving_s).text);
}

void word_pool_tail(struct finding_text *text, const struct finding *finding)
{
    word_idleness(text, finding);
    TEXT_ADD(text->evidence, ", while a task of %s finishes. The %s take %s on average.",
             wording_seconds(finding->pool.tail_s).text, word_tasks(finding).text,
             wording_seconds(finding->pool.mean_s).text);
    if (finding->pool.cure == TASKS_LONGEST_FIRST)
        word_cure(text, finding, "Submitting the longest tasks first");
    else
        word_cure(text, finding, "Splitting the long tasks, or smaller chunks,");
}

void word_pool_starved(struct finding_text *text, const struct finding *finding)
{
    word_idleness(text, finding);
    if (finding->pool.cure == TASKS_AT_ONCE) {
        TEXT_ADD(text->evidence, ", because the parent waits for results before it submits more.");
        word_cure(text, finding, "If the tasks are independent, submitting them all first");
    } else if (finding->pool.cure == TASKS_FED_IN_TIME) {
        TEXT_ADD(text->evidence, ", because the tasks of %s reach them too slowly.",
                 wording_place(finding->line).text);
        word_cure(text, finding, "Having each task's arguments ready in time");
    } else {
        TEXT_ADD(text->evidence, ", while the parent works alone between the tasks of %s.",
                 wording_place(finding->line).text);
        word_cure(text, finding, "Moving that work into the tasks");
    }
}

void word_tiny_tasks(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "%s take %s each, and a worker waits %s for each to be handed over.",
             word_tasks(finding).text, wording_seconds(finding->pool.mean_s).text,
             wording_seconds(finding->pool.cost_s).text);
    word_cure(text, finding, "Fewer and larger tasks, as with chunksize or batch_size,");
}

void word_task_data(struct finding_text *text, const struct finding *finding)
{
    const struct pool_evidence *pool = &finding->pool;
    bool is_sent = pool->bytes >= pool->result_bytes;
    double size_bytes = is_sent ? pool->bytes : pool->result_bytes;
    TEXT_SET(text->evidence, "Each of %s %s %s of pickled data, and computes for %s.",
             word_tasks(finding).text, is_sent ? "is sent" : "returns",
             wording_bytes(size_bytes).text, wording_seconds(pool->mean_s).text);
    if (is_sent)
        word_cure(text, finding,
                  "Giving the workers the data once (a global, an initializer or scatter)");
    else
        word_cure(text, finding, "Returning less, or using shared memory,");
}
