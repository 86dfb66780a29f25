#include "analysis/comparison/prediction.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* A line grows clearly if it gains this share of its own time, and this share of the runtime. */
#define CLEAR_GROWTH 0.1
#define NOTABLE_GROWTH 0.02
/* Computing that grows at least as this power of the ranks is work that is done for each rank. */
#define PROPORTIONAL_POWER 0.75
/* A law stays possible if it misses the measurements by at most this share more than the best. */
#define LAW_TOLERANCE 0.03
/*
 * A width's runtime is uncertain by the first share after one run, and by at least the second after
 * several.
 */
#define SINGLE_RUN_NOISE 0.05
#define LEAST_NOISE 0.01

/* The limit of efficiency is looked for up to this many times the widest run. */
enum { SEARCH_FACTOR = 64 };

/* A term is a + b f(N), where f is one of these. */
enum law { LAW_INVERSE, LAW_LOGARITHM, LAW_LINEAR, LAW_COUNT };

struct term {
    double *times_s; /* by step */
    enum law law;
    bool is_possible[LAW_COUNT];
};

struct model {
    const struct scaling *scaling;
    ARRAY(struct term) terms; /* the rest of each class, and then the lines that grow */
};

/* A law is drawn through two steps, which are its anchors. */
struct anchors {
    size_t narrow;
    size_t wide;
};

static double law_at(enum law law, int64_t ranks)
{
    if (law == LAW_INVERSE)
        return 1 / (double)ranks;
    if (law == LAW_LOGARITHM)
        return log((double)ranks);
    return (double)ranks;
}

/*
 * Returns the wide anchor's weight in the value on `ranks`. The two anchors' weights add up to 1.
 */
static double wide_weight(const struct scaling *scaling, struct anchors anchors, enum law law,
                          int64_t ranks)
{
    double narrow = law_at(law, scaling->steps.items[anchors.narrow].ranks);
    double wide = law_at(law, scaling->steps.items[anchors.wide].ranks);
    return (law_at(law, ranks) - narrow) / (wide - narrow);
}

/* Beyond the widest run, anchors that lie close together would magnify their noise. */
static struct anchors choose_anchors(const struct scaling *scaling, int64_t ranks)
{
    const struct scaling_step *steps = scaling->steps.items;
    size_t wide = 1;
    while (wide + 1 < scaling->steps.count && steps[wide].ranks < ranks)
        wide++;
    size_t narrow = wide - 1;
    while (ranks > steps[wide].ranks && narrow > 0 && 2 * steps[narrow].ranks > steps[wide].ranks)
        narrow--;
    return (struct anchors){.narrow = narrow, .wide = wide};
}

/* A gain beyond perfect scaling, as from caches, is not expected to go on. */
static double least_time_s(const struct scaling *scaling, struct anchors anchors, double wide_s,
                           int64_t ranks)
{
    int64_t widest = scaling->steps.items[anchors.wide].ranks;
    if (ranks > widest)
        return wide_s * (double)widest / (double)ranks;
    return 0;
}

static double term_time_s(const struct scaling *scaling, const struct term *term,
                          struct anchors anchors, enum law law, int64_t ranks)
{
    double narrow_s = term->times_s[anchors.narrow];
    double wide_s = term->times_s[anchors.wide];
    return fmax(narrow_s + (wide_s - narrow_s) * wide_weight(scaling, anchors, law, ranks),
                least_time_s(scaling, anchors, wide_s, ranks));
}

/* Returns how far the law through the first and the last step is from the steps between them. */
static double law_misfit_s(const struct scaling *scaling, const struct term *term, enum law law)
{
    struct anchors ends = {.narrow = 0, .wide = scaling->steps.count - 1};
    double misfit_s = 0;
    for (size_t step = 1; step < ends.wide; step++) {
        double expected_s = term_time_s(scaling, term, ends, law, scaling->steps.items[step].ranks);
        misfit_s = fmax(misfit_s, fabs(expected_s - term->times_s[step]));
    }
    return misfit_s;
}

