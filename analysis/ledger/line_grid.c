#include "analysis/ledger/line_grid.h"

#include "analysis/ledger/hot_lines.h"
#include "analysis/lines/line_times.h"

#include <math.h>
#include <sys/param.h>

/* A row's samples tell when its time was spent only if they saw this share of that time. */
#define LEAST_SEEN_SHARE 0.2

/* A shape says when one rank's samples saw a line. */
struct shape {
    double by_use_s[USE_COUNT][GRID_CELLS];
    double all_s[GRID_CELLS];
};

/* This holds a line's sums while the ledger's rows come, rank by rank. */
struct line_sum {
    struct user_line longest;
    struct user_line present;
    double on_main_thread_s; /* a part of the present rank's time */
    double spare_s;
};

typedef ARRAY(struct line_sum) line_sums;

static int cells_of(struct interval part, struct interval whole)
{
    if (part.to_ns <= part.from_ns)
        return 0;
    double share = (double)(part.to_ns - part.from_ns) / (double)(whole.to_ns - whole.from_ns);
    return (int)fmin(fmax(round(share * GRID_CELLS), 1), GRID_CELLS - 2);
}

static void cut_evenly(struct line_grid *grid, struct cell_range range, struct interval interval)
{
    double length_ns = (double)(interval.to_ns - interval.from_ns);
    for (int cell = range.first; cell < range.end; cell++)
        grid->edges_ns[cell] = interval.from_ns + llround(length_ns * (cell - range.first) /
                                                          (range.end - range.first));
    grid->edges_ns[range.end] = interval.to_ns;
}

static void cut_cells(struct line_grid *grid, const struct profile *profile,
                      const struct phases *phases)
{
    struct interval whole;
    profile_extent(profile, &whole.from_ns, &whole.to_ns);
    whole.to_ns = MAX(whole.to_ns, whole.from_ns + GRID_CELLS);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        grid->phases[phase] = (struct cell_range){.first = 0, .end = GRID_CELLS};
    struct interval loop = interval_common(phases->loop, whole);
    if (!phases->steps || loop.to_ns <= loop.from_ns) {
        cut_evenly(grid, grid->phases[PHASE_WHOLE_RUN], whole);
        return;
    }
    struct interval before = {.from_ns = whole.from_ns, .to_ns = loop.from_ns};
    struct interval after = {.from_ns = loop.to_ns, .to_ns = whole.to_ns};
    int first = cells_of(before, whole);
    int end = MAX(GRID_CELLS - cells_of(after, whole), first + 1);
    grid->phases[PHASE_LOOP] = (struct cell_range){.first = first, .end = end};
    cut_evenly(grid, (struct cell_range){.first = 0, .end = first}, before);
    cut_evenly(grid, (struct cell_range){.first = end, .end = GRID_CELLS}, after);
    cut_evenly(grid, grid->phases[PHASE_LOOP], loop);
    /* One rank may have a phase that is empty on the rank whose loop this is. */
    grid->phases[PHASE_START_UP].end = MAX(first, 1);
    grid->phases[PHASE_SHUTDOWN].first = MIN(end, GRID_CELLS - 1);
}

static void add_to_sum(struct line_sum *sum, const struct ledger_row *row)
{
    if (!sum->present.site || sum->present.rank != row->rank) {
        sum->present =
            (struct user_line){.site = row->site, .function = row->function, .rank = row->rank};
        sum->on_main_thread_s = 0;
    }
    if (row->time_class == LEDGER_IDLE)
        sum->spare_s += row->time_s;
    else
        sum->present.time_s += row->time_s;
    if (!row->thread)
        sum->on_main_thread_s += row->time_s;
    sum->present.on_main_thread = sum->on_main_thread_s > sum->present.time_s / 2;
    if (!sum->longest.site || sum->present.time_s > sum->longest.time_s)
        sum->longest = sum->present;
}

static int longest_first(const void *left, const void *right)
{
    const struct line_sum *a = left;
    const struct line_sum *b = right;
    int order = ORDER(b->longest.time_s, a->longest.time_s) ?: ORDER(b->spare_s, a->spare_s);
    return order ?: ORDER(a->longest.site->id, b->longest.site->id);
}

