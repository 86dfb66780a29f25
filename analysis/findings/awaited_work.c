/* A slow rank that is blocked is not the cause: that is the thread, child or coroutine it waits
 * for. */
#include "analysis/findings/findings.h"

#define EXPLAINING_SHARE 0.55

static double in_other_threads(const struct line_samples *samples, const struct line_sample *sample,
                               const void *context)
{
    const struct interval *when = context;
    return !sample->on_main_thread && line_sample_is_useful(sample) &&
           !user_line_sample_is_idle(samples, sample) && !user_line_imports(sample->site) &&
           sample->last_ns >= when->from_ns && sample->first_ns <= when->to_ns;
}

/* The function whose lines have the most excess together. A thread that only sleeps may be a timer.
 */
struct user_line findings_find_worker(struct user_lines *lines, int64_t rank, int64_t baseline,
                                      struct interval when, double least_s)
{
    enum { LINES_LOOKED_AT = 32 };
    user_line_list list = user_lines_list(lines, rank, baseline, in_other_threads, &when);
    struct user_line best = {0};
    double best_score = 0;
    for (size_t i = 0; i < list.count && i < LINES_LOOKED_AT; i++) {
        double excess_s = 0, asleep_s = 0;
        FOR_EACH (line, list) {
            excess_s += line->function == list.items[i].function ? line->excess_s : 0;
            asleep_s += line->function == list.items[i].function ? line->asleep_s : 0;
        }
        double score = excess_s * (asleep_s > excess_s / 2 ? 0.25 : 1);
        if (excess_s > least_s && score > best_score) {
            best = list.items[i];
            best_score = score;
        }
    }
    free(list.items);
    user_lines_explain(lines, &best);
    return best;
}

static bool is_of_asyncio(const struct function_profile *function)
{
    return python_path_is_stdlib(function->file) &&
           text_starts_with(python_path_module_part(function->file), "asyncio/");
}

/* A suspended coroutine is on no stack. It is known if only one awaits what the event loop
 * provides. */
static const struct function_profile *find_coroutine(const struct line_samples *samples)
{
    static const char *const awaitables[] = {"sleep",     "wait",  "get",        "put",
                                             "acquire",   "read",  "readline",   "readexactly",
                                             "readuntil", "drain", "communicate"};
    const struct function_profile *found = NULL;
    FOR_EACH (node, samples->nodes) {
        const char *dot = strrchr(node->function->name, '.'),
                   *name = dot ? dot + 1 : node->function->name;
        if (node->owner < 0 || node->owner != node->parent || !is_of_asyncio(node->function))
            continue;
        const struct function_profile *caller = samples->nodes.items[node->parent].function;
        for (size_t i = 0; i < COUNT_OF(awaitables); i++) {
            if (strcmp(name, awaitables[i]) != 0)
                continue;
            if (found && found != caller)
                return NULL;
            found = caller;
        }
    }
    return found;
}

static void follow(struct finding *finding, struct user_lines *lines)
{
    finding->blocked_line = finding->cause_line;
    struct user_line worker = findings_find_worker(
        lines, finding->rank, finding->most_waiting,
        (struct interval){finding->blocked_line.first_ns, finding->blocked_line.last_ns},
        EXPLAINING_SHARE * finding->excess_s);
    const struct function_profile *awaited = worker.function;
    if (!awaited && finding->blocked_line.library && is_of_asyncio(finding->blocked_line.library))
        awaited = find_coroutine(user_lines_samples(lines, finding->rank));
    if (!awaited)
        return;
    finding->is_awaited = true;
    finding->function = awaited;
    finding->library = worker.library;
    finding->cause_line = worker.site ? worker : finding->cause_line;
}

/* If the worker is the only thread too many, the core that it takes is part of the same fault. */
static void add_lost_core(struct findings *findings, const struct profile *profile,
                          struct finding *awaited)
{
    for (struct finding *other = findings->list; other < findings->list + findings->count;
         other++) {
        if (other->kind != FINDING_TOO_MANY_THREADS || other->rank != awaited->rank ||
            !machine_fault_has_no_pool(&other->machine) || other->saving_s > awaited->saving_s ||
            !findings_would_show(profile, other->weighed_s))
            continue;
        awaited->machine = other->machine;
        other->weighed_s = 0;
    }
}

bool find_awaited_work(struct findings *findings, const struct evidence *evidence)
{
    for (struct finding *finding = findings->list; finding < findings->list + findings->count;
         finding++) {
        const struct user_line *line = &finding->cause_line;
        if (finding_is_imbalance(finding) && finding->rank >= 0 && line->on_main_thread &&
            findings_would_show(evidence->profile, finding->weighed_s) &&
            line->blocked_s > EXPLAINING_SHARE * line->excess_s)
            follow(finding, evidence->lines);
        if (finding->is_awaited && !line->on_main_thread)
            add_lost_core(findings, evidence->profile, finding);
    }
    return true;
}
