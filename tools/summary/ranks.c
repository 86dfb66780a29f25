/*
 * This file prints the table of ranks. Of a large job, people see the extremes and a spread between
 * them.
 */
#include "tools/family_text.h"
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { RANK_LINES = 8, BAR_COLUMNS = 20, SHORT_BAR_COLUMNS = 10 };

static int bar_length(double seconds, double runtime_s, int columns)
{
    double length = seconds / runtime_s * columns + 0.5;
    if (length > columns)
        return columns;
    if (length > 0)
        return (int)length;
    return 0;
}

/* The parts of a rank's time, in the order of its bar. */
enum part { COMPUTE, GPU_WAIT, FILES, BLOCKED, NO_CORE, COMMUNICATION, PARTS };

/* Each name starts with the part's mark in the bar. */
static const char *const part_names[PARTS] = {"# compute", "g for GPU", "= I/O",
                                              "- blocked", "! no core", ". MPI"};

static bool shows(const struct profile *profile, enum part part)
{
    switch (part) {
    case GPU_WAIT:
        return profile->uses_gpu;
    case FILES:
        return profile->has_much_io;
    case BLOCKED:
    case NO_CORE:
        return profile->is_often_off_core;
    default:
        return true;
    }
}

static int count_shown(const struct profile *profile)
{
    int count = 0;
    for (int part = 0; part < PARTS; part++)
        count += shows(profile, part);
    return count;
}

/*
 * A thread that waits for a device or a file is often blocked too. Such time is shown only as the
 * wait.
 */
static void divide(const struct profile *profile, const struct rank_profile *rank,
                   double parts_s[PARTS])
{
    parts_s[GPU_WAIT] = rank->device_wait_s;
    parts_s[FILES] = rank->io_s;
    double shown_waits_s = fmax(rank->device_wait_s, 0);
    if (profile->has_much_io)
        shown_waits_s += fmax(rank->io_s, 0);
    parts_s[BLOCKED] = rank->blocked_s - fmin(shown_waits_s, fmax(rank->blocked_s, 0));
    parts_s[NO_CORE] = rank->descheduled_s;
    if (profile->has_much_io && parts_s[NO_CORE] > rank->useful_s - rank->io_s)
        parts_s[NO_CORE] = fmax(rank->useful_s - rank->io_s, 0);
    parts_s[COMMUNICATION] = rank->comm_s;
    parts_s[COMPUTE] = rank->useful_s;
    for (int part = COMPUTE + 1; part < COMMUNICATION; part++)
        if (shows(profile, part))
            parts_s[COMPUTE] -= fmin(fmax(parts_s[part], 0), parts_s[COMPUTE]);
}

/* What only people see of a rank. */
struct rank_view {
    bool is_plain; /* it shows only computing and communication */
    double parts_s[PARTS];
    const char *part_headings[PARTS];
    char bar[BAR_COLUMNS + 1];
    short bar_columns;
    const char *bar_heading;
    struct words place;
};

static void view_rank(struct rank_view *view, const struct sheet *sheet,
                      const struct profile *profile, const struct rank_profile *rank)
{
    int shown = count_shown(profile);
    view->is_plain = shown == 2;
    view->bar_columns = view->is_plain ? BAR_COLUMNS : SHORT_BAR_COLUMNS;
    view->bar_heading = "";
    if (view->is_plain)
        view->bar_heading = profile->uses_torch ? "# compute  . comm" : "# compute  . MPI";
    divide(profile, rank, view->parts_s);
    double sum_s = 0;
    int drawn = 0;
    for (int part = 0; part < PARTS; part++) {
        const char *name = part_names[part];
        if (part == COMMUNICATION && profile->uses_torch)
            name = ". comm";
        if (!shows(profile, part))
            continue;
        view->part_headings[part] = name;
        if (view->is_plain || sheet->page)
            view->part_headings[part] += strlen("# ");
        sum_s += fmax(view->parts_s[part], 0);
        while (drawn < bar_length(sum_s, profile->facts.runtime_s, view->bar_columns))
            view->bar[drawn++] = name[0];
    }
    if (rank->state == RANK_MISSING)
        return;
    int room = (flops_are_notable(profile) ? 20 : 29) - MAX(10 * shown - 32, 0);
    TEXT_SET(view->place.text, "%s: %s", wording_fit(rank->host, sheet_room(sheet, 16)).text,
             rank->cpus[0] ? rank->cpus : "?");
    view->place = wording_fit(view->place.text, sheet_room(sheet, MAX(room, 4)));
}

