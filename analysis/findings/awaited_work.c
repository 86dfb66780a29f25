#include "analysis/findings/awaited_work.h"

#define EXPLAINING_SHARE 0.55

static double in_other_threads(const struct line_samples *samples, const struct line_sample *sample,
                               const void *context)
{
    const struct interval *when = context;
    return !sample->on_main_thread && line_sample_is_useful(sample) &&
           !user_line_sample_is_idle(samples, sample) && !user_line_imports(sample->site) &&
           sample->last_ns >= when->from_ns && sample->first_ns <= when->to_ns;
}

/*
 * Chooses the function whose lines have the most excess together. Sleep counts for less, since a
 * thread that only sleeps may be a timer.
 */
struct user_line awaited_work_find(struct user_lines *lines, int64_t rank, int64_t baseline,
                                   struct interval when, double least_s)
{
    enum { LINES_LOOKED_AT = 32 };
    user_line_list list = user_lines_list(lines, rank, baseline, in_other_threads, &when);
    struct user_line best = {0};
    double best_score = 0;
    for (size_t i = 0; i < list.count && i < LINES_LOOKED_AT; i++) {
        double excess_s = 0;
        double asleep_s = 0;
        FOR_EACH (line, list) {
            if (line->function != list.items[i].function)
                continue;
            excess_s += line->excess_s;
            asleep_s += line->asleep_s;
        }
        double score = excess_s;
        if (asleep_s > excess_s / 2)
            score *= 0.25;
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

/*
 * A suspended coroutine is on no stack. It is known only if no other coroutine awaits what the
 * event loop provides.
 */
static const struct function_profile *find_coroutine(const struct line_samples *samples)
{
    static const char *const awaitables[] = {"sleep",     "wait",  "get",        "put",
                                             "acquire",   "read",  "readline",   "readexactly",
                                             "readuntil", "drain", "communicate"};
    const struct function_profile *found = NULL;
    FOR_EACH (node, samples->nodes) {
        const char *dot = strrchr(node->function->name, '.');
        const char *name = dot ? dot + 1 : node->function->name;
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

void awaited_work_follow(struct excess *excess, const struct evidence *evidence)
{
    const struct user_line blocked = excess->cause_line;
    if (excess->shape == EXCESS_MOVING || !blocked.on_main_thread ||
        !(blocked.blocked_s > EXPLAINING_SHARE * blocked.excess_s) ||
        !excess_matters(excess, evidence))
        return;
    excess->blocked_line = blocked;
    struct user_line worker = awaited_work_find(
        evidence->lines, excess->slow_rank, excess->most_waiting,
        (struct interval){blocked.first_ns, blocked.last_ns}, EXPLAINING_SHARE * excess->excess_s);
    excess->awaited = worker.function;
    if (!excess->awaited && blocked.library && is_of_asyncio(blocked.library))
        excess->awaited = find_coroutine(user_lines_samples(evidence->lines, excess->slow_rank));
    if (!excess->awaited)
        return;
    excess->library = worker.library;
    if (worker.site)
        excess->cause_line = worker;
}
