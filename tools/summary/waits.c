/*
 * This file prints the tables of waits, their causes, the critical path and the imbalance over
 * time.
 */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>

enum {
    WAIT_LINES = 6,
    CAUSE_LINES = 5,
    CRITICAL_LINES = 4,
    ROUND_LINES = 4,
    DEEPEST_PATH = 64,
    SOURCE_INDENT = 26
};
#define SMALLEST_SHARE 0.005

static const char *const kind_names[WAIT_KIND_COUNT] = {"late_sender",        "late_receiver",
                                                        "wait_at_collective", "late_broadcast",
                                                        "early_reduce",       "polling"};

/* Returns the function with this id, or NULL for a negative id. */
static const struct function_profile *function_at(const struct summary *summary, int64_t id)
{
    if (id < 0)
        return NULL;
    return &summary->profile.functions[id];
}

/* Returns the line behind a place where ranks wait. */
static struct user_line line_of_site(const struct summary *summary, const struct call_site *site)
{
    if (user_lines_has(summary->user_lines, site->site))
        return (struct user_line){.site = site->site};
    int64_t rank = call_site_most_waiting_rank(site, &summary->profile);
    return user_lines_of_call(summary->user_lines, rank, site->function, site->site);
}

static void print_share(struct table *table, const struct summary *summary, const void *subject,
                        size_t position)
{
    const double *wait_s = subject;
    const struct rank_profile *rank = &summary->profile.ranks.items[position];
    const struct cell cells[] = {
        {CELL_INTEGER(NULL, rank->rank), .csv_key = "rank"},
        {CELL_SECONDS("time_s", rank->timeline_events > 0 ? wait_s[position] : NAN)},
    };
    TABLE_PRINT_ROW(table, cells);
}