static void print_state(struct json *json, const struct summary *summary, size_t position)
{
    const struct rank_status *status = &summary->wait_for_graph.ranks[position];
    json_open(json, "counters", '{');
    FOR_EACH (counter, summary->profile.counters)
        json_count(json, counter->name, counter->totals[position]);
    json_close(json, '}');
    json_open(json, "last_stack", '[');
    FOR_EACH (function, status->stack)
        json_text(json, NULL, (*function)->name);
    json_close(json, ']');
    if (trace_facts_are_merged(&summary->profile.facts))
        json_name(json, "command",
                  summary_word_command(&summary->profile, status->rank->rank).text);
    family_text_print_json(json, &status->family);
}

/*
 * These are the headings of the columns of FLOPs, or NULL. Finding them takes a pass over the
 * ranks.
 */
struct flops_headings {
    const char *count;
    const char *rate;
};

static void print_rank(struct table *table, const struct summary *summary,
                       const struct rank_profile *rank, struct flops_headings flops)
{
    const struct profile *profile = &summary->profile;
    size_t position = (size_t)(rank - profile->ranks.items);
    const struct rank_status *status = &summary->wait_for_graph.ranks[position];
    const char *blank = rank->state == RANK_MISSING ? "" : NULL;
    int64_t awaited_rank = TRACE_UNKNOWN;
    if (status->waits_for)
        awaited_rank = status->waits_for->rank->rank;
    struct rank_view view = {0};
    if (sheet_has_words(table->sheet))
        view_rank(&view, table->sheet, profile, rank);
#define PART_CELL(part) \
    CELL_SECONDS(NULL, view.parts_s[part]), .heading = view.part_headings[part], .width = 9
    const struct cell cells[] = {
        {CELL_INTEGER("rank", rank->rank), .heading = "rank", .width = 6},
        {PART_CELL(COMPUTE), .words = blank ? "missing" : NULL},
        {PART_CELL(GPU_WAIT), .words = blank},
        {PART_CELL(FILES), .words = blank},
        {PART_CELL(BLOCKED), .words = blank},
        {PART_CELL(NO_CORE), .words = blank},
        {PART_CELL(COMMUNICATION), .words = blank},
        {CELL_WORDS(blank ?: view.bar), .heading = view.bar_heading, .width = view.bar_columns,
         .is_absent = table->sheet->page},
        {CELL_MEMORY(NULL, rank_peak_bytes(rank)), .heading = "peak memory",
         .width = view.is_plain ? 11 : 9, .words = blank},
        {CELL_FLAG("complete", rank->state == RANK_COMPLETE)},
        {CELL_NAME("host", rank->host)},
        {CELL_SECONDS("wall_s", rank->wall_s)},
        {CELL_SECONDS("mpi_s", rank->mpi_s)},
        {CELL_SECONDS("useful_s", rank->useful_s)},
        {CELL_SECONDS("comm_s", rank->comm_s)},
        {CELL_SECONDS("hidden_comm_s", rank->hidden_s)},
        {CELL_SECONDS("io_s", rank->io_s)},
        {CELL_SECONDS("device_wait_s", rank->device_wait_s)},
        {CELL_SECONDS("blocked_s", rank->blocked_s)},
        {CELL_SECONDS("descheduled_s", rank->descheduled_s)},
        {CELL_COUNT("samples", rank->samples)},
        {CELL_COUNT("samples_cut", rank->samples_cut)},
        {CELL_SECONDS("paused_s", rank->paused_s)},
        {CELL_SECONDS("import_s", rank->import_s),
         .heading = profile->facts.python[0] ? "imports" : NULL, .words = blank},
        {CELL_SECONDS("estimated_overhead_s", rank->overhead_s + rank->writing_s)},
        {CELL_SECONDS("estimated_writing_s", rank->writing_s)},
        {CELL_MEMORY("peak_memory_bytes", rank->peak_memory_bytes)},
        {CELL_MEMORY("peak_with_children_bytes", rank->peak_with_children_bytes)},
        {CELL_NAME("cpus", rank->cpus)},
        {CELL_COUNT("timeline_events", rank->timeline_events)},
        {CELL_COUNT("dropped_events", rank->dropped_events)},
        {CELL_INTEGER("shortfalls", rank->shortfalls)},
        {CELL_COUNT("flops", rank->flops), .heading = flops.count, .words = blank,
         .is_estimate = flops_of_ranks_are_estimates(profile), .estimate_key = "flops_estimated"},
        {CELL_COUNT("flops_double", rank->flops_double)},
        {CELL_COUNT("flops_single", rank->flops_single)},
        {CELL_GIGA("gflops_per_s", flops_per_s(profile, rank)), .heading = flops.rate,
         .is_estimate = flops_of_ranks_are_estimates(profile), .words = blank},
        {CELL_SECONDS("in_last_call_s", status->since_s)},
        {CELL_INTEGER("waits_for_rank", awaited_rank)},
        {CELL_FLAG("deadlocked", status->in_cycle)},
        {CELL_WORDS(view.place.text), .heading = "host: CPUs"},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    if (table->sheet->json)
        print_state(table->sheet->json, summary, position);
    table_close_row(table);
}

static int slowest_first(const void *left, const void *right)
{
    const struct rank_profile *a = *(const struct rank_profile *const *)left;
    const struct rank_profile *b = *(const struct rank_profile *const *)right;
    double a_s = fmax(a->useful_s, -1);
    double b_s = fmax(b->useful_s, -1);
    return ORDER(b_s, a_s) ?: ORDER(a, b);
}

static void print_spread(struct table *table, const struct summary *summary,
                         struct flops_headings flops)
{
    const struct profile *profile = &summary->profile;
    const struct rank_profile **sorted = calloc(profile->ranks.count, sizeof(void *));
    if (!sorted) {
        trace_out_of_memory(profile->trace);
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < profile->ranks.count; i++)
        if (profile->ranks.items[i].state != RANK_MISSING)
            sorted[count++] = &profile->ranks.items[i];
    qsort(sorted, count, sizeof(void *), slowest_first);
    /* The three slowest ranks come first, and then ranks at even steps down to the fastest. */
    for (size_t line = 0; line < RANK_LINES - 1 && line < count; line++) {
        size_t place = line;
        if (line >= 3 && count >= RANK_LINES)
            place = 2 + (count - 3) * (line - 2) / (RANK_LINES - 4);
        print_rank(table, summary, sorted[place], flops);
    }
    free(sorted);
}

static struct flops_headings find_flops_headings(const struct profile *profile)
{
    const char *precision = flops_only_precision(profile);
    if (!flops_are_notable(profile))
        return (struct flops_headings){0};
    if (!flops_have_real_times(profile))
        return (struct flops_headings){.count = "FLOPs"};
    if (!precision)
        return (struct flops_headings){.rate = "GFLOP/s"};
    return (struct flops_headings){.rate = precision[0] == 'd' ? "DP GF/s" : "SP GF/s"};
}

void summary_print_ranks(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    struct flops_headings flops = find_flops_headings(profile);
    bool is_spread =
        sheet_has_words(sheet) && profile->ranks.count > RANK_LINES && !summary->per_rank;
    struct table table = table_begin(sheet, "per_rank", NULL);
    table.follows_text = true;
    if (is_spread)
        print_spread(&table, summary, flops);
    else
        FOR_EACH (rank, profile->ranks)
            print_rank(&table, summary, rank, flops);
    table_end(&table);
    if (is_spread)
        sheet_say(sheet, "        (of %zu ranks, the slowest and a spread down to the fastest%s)",
                  profile->ranks.count, sheet->page ? "" : "; --per-rank lists all");
    /* Children that make up a tenth or more of the highest peak are worth a word. */
    const struct rank_profile *largest = summary->memory.largest;
    if (largest && rank_peak_bytes(largest) / 10 * 9 > largest->peak_memory_bytes)
        sheet_say(sheet,
                  "        (peak memory is an estimate with child processes; rank %" PRId64
                  " alone peaks at %s)",
                  largest->rank, wording_memory(largest->peak_memory_bytes).text);
}

void summary_print_by_rank(struct table *table, const struct summary *summary,
                           rank_row_printer *print, const void *subject)
{
    while (table_next_pass(table)) {
        for (size_t position = 0; position < summary->profile.ranks.count; position++) {
            table->row_is_unknown = summary->profile.ranks.items[position].state == RANK_MISSING;
            print(table, summary, subject, position);
        }
    }
}