static bool has_line(const struct ledger_row *row)
{
    return row->site && row->site->line > 0 && !row->is_native_worker;
}

static bool choose_lines(struct line_grid *grid, const struct ledger *ledger,
                         const struct pools *pools)
{
    line_sums sums = {0};
    struct map places = {0}; /* maps a line to its index + 1 */
    bool well = true;
    for (size_t i = 0; i < ledger->rows.count && well; i++) {
        if (!has_line(&ledger->rows.items[i]))
            continue;
        struct ledger_row row = hot_lines_place_row(&ledger->rows.items[i], pools);
        uint64_t key = pools_line_key(row.site);
        well = map_get(&places, key) ||
               (ARRAY_PUSH(sums, (struct line_sum){0}) && map_put(&places, key, sums.count));
        if (well)
            add_to_sum(&sums.items[map_get(&places, key) - 1], &row);
    }
    if (well)
        SORT(sums, longest_first);
    for (size_t i = 0; i < MIN(sums.count, GRID_MOST_LINES) && well; i++) {
        const struct user_line *line = &sums.items[i].longest;
        well = ARRAY_PUSH(grid->lines, (struct grid_line){.line = *line}) &&
               map_put(&grid->places, pools_line_key(line->site), grid->lines.count);
    }
    map_free(&places);
    free(sums.items);
    return well;
}

static void add_to_shape(struct shape *shape, const struct line_grid *grid,
                         const struct line_samples *samples, const struct line_sample *sample)
{
    enum time_use use = time_use_of_class(ledger_class_of_sample(samples, sample));
    for (int cell = 0; cell < GRID_CELLS && grid->edges_ns[cell] <= sample->last_ns; cell++) {
        struct interval interval = {.from_ns = grid->edges_ns[cell],
                                    .to_ns = grid->edges_ns[cell + 1]};
        if (interval.to_ns <= sample->first_ns)
            continue;
        double time_s = sample->time_s * line_sample_share_within(sample, interval);
        shape->by_use_s[use][cell] += time_s;
        shape->all_s[cell] += time_s;
    }
}

/* `shapes` gets a block for each line, by pools_line_key. */
static bool read_shapes(struct map *shapes, const struct line_grid *grid, struct user_lines *lines,
                        const struct pools *pools, int64_t rank)
{
    struct line_samples samples = {0};
    bool well = line_times_read(&samples, lines->profile, &lines->own, rank);
    for (size_t i = 0; i < samples.list.count && well; i++) {
        const struct line_sample *sample = &samples.list.items[i];
        uint64_t key = pools_line_key(sample->site);
        if (!map_get(&grid->places, key) && !map_get(&pools->forking_lines, key))
            continue;
        struct shape *shape = map_find_or_make(shapes, key, sizeof *shape);
        well = shape;
        if (well)
            add_to_shape(shape, grid, &samples, sample);
    }
    line_samples_free(&samples);
    return well;
}

/*
 * Shares `time_s` out in proportion to the seconds in `seen_s`. Returns false if those are too few
 * to speak for it.
 */
static bool spread(double *cells_s, double time_s, const double *seen_s, struct cell_range range)
{
    double sum_s = 0;
    for (int cell = range.first; cell < range.end; cell++)
        sum_s += seen_s[cell];
    if (!(sum_s > LEAST_SEEN_SHARE * time_s))
        return false;
    for (int cell = range.first; cell < range.end; cell++)
        cells_s[cell] += time_s * seen_s[cell] / sum_s;
    return true;
}

/* No sample has the state of a call on a file or a GPU, so any of the line's samples may serve. */
static bool spread_as_sampled(double *cells_s, const struct line_grid *grid,
                              const struct ledger_row *row, const struct shape *shape)
{
    struct cell_range range = grid->phases[row->phase];
    enum time_use use = time_use_of_class(row->time_class);
    return shape && (spread(cells_s, row->time_s, shape->by_use_s[use], range) ||
                     spread(cells_s, row->time_s, shape->all_s, range));
}

