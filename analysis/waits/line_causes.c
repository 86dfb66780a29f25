#include "analysis/waits/line_causes.h"

#include <math.h>

/*
 * Only so many causes are read, of one function and of all. They stand for their function's other
 * causes.
 */
enum { MOST_OF_FUNCTION = GRID_MOST_RANKS, MOST_CAUSES = 512 };
/* The totals explain one rank's waiting if they account for this share of it. */
#define EXPLAINING_SHARE 0.5

struct function_sums {
    double wait_s;
    double critical_s;
    double read_wait_s;     /* of the causes that are read */
    double read_critical_s; /* of the same causes */
    int read;
};

/* This says how much longer a line takes on one rank than on the others. */
struct line_excess {
    double in_total_s;
    double by_cell_s; /* the sum of `cells_s` */
    double cells_s[GRID_CELLS];
};

struct charging {
    struct line_causes *causes;
    const struct line_grid *grid;
    struct user_lines *lines;
};

static double own_time_s(const struct grid_line *line, size_t position, int cell)
{
    double time_s = 0;
    for (enum time_use use = 0; use < USE_SPARE; use++)
        if (line->cells_s[position][use])
            time_s += line->cells_s[position][use][cell];
    return time_s;
}

/* A rank that the grid lacks is taken to be like the one on which the line takes longest. */
static size_t position_of(const struct line_grid *grid, const struct grid_line *line, int64_t rank)
{
    size_t longest = 0;
    for (size_t position = 0; position < grid->rank_count; position++) {
        if (grid->ranks[position].rank == rank)
            return position;
        if (grid->ranks[position].rank == line->line.rank)
            longest = position;
    }
    return longest;
}

/* The excess is scaled to the part of the line's time that `part` has. */
static struct line_excess excess_of(const struct line_grid *grid, const struct user_line *part)
{
    struct line_excess excess = {0};
    const struct grid_line *line = line_grid_find(grid, part->site);
    if (!line)
        return excess;
    size_t own = position_of(grid, line, part->rank);
    double others_share = 1 - grid->ranks[own].share;
    double line_s = 0;
    for (int cell = 0; cell < GRID_CELLS; cell++) {
        double others_s = 0;
        for (size_t other = 0; other < grid->rank_count; other++)
            if (other != own)
                others_s += own_time_s(line, other, cell) * grid->ranks[other].share / others_share;
        double time_s = own_time_s(line, own, cell);
        line_s += time_s;
        excess.in_total_s += time_s - others_s;
        excess.cells_s[cell] = fmax(time_s - others_s, 0);
    }
    double scale = 0;
    if (line_s > 0)
        scale = fmin(part->time_s / line_s, 1);
    excess.in_total_s = scale * fmax(excess.in_total_s, 0);
    for (int cell = 0; cell < GRID_CELLS; cell++) {
        excess.cells_s[cell] *= scale;
        excess.by_cell_s += excess.cells_s[cell];
    }
    return excess;
}

static uint64_t function_key(const struct cause *cause)
{
    if (!cause->function)
        return 0;
    return (uint64_t)cause->function->id + 1;
}

/* Without a site, the cause's function is charged. Returns NULL when out of memory. */
static struct line_cause *charge(struct line_causes *causes, const struct function_profile *site,
                                 const struct cause *cause, double wait_s, double critical_s)
{
    uint64_t key = site ? pools_line_key(site) : function_key(cause);
    if (!map_get(&causes->places, key) &&
        !(ARRAY_PUSH(causes->list, (struct line_cause){.site = site, .cause = cause}) &&
          map_put(&causes->places, key, causes->list.count)))
        return NULL;
    struct line_cause *charged = &causes->list.items[map_get(&causes->places, key) - 1];
    charged->wait_s += wait_s;
    charged->critical_s += critical_s;
    if (wait_s > charged->most_wait_s) {
        charged->most_wait_s = wait_s;
        charged->blamed_rank = cause->rank;
    }
    if (critical_s > charged->most_critical_s) {
        charged->most_critical_s = critical_s;
        charged->critical_rank = cause->rank;
    }
    return charged;
}

/* The context is a cause. This selects the time that belongs to it. */
static double in_cause(const struct line_samples *samples, const struct line_sample *sample,
                       const void *context)
{
    const struct function_profile *function = ((const struct cause *)context)->function;
    if (!function)
        return sample->on_main_thread && line_sample_is_useful(sample);
    if (function_communicates(function))
        return sample->node >= 0 && samples->nodes.items[sample->node].function == function;
    return user_lines_in_function(samples, sample, function);
}

/* Other threads count only if the main one never ran the function. */
static void keep_main_thread(user_line_list *list)
{
    size_t kept = 0;
    FOR_EACH (line, *list)
        if (line->on_main_thread)
            list->items[kept++] = *line;
    if (kept)
        list->count = kept;
}

