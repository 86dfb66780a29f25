/*
 * This file gives the answer for a run whose code has no fault: the lines that would gain most, and
 * why.
 */
#include "analysis/ledger/line_parts.h"
#include "analysis/totals/flops.h"
#include "tools/summary/summary.h"

#include <math.h>
#include <stdio.h>

enum { MOST_LINES = 2, LINE_INDENT = 2, MOST_PARTS = 5, MOST_ROWS_OF_PARTS = 2 };
#define SHORTEST_S 0.1     /* a shorter line has too few samples to tell why it is slow */
#define NOTABLE_SHARE 0.1  /* of the main thread's time, or of a line's */
#define MAIN_SHARE 0.5     /* of the main thread's time, or of a line's */
#define SMALLEST_PART 0.03 /* of a line's time */
/*
 * The interpreter spends tens of nanoseconds on a step. Where it has this share of a line's
 * computing, the native calls are about as brief: they handle single values, as numpy's scalars do.
 */
#define INTERPRETED_SHARE 0.2
#define VECTORISED_SPEED_UP 10

static double computing_s(const struct hot_line *hot)
{
    return hot->class_s[LEDGER_INTERPRETER] + hot->class_s[LEDGER_NATIVE] +
           hot->class_s[LEDGER_COMPUTING];
}

static bool is_interpreted(const struct hot_line *hot)
{
    double known_s = computing_s(hot) - hot->class_s[LEDGER_COMPUTING];
    return known_s > NOTABLE_SHARE * hot_line_mean_s(hot) &&
           computing_s(hot) > MAIN_SHARE * hot_line_mean_s(hot) &&
           hot->class_s[LEDGER_INTERPRETER] > INTERPRETED_SHARE * known_s;
}

const char *summary_word_class(enum ledger_class time_class)
{
    static const char *const words[LEDGER_CLASS_COUNT] = {
        [LEDGER_INTERPRETER] = "in the interpreter",
        [LEDGER_NATIVE] = "in native code",
        [LEDGER_KERNEL] = "in the kernel",
        [LEDGER_COMPUTING] = "computing",
        [LEDGER_COMMUNICATION] = "communicating",
        [LEDGER_IO] = "in files",
        [LEDGER_DEVICE_WAIT] = "waiting for the GPU",
        [LEDGER_GIL] = "waiting for the GIL",
        [LEDGER_BLOCKED] = "blocked",
        [LEDGER_ASLEEP] = "asleep",
        [LEDGER_IDLE] = "idle",
        [LEDGER_UNSAMPLED] = "not sampled",
    };
    return words[time_class];
}

/* Prints a sentence such as "Its time is 70% in native code, 25% in files." */
static void print_classes(const struct hot_line *hot)
{
    enum { MOST_CLASSES = 3 };
    struct hot_line rest = *hot;
    rest.class_s[LEDGER_COMMUNICATION] = hot->library_comm_s;
    rest.class_s[LEDGER_IDLE] = 0;
    rest.class_s[LEDGER_GIL] = 0;
    printf("%*sIts time is", SUMMARY_LINE_INDENT, "");
    for (int part = 0; part < MOST_CLASSES; part++) {
        enum ledger_class longest = 0;
        for (enum ledger_class other = 1; other < LEDGER_CLASS_COUNT; other++)
            if (rest.class_s[other] > rest.class_s[longest])
                longest = other;
        double share = rest.class_s[longest] / hot_line_mean_s(hot);
        if (part && share < NOTABLE_SHARE)
            break;
        printf("%s %.0f%% %s", part ? "," : "", 100 * share, summary_word_class(longest));
        rest.class_s[longest] = 0;
    }
    puts(".");
}

/* Returns the file on which the line spends most time, or NULL. */
static const char *file_of_line(const struct summary *summary, const struct user_line *line)
{
    FOR_EACH (row, summary->files.lines)
        if (user_line_is_same(row->site, line->site))
            return row->path;
    return NULL;
}

static struct words word_part(const struct summary *summary, const struct user_line *line,
                              const struct line_part *part)
{
    const char *file = NULL;
    if (part->time_class == LEDGER_IO)
        file = file_of_line(summary, line);
    struct words words;
    if (file)
        TEXT_SET(words.text, "in files (most in %s)", wording_path(file, 32).text);
    else if (!part->function)
        TEXT_SET(words.text, "%s", summary_word_class(part->time_class));
    else if (part->function->kind != FUNCTION_PYTHON)
        words = summary_word_native(part->function);
    else if (part->time_class == LEDGER_INTERPRETER)
        words = wording_package_function(part->function);
    else
        TEXT_SET(words.text, "%s in %s", summary_word_class(part->time_class),
                 wording_package_function(part->function).text);
    return wording_fit(words.text, 64);
}