static void spread_evenly(double *cells_s, const struct line_grid *grid,
                          const struct ledger_row *row)
{
    struct cell_range range = grid->phases[row->phase];
    double phase_ns = (double)MAX(grid->edges_ns[range.end] - grid->edges_ns[range.first], 1);
    for (int cell = range.first; cell < range.end; cell++) {
        double cell_ns = (double)(grid->edges_ns[cell + 1] - grid->edges_ns[cell]);
        cells_s[cell] += row->time_s * cell_ns / phase_ns;
    }
}

/* The row must belong to the grid's last rank. */
static bool post_row(struct line_grid *grid, const struct ledger_row *row,
                     const struct shape *shape)
{
    uint64_t place = map_get(&grid->places, pools_line_key(row->site));
    if (!place)
        return true;
    struct grid_line *line = &grid->lines.items[place - 1];
    size_t position = grid->rank_count - 1;
    enum time_use use = time_use_of_class(row->time_class);
    if (!line->cells_s[position][use])
        line->cells_s[position][use] = calloc(GRID_CELLS, sizeof(double));
    double *cells_s = line->cells_s[position][use];
    if (!cells_s)
        return false;
    double mean_s = 0;
    if (use != USE_SPARE)
        mean_s = grid->ranks[position].share * row->time_s;
    if (!spread_as_sampled(cells_s, grid, row, shape)) {
        spread_evenly(cells_s, grid, row);
        line->unplaced_s += mean_s;
    }
    line->mean_s += mean_s;
    if (row->time_class == LEDGER_COMMUNICATION)
        line->communication_s += mean_s;
    line->estimated |= row->estimated;
    line->imports |= row->imports;
    return true;
}

static bool post_rows(struct line_grid *grid, const struct ledger *ledger, struct user_lines *lines,
                      const struct pools *pools)
{
    struct map shapes = {0};
    bool well = true;
    for (size_t i = 0; i < ledger->rows.count && well; i++) {
        const struct ledger_row *row = &ledger->rows.items[i];
        if (!i || row->rank != row[-1].rank) {
            double share = row->weight / (double)lines->profile->ranks_present;
            grid->ranks[grid->rank_count++] = (struct grid_rank){.rank = row->rank, .share = share};
            map_free_with_blocks(&shapes);
            shapes = (struct map){0};
            well = read_shapes(&shapes, grid, lines, pools, row->rank);
        }
        if (!well || !has_line(row))
            continue;
        struct ledger_row placed = hot_lines_place_row(row, pools);
        uintptr_t shape = map_get(&shapes, pools_line_key(row->site));
        well = post_row(grid, &placed, (const struct shape *)shape);
    }
    map_free_with_blocks(&shapes);
    return well;
}

bool line_grid_compute(struct line_grid *grid, struct user_lines *lines,
                       const struct phases *phases, const struct pools *pools)
{
    const struct profile *profile = lines->profile;
    struct ledger ledger = {0};
    cut_cells(grid, profile, phases);
    /*
     * Where the summary's usual ledger covers every rank, the grid uses that ledger, and so gives
     * the same figures.
     */
    size_t most_ranks = 0;
    if (profile->ranks_present > LEDGER_FEW_RANKS)
        most_ranks = GRID_MOST_RANKS;
    bool well = ledger_compute(&ledger, lines, phases, most_ranks);
    if (well) {
        well = choose_lines(grid, &ledger, pools) && post_rows(grid, &ledger, lines, pools);
        if (!well)
            trace_out_of_memory(profile->trace);
    }
    ledger_free(&ledger);
    return well;
}

void line_grid_free(struct line_grid *grid)
{
    FOR_EACH (line, grid->lines)
        for (size_t position = 0; position < grid->rank_count; position++)
            for (enum time_use use = 0; use < USE_COUNT; use++)
                free(line->cells_s[position][use]);
    free(grid->lines.items);
    map_free(&grid->places);
}

const struct grid_line *line_grid_find(const struct line_grid *grid,
                                       const struct function_profile *site)
{
    uint64_t place = map_get(&grid->places, pools_line_key(site));
    if (!place)
        return NULL;
    return &grid->lines.items[place - 1];
}