/* The term gets the usual law, unless the measurements rule that law out. */
static void choose_law(const struct scaling *scaling, struct term *term, enum law usual)
{
    size_t last = scaling->steps.count - 1;
    struct anchors widest = choose_anchors(scaling, INT64_MAX);
    if (term->times_s[last] <= term->times_s[widest.narrow]) {
        term->law = LAW_INVERSE;
        term->is_possible[LAW_INVERSE] = true;
        return;
    }
    double misfits_s[LAW_COUNT];
    enum law best = usual;
    for (enum law law = 0; law < LAW_COUNT; law++)
        misfits_s[law] = law_misfit_s(scaling, term, law);
    for (enum law law = 0; law < LAW_COUNT; law++)
        if (misfits_s[law] < misfits_s[best])
            best = law;
    for (enum law law = 0; law < LAW_COUNT; law++)
        term->is_possible[law] =
            misfits_s[law] <= misfits_s[best] + LAW_TOLERANCE * term->times_s[last];
    term->law = term->is_possible[usual] ? usual : best;
}

static bool add_term(struct model *model)
{
    double *times_s = calloc(model->scaling->steps.count, sizeof *times_s);
    if (times_s && ARRAY_PUSH(model->terms, (struct term){.times_s = times_s}))
        return true;
    free(times_s);
    return false;
}

static bool grows_clearly(const struct scaling *scaling, size_t cell)
{
    struct anchors widest = choose_anchors(scaling, INT64_MAX);
    const struct scaling_step *narrow = &scaling->steps.items[widest.narrow];
    const struct scaling_step *wide = &scaling->steps.items[widest.wide];
    double growth_s = wide->cells_s[cell] - narrow->cells_s[cell];
    return growth_s > CLEAR_GROWTH * narrow->cells_s[cell] &&
           growth_s > NOTABLE_GROWTH * wide->figures[FIGURE_RUNTIME];
}

/*
 * Collectives usually take log N steps. Other time that grows slower than the ranks is usually
 * noise, or ranks that get in each other's way, and is expected to level off.
 */
static enum law usual_law(const struct scaling *scaling, const struct term *term, int cost_class)
{
    if (cost_class == CLASS_COMMUNICATION)
        return LAW_LOGARITHM;
    struct anchors widest = choose_anchors(scaling, INT64_MAX);
    const struct scaling_step *narrow = &scaling->steps.items[widest.narrow];
    const struct scaling_step *wide = &scaling->steps.items[widest.wide];
    double narrow_s = term->times_s[widest.narrow];
    double wide_s = term->times_s[widest.wide];
    double widening = (double)wide->ranks / (double)narrow->ranks;
    bool is_proportional = wide_s >= narrow_s * pow(widening, PROPORTIONAL_POWER) &&
                           wide_s - narrow_s > NOTABLE_GROWTH * wide->figures[FIGURE_RUNTIME];
    if (is_proportional && cost_class != COST_OTHER)
        return LAW_LINEAR;
    return LAW_INVERSE;
}

static bool model_fit(struct model *model, size_t lines)
{
    const struct scaling *scaling = model->scaling;
    for (int cost_class = 0; cost_class < COST_CLASSES; cost_class++)
        if (!add_term(model))
            return false;
    for (int cost_class = 0; cost_class < COST_CLASSES; cost_class++) {
        for (size_t line = 0; line < lines; line++) {
            size_t cell = runs_cell_of(line, cost_class);
            bool stands_alone = cost_class != COST_OTHER && grows_clearly(scaling, cell);
            if (stands_alone && !add_term(model))
                return false;
            struct term *term =
                &model->terms.items[stands_alone ? model->terms.count - 1 : (size_t)cost_class];
            for (size_t step = 0; step < scaling->steps.count; step++)
                term->times_s[step] += scaling->steps.items[step].cells_s[cell];
            if (stands_alone)
                choose_law(scaling, term, usual_law(scaling, term, cost_class));
        }
        struct term *rest = &model->terms.items[cost_class];
        choose_law(scaling, rest, usual_law(scaling, rest, cost_class));
    }
    return true;
}

static double model_runtime_s(const struct model *model, int64_t ranks)
{
    struct anchors anchors = choose_anchors(model->scaling, ranks);
    double runtime_s = 0;
    FOR_EACH (term, model->terms)
        runtime_s += term_time_s(model->scaling, term, anchors, term->law, ranks);
    return runtime_s;
}