/* Prints nothing if no part has a name of its own. */
static void print_parts(const struct summary *summary, const struct user_line *line)
{
    struct line_parts parts = line_parts_find(summary->user_lines, line);
    char row[1024] = "Beneath it:";
    bool has_name = false;
    while (parts.count > MOST_PARTS ||
           (parts.count && parts.list[parts.count - 1].share < SMALLEST_PART))
        parts.count--;
    for (size_t i = 0; i < parts.count; i++)
        has_name |= parts.list[i].function || parts.list[i].time_class == LEDGER_IO;
    if (!has_name)
        return;
    int rows = 1;
    for (size_t i = 0; i < parts.count; i++) {
        struct words next;
        TEXT_SET(next.text, "%.0f%% %s", 100 * parts.list[i].share,
                 word_part(summary, line, &parts.list[i]).text);
        int columns = SUMMARY_LINE_INDENT + wording_columns(row) + wording_columns(next.text) + 3;
        if (columns <= SUMMARY_COLUMNS) {
            TEXT_ADD(row, "%s %s", i ? "," : "", next.text);
            continue;
        }
        if (rows == MOST_ROWS_OF_PARTS)
            break;
        rows++;
        printf("%*s%s,\n", SUMMARY_LINE_INDENT, "", row);
        TEXT_SET(row, "%s", next.text);
    }
    printf("%*s%s.\n", SUMMARY_LINE_INDENT, "", row);
}

/* Where the replay gives no gain, the line's mean time stands in for it. */
static double at_stake_s(const struct summary *summary, const struct hot_line *hot)
{
    if (hot_line_awaits_pool(hot))
        return 0;
    double gain_s = summary_gain_s(summary, hot);
    if (isnan(gain_s))
        return fmin(hot_line_mean_s(hot), summary->hot_lines.main_thread_s);
    return gain_s;
}

static void print_slow_line(const struct summary *summary, const struct hot_line *hot)
{
    double whole_s = summary->hot_lines.main_thread_s;
    struct words note;
    TEXT_SET(note.text, "~%s", wording_seconds(hot_line_mean_s(hot)).text);
    if (hot->line.on_main_thread && hot_line_mean_s(hot) <= whole_s)
        TEXT_ADD(note.text, ", %.0f%%", 100 * hot_line_mean_s(hot) / whole_s);
    else
        TEXT_ADD(note.text, " in all threads");
    printf("%*s%s\n", LINE_INDENT, "",
           summary_word_line(summary, &hot->line, "", note.text, LINE_INDENT).text);
    struct line_parts parts = line_parts_find(summary->user_lines, &hot->line);
    bool in_library = hot->line.library || parts.library_share > NOTABLE_SHARE;
    if (is_interpreted(hot) && !in_library && hot->line.on_main_thread) {
        double saving_s = computing_s(hot) * (1 - 1.0 / VECTORISED_SPEED_UP);
        saving_s = fmin(saving_s, at_stake_s(summary, hot));
        printf("%*sIt runs in the interpreter. Vectorising it could save about %s, if %d times as "
               "fast.\n",
               SUMMARY_LINE_INDENT, "", wording_seconds(saving_s).text, VECTORISED_SPEED_UP);
        return;
    }
    print_classes(hot);
    if (hot->library_comm_s > MAIN_SHARE * hot_line_mean_s(hot) ||
        hot->mean_s + hot->class_s[LEDGER_COMMUNICATION] > MAIN_SHARE * whole_s)
        print_parts(summary, &hot->line);
}

/* A finding about the machine, or a small one, leaves open where the program itself is slow. */
static bool findings_give_answer(const struct summary *summary)
{
    double notable_s = NOTABLE_SHARE * summary->profile.facts.runtime_s;
    for (size_t i = 0; i < summary->findings.count; i++) {
        const struct finding *finding = &summary->findings.list[i];
        if (finding_is_imbalance(finding) || finding->wait_line.site ||
            (finding->cause_line.site && finding->saving_s > notable_s))
            return true;
    }
    return false;
}

void summary_print_slow_lines(const struct summary *summary)
{
    const struct hot_lines *hot = &summary->hot_lines;
    if (findings_give_answer(summary) || !summary->profile.facts.complete ||
        !flops_have_real_times(&summary->profile))
        return;
    size_t most = summary->squeeze < SUMMARY_TIGHT_SQUEEZE ? MOST_LINES : 1;
    bool is_printed[MOST_HOT_LINES] = {false};
    size_t printed = 0;
    while (printed < most) {
        /* The first line is shown however small its share is. */
        double best_s = SHORTEST_S;
        if (printed)
            best_s = fmax(best_s, NOTABLE_SHARE * hot->main_thread_s);
        size_t best = hot->count;
        for (size_t i = 0; i < hot->count; i++) {
            if (!is_printed[i] && at_stake_s(summary, &hot->list[i]) > best_s) {
                best = i;
                best_s = at_stake_s(summary, &hot->list[i]);
            }
        }
        if (best == hot->count)
            break;
        if (!printed)
            printf("Most to gain in the %s, as estimated from samples:\n",
                   summary->phases.steps ? "main loop" : "run");
        printed++;
        is_printed[best] = true;
        print_slow_line(summary, &hot->list[best]);
    }
    if (printed)
        putchar('\n');
}
