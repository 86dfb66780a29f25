#include "analysis/ledger/time_uses.h"

#include "analysis/ledger/ledger.h"

/* A function counts as working unless another use has this share of its samples. */
#define MAIN_SHARE 0.75

struct sampled_uses {
    double main_s[USE_COUNT];
    double elsewhere_s[USE_COUNT];
};

const char *time_use_name(enum time_use use)
{
    static const char *const names[USE_COUNT] = {
        [USE_WORKING] = "working", [USE_WAITING] = "waiting", [USE_IDLE] = "idle",
        [USE_FILES] = "files",     [USE_GPU] = "gpu",         [USE_SPARE] = "spare",
    };
    return names[use];
}

enum time_use time_use_of_class(enum ledger_class time_class)
{
    switch (time_class) {
    case LEDGER_COMMUNICATION:
    case LEDGER_GIL:
    case LEDGER_BLOCKED:
        return USE_WAITING;
    case LEDGER_ASLEEP:
        return USE_IDLE;
    case LEDGER_IO:
        return USE_FILES;
    case LEDGER_DEVICE_WAIT:
        return USE_GPU;
    case LEDGER_IDLE:
        return USE_SPARE;
    default:
        return USE_WORKING;
    }
}

static void add_samples(struct sampled_uses *sums, const struct line_samples *samples)
{
    FOR_EACH (sample, samples->list) {
        if (sample->node < 0 || !line_sample_is_useful(sample))
            continue;
        struct sampled_uses *sum = &sums[samples->nodes.items[sample->node].function->id];
        double *times_s = sample->on_main_thread ? sum->main_s : sum->elsewhere_s;
        times_s[time_use_of_class(ledger_class_of_sample(samples, sample))] += sample->time_s;
    }
}

static enum time_use main_use(const double times_s[USE_COUNT], enum time_use if_unsampled)
{
    double all_s = 0;
    for (enum time_use use = 0; use < USE_COUNT; use++)
        all_s += times_s[use];
    for (enum time_use use = 0; use < USE_COUNT; use++)
        if (times_s[use] > MAIN_SHARE * all_s)
            return use;
    return all_s > 0 ? USE_WORKING : if_unsampled;
}

static struct function_uses uses_of(const struct function_profile *function,
                                    const struct sampled_uses *sum)
{
    enum time_use of_call = time_use_of_class(ledger_class_of_call(function));
    if (function->traits & TRAIT_ON_DEVICE)
        of_call = USE_GPU;
    if (of_call != USE_WORKING)
        return (struct function_uses){.on_main_thread = of_call, .elsewhere = of_call};
    enum time_use elsewhere = main_use(sum->elsewhere_s, main_use(sum->main_s, USE_WORKING));
    return (struct function_uses){.on_main_thread = main_use(sum->main_s, elsewhere),
                                  .elsewhere = elsewhere};
}

struct function_uses *time_uses_of_functions(struct user_lines *lines)
{
    const struct profile *profile = lines->profile;
    size_t count = profile->function_rows.count;
    struct function_uses *uses = calloc(count + 1, sizeof *uses);
    struct sampled_uses *sums = calloc(count + 1, sizeof *sums);
    rank_sample ranks = {0};
    if (uses && sums && profile_choose_ranks(&ranks, profile, LEDGER_FEW_RANKS, NULL)) {
        FOR_EACH (chosen, ranks)
            add_samples(sums, user_lines_samples(lines, chosen->rank->rank));
        for (size_t id = 0; id < count; id++)
            uses[id] = uses_of(&profile->functions[id], &sums[id]);
    } else {
        trace_out_of_memory(profile->trace);
        free(uses);
        uses = NULL;
    }
    free(ranks.items);
    free(sums);
    return uses;
}
