/* This file words the findings about ranks that wait for a core. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>
#include <math.h>

static void begin_evidence(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Rank %" PRId64 " had no core for %s of its time, because ",
             finding->rank, wording_percent(finding->machine.descheduled_share).text);
}

static void add_place(struct finding_text *text, const struct machine_evidence *fault)
{
    TEXT_ADD(text->evidence, " (%s: CPU%s %s).", wording_fit(fault->host, 24).text,
             word_plural(fault->cores), wording_fit(fault->cpus, 24).text);
}

static void advise(struct finding_text *text, const struct finding *finding, const char *cure)
{
    if (isnan(finding->saving_s))
        TEXT_SET(text->advice, "%s may help, by how much is not known.", cure);
    else
        TEXT_SET(text->advice, "%s would save about %s.", cure,
                 wording_seconds(finding->saving_s).text);
}

/*
 * If a BLAS ignores its variable, the program loaded it before setting the variable, or overrode
 * the variable. The advice is then to limit the BLAS from within the program.
 */
static struct words word_fewer_blas_threads(const int64_t *settings, int64_t each)
{
    struct words names = {""};
    for (enum thread_setting setting = SETTING_OMP; setting <= SETTING_BLIS; setting++) {
        bool is_usual = setting == SETTING_OMP || setting == SETTING_OPENBLAS;
        if (settings[setting] != each && (is_usual || settings[setting]))
            TEXT_ADD(names.text, "%s%s", names.text[0] ? " and " : "",
                     thread_setting_name(setting));
    }
    struct words words;
    bool is_ignored = settings[SETTING_OPENBLAS] == each && settings[SETTING_MKL] <= each;
    if (names.text[0] && !is_ignored)
        TEXT_SET(words.text, "Setting %s to %" PRId64, names.text, each);
    else
        TEXT_SET(words.text, "Limiting the BLAS with threadpoolctl.threadpool_limits(%" PRId64 ")",
                 each);
    return words;
}

static struct words word_fewer_workers(const int64_t *settings, int64_t each)
{
    struct words names = {""};
    if (settings[SETTING_OMP] != each)
        TEXT_SET(names.text, "%s", thread_setting_name(SETTING_OMP));
    if (settings[SETTING_NUMBA] != each)
        TEXT_ADD(names.text, "%s%s", names.text[0] ? ", " : "", thread_setting_name(SETTING_NUMBA));
    struct words words;
    TEXT_SET(words.text, "Setting %s%sthe pool's size to %" PRId64, names.text,
             names.text[0] ? " or " : "", each);
    return words;
}

void word_too_many_threads(struct finding_text *text, const struct finding *finding)
{
    const struct machine_evidence *fault = &finding->machine;
    begin_evidence(text, finding);
    TEXT_ADD(text->evidence, "the job runs %" PRId64 " %s on %" PRId64 " core%s", fault->threads,
             fault->threads_are_blas ? "BLAS threads" : "threads or processes", fault->cores,
             word_plural(fault->cores));
    add_place(text, fault);
    int64_t each = 1;
    if (fault->ranks && fault->cores > fault->ranks)
        each = fault->cores / fault->ranks;
    struct words cure;
    if (fault->threads_are_blas)
        cure = word_fewer_blas_threads(fault->place->settings, each);
    else
        cure = word_fewer_workers(fault->place->settings, each);
    const struct user_line *line = &finding->cause_line;
    if (line->site && !line->on_main_thread && machine_has_no_pool(fault))
        TEXT_SET(cure.text, "The line below runs in a %s. Removing its work",
                 line->in_child ? "child process" : "thread of its own");
    advise(text, finding, cure.text);
}

/* Ranks that are bound already need another binding, or else there have to be fewer of them. */
static struct words word_core_for_each(const struct rank_cores *place)
{
    struct words words;
    if ((double)place->ranks > place->given)
        TEXT_SET(words.text, "A core for each rank (the job has %.4g for %" PRId64 " on that node)",
                 place->given, place->ranks);
    else if ((double)place->bound < place->given)
        TEXT_SET(words.text, "Binding each rank to a different core, of the job's %.4g there,",
                 place->given);
    else
        TEXT_SET(words.text, "A core for each rank (%s)",
                 place->binder == BINDER_SRUN ? "srun --cpu-bind=cores" : "mpirun --bind-to core");
    return words;
}

void word_shared_cores(struct finding_text *text, const struct finding *finding)
{
    const struct machine_evidence *fault = &finding->machine;
    begin_evidence(text, finding);
    if (fault->ranks > fault->cores)
        TEXT_ADD(text->evidence, "%" PRId64 " ranks share %" PRId64 " core%s", fault->ranks,
                 fault->cores, word_plural(fault->cores));
    else
        TEXT_ADD(text->evidence, "the kernel left ranks together on one core");
    add_place(text, fault);
    advise(text, finding, word_core_for_each(fault->place).text);
}

void word_busy_node(struct finding_text *text, const struct finding *finding)
{
    const struct machine_evidence *fault = &finding->machine;
    begin_evidence(text, finding);
    TEXT_ADD(text->evidence, "%s took %.1f of %" PRId64 " core%s",
             fault->is_stolen ? "other virtual machines" : "work outside the job",
             fault->foreign_cores, fault->cores, word_plural(fault->cores));
    add_place(text, fault);
    advise(text, finding,
           fault->is_stolen ? "A machine with dedicated cores"
                            : "Stopping that work (see top), or a node of the job's own,");
}

void word_cpu_quota(struct finding_text *text, const struct finding *finding)
{
    const struct machine_evidence *fault = &finding->machine;
    begin_evidence(text, finding);
    TEXT_ADD(text->evidence,
             "its cgroup on %s has a CPU quota of %.3g core%s for %" PRId64 " busy thread%s.",
             wording_fit(fault->host, 24).text, fault->quota_cores,
             fault->quota_cores == 1 ? "" : "s", fault->threads, word_plural(fault->threads));
    advise(text, finding, "Raising the quota (docker --cpus, a pod's CPU limit, cpu.max)");
}