static bool charge_lines(const struct charging *charging, const user_line_list *list,
                         const struct cause *cause, double wait_s, double critical_s)
{
    struct line_excess *excesses = calloc(list->count, sizeof *excesses);
    if (!excesses)
        return false;
    double time_s = 0;
    double in_total_s = 0;
    double by_cell_s = 0;
    for (size_t i = 0; i < list->count; i++) {
        excesses[i] = excess_of(charging->grid, &list->items[i]);
        time_s += list->items[i].time_s;
        in_total_s += excesses[i].in_total_s;
        by_cell_s += excesses[i].by_cell_s;
    }
    double waiters = fmax((double)charging->lines->profile->facts.ranks - 1, 1);
    bool totals_explain = in_total_s > EXPLAINING_SHARE * cause->wait_s / waiters;
    bool well = true;
    for (size_t i = 0; i < list->count && well; i++) {
        const struct line_excess *excess = &excesses[i];
        double share_of_time = list->items[i].time_s / time_s;
        double share = share_of_time;
        if (totals_explain)
            share = excess->in_total_s / in_total_s;
        else if (by_cell_s > 0)
            share = excess->by_cell_s / by_cell_s;
        struct line_cause *charged = charge(charging->causes, list->items[i].site, cause,
                                            share * wait_s, share_of_time * critical_s);
        well = charged;
        for (int cell = 0; cell < GRID_CELLS && well && excess->by_cell_s > 0; cell++)
            charged->cells_s[cell] += share * wait_s * excess->cells_s[cell] / excess->by_cell_s;
    }
    free(excesses);
    return well;
}

static bool charge_cause(const struct charging *charging, const struct cause *cause, double wait_s,
                         double critical_s)
{
    user_line_list list = user_lines_list(charging->lines, cause->rank, -1, in_cause, cause);
    keep_main_thread(&list);
    const struct function_profile *site = NULL;
    if (cause->function && cause->site >= 0)
        site = &charging->lines->profile->functions[cause->site];
    if (!user_lines_has(charging->lines, site))
        site = NULL;
    bool well;
    if (list.count)
        well = charge_lines(charging, &list, cause, wait_s, critical_s);
    else
        well = charge(charging->causes, site, cause, wait_s, critical_s);
    free(list.items);
    return well;
}

static int largest_first(const void *left, const void *right)
{
    const struct cause *a = *(const struct cause *const *)left;
    const struct cause *b = *(const struct cause *const *)right;
    return ORDER(b->wait_s + b->critical_s, a->wait_s + a->critical_s) ?: ORDER(a, b);
}

typedef ARRAY(const struct cause *) cause_list;

/* Leaves the causes that are read in `list`. A function of which none is read is charged whole. */
static bool choose_causes(cause_list *list, struct function_sums *sums, struct line_causes *causes)
{
    size_t kept = 0;
    FOR_EACH (each, *list) {
        const struct cause *cause = *each;
        struct function_sums *sum = &sums[function_key(cause)];
        if (kept == MOST_CAUSES && !sum->read) {
            if (!charge(causes, NULL, cause, cause->wait_s, cause->critical_s))
                return false;
            continue;
        }
        sum->wait_s += cause->wait_s;
        sum->critical_s += cause->critical_s;
        if (kept == MOST_CAUSES || sum->read == MOST_OF_FUNCTION)
            continue;
        sum->read++;
        sum->read_wait_s += cause->wait_s;
        sum->read_critical_s += cause->critical_s;
        list->items[kept++] = cause;
    }
    list->count = kept;
    return true;
}

/* Returns a cause's part of all that its function has. */
static double scaled_up(double own_s, double read_s, double all_s, int read)
{
    if (read_s > 0)
        return all_s * own_s / read_s;
    return all_s / read;
}

bool line_causes_find(struct line_causes *causes, const struct waits *waits,
                      const struct line_grid *grid, struct user_lines *lines)
{
    const struct profile *profile = lines->profile;
    struct charging charging = {.causes = causes, .grid = grid, .lines = lines};
    struct function_sums *sums = calloc(profile->function_rows.count + 1, sizeof *sums);
    cause_list list = {0};
    bool well = sums;
    FOR_EACH (cause, waits->causes)
        if (cause->wait_s + cause->critical_s > 0)
            well = well && ARRAY_PUSH(list, cause);
    SORT(list, largest_first);
    well = well && choose_causes(&list, sums, causes);
    for (size_t i = 0; i < list.count && well; i++) {
        const struct cause *cause = list.items[i];
        const struct function_sums *sum = &sums[function_key(cause)];
        double wait_s = scaled_up(cause->wait_s, sum->read_wait_s, sum->wait_s, sum->read);
        double critical_s =
            scaled_up(cause->critical_s, sum->read_critical_s, sum->critical_s, sum->read);
        well = charge_cause(&charging, cause, wait_s, critical_s);
    }
    free(list.items);
    free(sums);
    return well || trace_out_of_memory(profile->trace);
}

void line_causes_free(struct line_causes *causes)
{
    free(causes->list.items);
    map_free(&causes->places);
}

const struct line_cause *line_causes_of(const struct line_causes *causes,
                                        const struct function_profile *site)
{
    uint64_t place = map_get(&causes->places, pools_line_key(site));
    if (!place)
        return NULL;
    return &causes->list.items[place - 1];
}