static void print_site(struct table *table, const struct summary *summary,
                       const struct call_site *site, enum wait_kind kind)
{
    const struct profile *profile = &summary->profile;
    struct sheet *sheet = table->sheet;
    const double *wait_s = site->wait_s[kind];
    struct user_line line = {0};
    if (sheet->format != SHEET_CSV)
        line = line_of_site(summary, site);
    size_t most = 0;
    for (size_t r = 0; r < profile->ranks.count && sheet_has_words(sheet); r++)
        if (wait_s[r] > wait_s[most])
            most = r;
    struct words where = wording_site(site->function, line.site ?: site->site);
    const struct cell cells[] = {
        {CELL_SECONDS("total_s", site->total_s[kind]), .heading = "in all"},
        {CELL_BAR(site->total_s[kind] / summary->waits.total_s), .heading = "",
         .is_absent = !sheet->page},
        {CELL_SECONDS(NULL, wait_s[most]), .heading = "max"},
        {CELL_INTEGER(NULL, profile->ranks.items[most].rank), .heading = "rank", .width = 6},
        {CELL_TEXT("kind", kind_names[kind]), .heading = "kind", .width = 18},
        {CELL_TEXT("name", site->function->name)},
        PLACE_CELLS(site->site),
        {CELL_TEXT(NULL, where.text), .heading = "where ranks wait", .width = 54},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    summary_json_user_line(sheet->json, "user_line", summary, &line);
    if (sheet->format == SHEET_CSV || (sheet->json && summary->per_rank))
        summary_print_by_rank(table, summary, print_share, wait_s);
    table_close_row(table);
    if (!sheet_has_words(sheet) || !line.site || !user_lines_source(summary->user_lines, line.site))
        return;
    struct words call = summary_word_call(&line, site->function, site->site);
    struct words source = summary_word_line_on(sheet, summary, &line, call.text, SOURCE_INDENT);
    if (sheet->page)
        table_print_remark(table, source.text);
    else
        sheet_say(sheet, "%*s%s", SOURCE_INDENT, "", source.text);
}

/* People are spared what is a small part of the waiting, unless they ask for more rows. */
static double smallest_wait_s(const struct sheet *sheet, const struct summary *summary)
{
    if (sheet_has_words(sheet) && !summary->top)
        return SMALLEST_SHARE * summary->waits.total_s;
    return 0;
}

static void print_sites(struct sheet *sheet, const struct summary *summary)
{
    size_t shown = summary_shown(sheet, summary, SIZE_MAX, WAIT_LINES);
    struct table table = table_begin(sheet, "waits", "kind,name,file,line,rank,time_s");
    table.has_inner_csv = true;
    FOR_EACH (site, summary->waits.sites)
        for (int kind = 0; kind < WAIT_KIND_COUNT && table.rows < shown; kind++)
            if (site->wait_s[kind] && site->total_s[kind] >= smallest_wait_s(sheet, summary))
                print_site(&table, summary, site, kind);
    table_end(&table);
}

struct words summary_word_cause(const struct summary *summary, const struct cause *cause)
{
    const struct path_step *step = waits_step(&summary->waits, cause->path);
    const struct path_step *caller = waits_step(&summary->waits, step->caller);
    const struct function_profile *functions = summary->profile.functions;
    struct words words;
    if (!cause->function)
        TEXT_SET(words.text, "the code before %s",
                 wording_site(&functions[step->function], function_at(summary, cause->site)).text);
    else if (caller)
        TEXT_SET(words.text, "%s > %s", wording_fit(functions[caller->function].name, 22).text,
                 wording_function(cause->function, 48).text);
    else
        words = wording_function(cause->function, 48);
    return words;
}

static void print_path(struct json *json, const struct summary *summary, const struct cause *cause)
{
    const struct function_profile *callers[DEEPEST_PATH];
    size_t depth = 0;
    for (const struct path_step *step = waits_step(&summary->waits, cause->path);
         step && depth < DEEPEST_PATH; step = waits_step(&summary->waits, step->caller))
        callers[depth++] = &summary->profile.functions[step->function];
    json_open(json, "path", '[');
    while (depth)
        json_text(json, NULL, callers[--depth]->name);
    json_close(json, ']');
}

static void print_cause(struct table *table, const struct summary *summary,
                        const struct cause *cause, bool is_critical)
{
    const struct waits *waits = &summary->waits;
    const struct function_profile *place = cause->function;
    if (!place || function_communicates(place))
        place = function_at(summary, cause->site);
    double share = cause->wait_s / waits->total_s;
    if (is_critical)
        share = cause->critical_s / waits->critical_s;
    struct words label;
    if (sheet_has_words(table->sheet))
        label = summary_word_cause(summary, cause);
    const struct cell cells[] = {
        {CELL_TEXT("name", cause->function ? cause->function->name : "<code before an MPI call>")},
        PLACE_CELLS(place),
        {CELL_SECONDS("wait_s", cause->wait_s), .heading = "charged", .is_absent = is_critical},
        {CELL_SECONDS("time_s", cause->critical_s), .heading = "time", .is_absent = !is_critical},
        {CELL_SECONDS(NULL, cause->time_s), .heading = "its time", .is_absent = is_critical},
        {CELL_SHARE(NULL, share), .heading = "share", .is_absent = !is_critical},
        {CELL_INTEGER("rank", cause->rank), .heading = "rank", .width = 6},
        {CELL_WORDS(label.text),
         .heading = is_critical ? "on the critical path" : "cause of the waiting"},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    print_path(table->sheet->json, summary, cause);
    table_close_row(table);
}

static void print_causes(struct sheet *sheet, const struct summary *summary)
{
    const struct waits *waits = &summary->waits;
    struct table table = table_begin(sheet, "causes", NULL);
    for (size_t i = 0; i < summary_shown(sheet, summary, waits->causes.count, CAUSE_LINES); i++)
        if (waits->causes.items[i].wait_s > smallest_wait_s(sheet, summary))
            print_cause(&table, summary, &waits->causes.items[i], false);
    table_end(&table);
}

/*
 * Returns the cause with the most time on the critical path, among those whose time is notable and
 * below `below_s`.
 */
static const struct cause *next_critical(const struct waits *waits, double below_s)
{
    const struct cause *next = NULL;
    double most_s = SMALLEST_SHARE * waits->critical_s;
    FOR_EACH (cause, waits->causes) {
        if (cause->critical_s < below_s && cause->critical_s > most_s) {
            next = cause;
            most_s = cause->critical_s;
        }
    }
    return next;
}

static void print_critical_path(struct sheet *sheet, const struct summary *summary)
{
    const struct waits *waits = &summary->waits;
    struct table table = table_begin(sheet, "critical_path", NULL);
    if (sheet_has_words(sheet)) {
        for (const struct cause *cause = next_critical(waits, INFINITY);
             cause && table.rows < summary_limit(summary, CRITICAL_LINES);
             cause = next_critical(waits, cause->critical_s))
            print_cause(&table, summary, cause, true);
    } else {
        FOR_EACH (cause, waits->causes)
            if (cause->critical_s > 0)
                print_cause(&table, summary, cause, true);
    }
    table_end(&table);
}

void summary_print_rounds(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    size_t shown = summary_shown(sheet, summary, SIZE_MAX, ROUND_LINES);
    struct table table = table_begin(sheet, "imbalance_over_time", NULL);
    FOR_EACH (rounds, summary->waits.replay.rounds) {
        double by_round_s = rounds->imbalance_ns / 1e9;
        bool is_small = rounds->count < 2 || rounds->members < 2 ||
                        by_round_s < SMALLEST_SHARE * profile->facts.runtime_s;
        if (!rounds->count || table.rows == shown || (is_small && sheet_has_words(sheet)))
            continue;
        const struct function_profile *region = function_at(summary, rounds->function);
        struct words label = {"between collectives of all ranks"};
        if (region)
            label = wording_function(region, sheet_room(sheet, 60));
        const struct cell cells[] = {
            {CELL_SECONDS("by_round_s", by_round_s), .heading = "by round"},
            {CELL_SECONDS("in_total_s", round_imbalance_ns(&rounds->total) / 1e9),
             .heading = "in total"},
            {CELL_COUNT("rounds", rounds->count), .heading = "rounds"},
            {CELL_COUNT("changes_of_slowest", rounds->changes), .heading = "changes"},
            {CELL_TEXT("region", wording_name_of(region)), .heading = "imbalance over time",
             .words = label.text},
        };
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
}

void summary_print_wait_sites(struct sheet *sheet, const struct summary *summary)
{
    const struct waits *waits = &summary->waits;
    sheet_say(sheet,
              "\nCommunication %s = serialisation %s x transfer %s; on an instant network: %s",
              wording_percent(summary->profile.facts.communication_efficiency).text,
              wording_percent(waits->serialisation).text, wording_percent(waits->transfer).text,
              wording_seconds(waits->ideal_s).text);
    print_sites(sheet, summary);
}

void summary_print_waits(struct sheet *sheet, const struct summary *summary)
{
    summary_print_wait_sites(sheet, summary);
    print_causes(sheet, summary);
    print_critical_path(sheet, summary);
    summary_print_rounds(sheet, summary);
}

void summary_print_matching(struct sheet *sheet, const struct summary *summary)
{
    const struct replay *replay = &summary->waits.replay;
    const struct replay_counts *matching = &replay->counts;
    const struct replay_sample *sample = &replay->sample;
    const struct cell cells[] = {
        {CELL_COUNT("messages", matching->messages)},
        {CELL_COUNT("collectives", matching->collectives)},
        {CELL_COUNT("unmatched_messages", matching->unmatched_messages)},
        {CELL_COUNT("unmatched_collectives", matching->unmatched_collectives)},
        {CELL_COUNT("clock_corrections", matching->corrections)},
        {CELL_SECONDS("largest_correction_s", (double)replay->largest_correction_ns / 1e9)},
    };
    TABLE_PRINT_OBJECT(sheet, "matching", cells);
    struct words ranks = {"all"};
    struct words rounds = {"the"};
    struct words time = {""};
    if (sample->weights)
        TEXT_SET(ranks.text, "%" PRId64 " chosen", sample->ranks);
    if (sample->stretches.count)
        TEXT_SET(rounds.text, "about %.2g%% of the", 100 * sample->share);
    if (sample->until_ns)
        TEXT_SET(time.text, " in the first %s",
                 wording_seconds((double)sample->until_ns / 1e9).text);
    if (sample->is_thinned && !(sample->share > 0))
        sheet_say(sheet, "Waits in the timeline's holes are unknown, except for stalls.");
    else if (sample->is_thinned)
        sheet_say(sheet, "Waits are estimated from %s rounds of %s ranks, and from their stalls.",
                  rounds.text, ranks.text);
    else if (replay_sample_is_part(sample))
        sheet_say(sheet, "Waits are estimated from %s rounds of %s ranks%s; --waits reads all.",
                  rounds.text, ranks.text, time.text);
    else if (summary->by_wait ||
             (summary->profile.facts.complete &&
              (matching->unmatched_messages || matching->unmatched_collectives)))
        sheet_say(sheet,
                  "Matched: %s messages and %s collectives. Unmatched, and in no wait: %s and %s.",
                  wording_count(matching->messages).text, wording_count(matching->collectives).text,
                  wording_count(matching->unmatched_messages).text,
                  wording_count(matching->unmatched_collectives).text);
    if (summary->by_wait && replay->counts.corrections)
        sheet_say(
            sheet,
            "Clocks were put forward %s times, by up to %s, so that no message arrives early.",
            wording_count(replay->counts.corrections).text,
            wording_seconds((double)replay->largest_correction_ns / 1e9).text);
}
