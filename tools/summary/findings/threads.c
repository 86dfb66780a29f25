/* This file words the findings about native threads and unused cores. */
#include "tools/summary/findings/words.h"

#include <ctype.h>
#include <inttypes.h>

void word_thread_imbalance(struct finding_text *text, const struct finding *finding)
{
    const struct parallel_line *line = &finding->uneven_threads;
    double mean_s = line->work_s / (double)line->threads;
    TEXT_SET(text->evidence, "The %" PRId64 " threads that %s starts have uneven work",
             line->threads, wording_place(line->site).text);
    if (line->longest_s - mean_s > line->slowest_s - line->longest_s)
        TEXT_ADD(text->evidence, ": from %s to %s", wording_seconds(line->shortest_s).text,
                 wording_seconds(line->longest_s).text);
    else
        TEXT_ADD(text->evidence, ": a different one is last each time");
    TEXT_ADD(text->evidence, " on rank %" PRId64 ", so they idle for %.0f%% of that line.",
             finding->rank, 100 * (1 - mean_s / line->slowest_s));
    TEXT_SET(text->advice,
             "Smaller chunks (schedule(dynamic), or numba's set_parallel_chunksize on TBB), or "
             "interleaving the iterations, would save about %s.%s",
             wording_seconds(finding->saving_s).text,
             finding->cure.kind == CURE_NOT_REPLAYED ? " That is an estimate." : "");
}

/* Names the change that would give the rank the cores that its threads need. */
static struct words word_wider_binding(const struct held_threads_evidence *held)
{
    const struct rank_cores *cores = held->cores;
    struct words words;
    if (cores->first_bound > cores->bound && held->do_queue)
        TEXT_SET(words.text,
                 "dropping the program's own binding (OMP_PROC_BIND, sched_setaffinity)");
    else if (cores->binder == BINDER_MPIRUN)
        TEXT_SET(words.text, "starting with mpirun --bind-to none");
    else if (cores->binder == BINDER_SRUN)
        TEXT_SET(words.text, "starting with srun --cpu-bind=none");
    else if (cores->binder == BINDER_COMMAND)
        TEXT_SET(words.text, "starting without the binding (taskset, numactl)");
    else
        TEXT_SET(words.text, "having the launcher bind each rank to %" PRId64 " cores",
                 held->wanted_threads);
    return words;
}

static void advise(struct finding_text *text, const struct finding *finding, const char *cure)
{
    TEXT_SET(text->advice, "%s would save about %s. That is an estimate.", cure,
             wording_seconds(finding->saving_s).text);
    text->advice[0] = (char)toupper((unsigned char)text->advice[0]);
}

static struct words word_threads(int64_t count)
{
    struct words words;
    TEXT_SET(words.text, "%" PRId64 " thread%s", count, word_plural(count));
    return words;
}

void word_unused_cores(struct finding_text *text, const struct finding *finding)
{
    const struct held_threads_evidence *held = &finding->held_threads;
    const char *setting = thread_setting_name(held->setting);
    struct words cure;
    if (held->by_setting) {
        TEXT_SET(text->evidence, "%s=%" PRId64, setting, held->threads);
        TEXT_SET(cure.text, "Setting %s to %" PRId64, setting, held->wanted_threads);
    } else {
        TEXT_SET(text->evidence, "A limit that the program sets");
        TEXT_SET(cure.text, "Raising it (set_num_threads, threadpool_limits) to %" PRId64,
                 held->wanted_threads);
    }
    TEXT_ADD(text->evidence,
             " holds %s to %s, while the job has %" PRId64 " cores for rank %" PRId64 ".",
             wording_place(finding->cause_line.site).text, word_threads(held->threads).text,
             held->wanted_threads, finding->rank);
    if (held->by_binding)
        TEXT_ADD(cure.text, ", and %s,", word_wider_binding(held).text);
    advise(text, finding, cure.text);
}

void word_narrow_binding(struct finding_text *text, const struct finding *finding)
{
    const struct held_threads_evidence *held = &finding->held_threads;
    TEXT_SET(text->evidence, "Rank %" PRId64 " is bound to %" PRId64 " of %.4g cores, so ",
             finding->rank, held->do_queue ? held->cores->bound : held->cores->first_bound,
             held->cores->reachable);
    if (held->do_queue)
        TEXT_ADD(text->evidence, "its %" PRId64 " workers take turns", held->threads);
    else
        TEXT_ADD(text->evidence, "%s runs on %s", wording_place(finding->cause_line.site).text,
                 word_threads(held->threads).text);
    TEXT_ADD(text->evidence, " while the job leaves other cores idle.");
    advise(text, finding, word_wider_binding(held).text);
}