static double model_efficiency(const struct model *model, int64_t ranks)
{
    const struct scaling *scaling = model->scaling;
    return scaling->steps.items[0].figures[FIGURE_RUNTIME] * scaling_ideal_share(scaling, ranks) /
           model_runtime_s(model, ranks);
}

static double step_noise(const struct scaling_step *step)
{
    if (step->runs < 2)
        return SINGLE_RUN_NOISE;
    return fmax(step->runtime_range_s / 2 / step->figures[FIGURE_RUNTIME], LEAST_NOISE);
}

/* The range holds every possible law, and the noise of the two anchors as the laws magnify it. */
static void find_range(struct prediction *prediction, const struct model *model)
{
    const struct scaling *scaling = model->scaling;
    int64_t ranks = prediction->ranks;
    struct anchors anchors = choose_anchors(scaling, ranks);
    double from_narrow_s = 0;
    double from_wide_s = 0;
    FOR_EACH (term, model->terms) {
        double low_s = INFINITY;
        double high_s = 0;
        for (enum law law = 0; law < LAW_COUNT; law++) {
            if (!term->is_possible[law])
                continue;
            low_s = fmin(low_s, term_time_s(scaling, term, anchors, law, ranks));
            high_s = fmax(high_s, term_time_s(scaling, term, anchors, law, ranks));
        }
        prediction->low_s += low_s;
        prediction->high_s += high_s;
        double weight = wide_weight(scaling, anchors, term->law, ranks);
        from_narrow_s += (1 - weight) * term->times_s[anchors.narrow];
        from_wide_s += weight * term->times_s[anchors.wide];
    }
    const struct scaling_step *narrow = &scaling->steps.items[anchors.narrow];
    const struct scaling_step *wide = &scaling->steps.items[anchors.wide];
    double noise_s = hypot(from_narrow_s * step_noise(narrow), from_wide_s * step_noise(wide));
    double quickest_s = wide->figures[FIGURE_RUNTIME] * fmax(1 - step_noise(wide), 0);
    prediction->low_s =
        fmax(prediction->low_s - noise_s, least_time_s(scaling, anchors, quickest_s, ranks));
    prediction->high_s += noise_s;
}

/* Steps of a hundredth are finer than the estimate is, and exact up to 200 ranks. */
static int64_t find_efficient_ranks(const struct model *model, int64_t searched_ranks)
{
    int64_t ranks = model->scaling->steps.items[0].ranks;
    while (ranks < searched_ranks) {
        int64_t next = ranks + MIN(MAX(ranks / 100, 1), searched_ranks - ranks);
        if (model_efficiency(model, next) < PREDICTION_EFFICIENCY)
            return ranks;
        ranks = next;
    }
    return TRACE_UNKNOWN;
}

static bool can_predict(const struct scaling *scaling, int64_t ranks, struct failure *failure)
{
    if (ranks < scaling->steps.items[0].ranks)
        return failure_set(failure, "cannot predict fewer ranks than the narrowest run's %" PRId64,
                           scaling->steps.items[0].ranks);
    FOR_EACH (step, scaling->steps)
        if (!(step->figures[FIGURE_RUNTIME] > 0))
            return failure_set(
                failure, "cannot predict: the runs with a width of %" PRId64 " have no runtime",
                step->ranks);
    return true;
}

bool prediction_make(struct prediction *prediction, const struct scaling *scaling,
                     const struct runs *runs, int64_t ranks, struct failure *failure)
{
    if (!can_predict(scaling, ranks, failure))
        return false;
    struct model model = {.scaling = scaling};
    bool well = model_fit(&model, runs->lines.count);
    if (well) {
        int64_t widest = scaling->steps.items[scaling->steps.count - 1].ranks;
        int64_t searched_ranks = MAX(ranks, SEARCH_FACTOR * widest);
        *prediction =
            (struct prediction){.ranks = ranks,
                                .runtime_s = model_runtime_s(&model, ranks),
                                .efficiency = model_efficiency(&model, ranks),
                                .efficient_ranks = find_efficient_ranks(&model, searched_ranks),
                                .searched_ranks = searched_ranks};
        find_range(prediction, &model);
    }
    FOR_EACH (term, model.terms)
        free(term->times_s);
    free(model.terms.items);
    return well || failure_set(failure, "not enough memory");
}
