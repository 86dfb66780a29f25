/*
 * This header holds what mpyprof-summary was asked for and what the analysis found, and declares
 * the ways of printing it.
 */
#pragma once

#include "analysis/findings/findings.h"
#include "analysis/ledger/hot_lines.h"
#include "analysis/ledger/time_split.h"
#include "analysis/lines/lines.h"
#include "analysis/totals/call_paths.h"
#include "analysis/totals/named_sums.h"
#include "analysis/totals/verdict.h"
#include "analysis/waits/wait_for_graph.h"
#include "analysis/what_if/predictions.h"
#include "analysis/workers/cores.h"
#include "analysis/workers/python_threads.h"
#include "analysis/workers/teams.h"
#include "tools/table.h"
#include "tools/wording.h"

struct summary {
    const char *rank_list;
    const char *region;
    const char *flops_from;
    size_t top; /* 0: as the format sees fit */
    bool per_rank;
    bool tree;
    bool by_line;
    bool roofline;
    bool by_wait;
    bool by_message;
    bool by_metric;
    bool by_gpu;
    bool by_file;
    bool by_memory;
    bool by_ledger;
    bool by_task;
    int64_t asked_workers; /* with --what-if workers=N, or 0 */
    size_t ledger_ranks;   /* the most that the ledger covers; 0 for the usual few */
    size_t squeeze; /* how many rows each table of the text gives up, so that all fit one screen */
    bool with_each_rank;
    const struct process_group *group;    /* that analyses waits together; only its rank 0 prints */
    size_t most_rows;                     /* in the lists of lines and tracks; 0 for all */
    const char *asked[MOST_USER_CHANGES]; /* with --what-if, as they were typed */
    size_t asked_count;
    struct changes changes; /* those asked for, and then others that the replay tries */
    struct profile profile;
    struct verdict verdict;
    struct roles roles;
    struct phases phases;
    struct slowdown slowdown;
    struct training training;
    struct gpu gpu;
    struct file_use files;
    struct memory_use memory;
    struct pools pools;
    struct python_threads python_threads;
    struct thread_use threads;
    struct cores cores;
    struct teams teams;
    struct waits waits;
    struct findings findings;
    struct user_lines *user_lines;
    struct user_line verdict_line;
    struct ledger ledger;
    struct hot_lines hot_lines;
    struct wait_for_graph wait_for_graph;
    named_sums tracks;
    call_paths paths;        /* with `tree` */
    struct lines lines;      /* with `by_line`, and of a sampled run */
    struct time_split split; /* of a sampled run */
};

/* Prints a paragraph, with its further lines indented as far as `mark` is long. */
void summary_print_wrapped(const char *mark, const char *text);

/*
 * summary_begin finds all that the totals tell, and summary_explain then finds the waits and the
 * findings. Free the summary even if either fails.
 */
bool summary_begin(struct summary *summary, struct trace *trace);
bool summary_explain(struct summary *summary, enum wait_effort effort,
                     struct replay_observer observer);
void summary_free(struct summary *summary);

/*
 * Each of these prints to standard output. A failure to read more of the trace is left in the
 * trace.
 */
void summary_print_text(const struct summary *summary);
void summary_print_json(const struct summary *summary);

/* Each section shows on any sheet what that format has of it. */
typedef void summary_section(struct sheet *sheet, const struct summary *summary);
summary_section summary_print_verdict;
/* A merged trace has this section in place of the verdict. */
summary_section summary_print_programs;
summary_section summary_print_work;
summary_section summary_print_threads;
summary_section summary_print_phases;
summary_section summary_print_ranks;
summary_section summary_print_training;
summary_section summary_print_pools;
summary_section summary_print_gpu;
summary_section summary_print_samples;
summary_section summary_print_files;
summary_section summary_print_memory;
summary_section summary_print_ledger;
summary_section summary_print_tree;
summary_section summary_print_lines;
summary_section summary_print_hot_spots;
summary_section summary_print_roofline;
summary_section summary_print_waits;
/*
 * These two are the first and the last part of summary_print_waits, which names the causes between
 * them.
 */
summary_section summary_print_wait_sites;
summary_section summary_print_rounds;
summary_section summary_print_messages;
summary_section summary_print_message_sizes;
summary_section summary_print_hot_lines;
summary_section summary_print_functions;
summary_section summary_print_mpi_calls;
summary_section summary_print_named_sums;
summary_section summary_print_notes;
summary_section summary_print_matching;
summary_section summary_print_sample_notes;
summary_section summary_print_counters;
/* Only the text has these sections. */
void summary_print_findings(const struct summary *summary);
void summary_print_slow_lines(const struct summary *summary);
void summary_print_groups(const struct summary *summary);
void summary_print_what_if(const struct summary *summary);
/* Only JSON has these sections. */
summary_section summary_json_run;
summary_section summary_json_thread_factors;
summary_section summary_json_cores;
summary_section summary_json_findings;
summary_section summary_json_what_if;
summary_section summary_json_groups;
void summary_json_memory_curve(struct json *json, const struct profile *profile, int64_t rank);
/* Prints null if the line is not known. */
void summary_json_user_line(struct json *json, const char *key, const struct summary *summary,
                            const struct user_line *line);

/* These are the cells "file" and "line" of a function or a site, which may be NULL. */
#define PLACE_CELLS(place) \
    {CELL_NAME("file", wording_file_of(place))}, \
    { \
        CELL_INTEGER("line", wording_line_of(place)) \
    }

/* Prints a row about `subject` for each rank. JSON gets lists, with null for a missing rank. */
typedef void rank_row_printer(struct table *table, const struct summary *summary,
                              const void *subject, size_t position);
void summary_print_by_rank(struct table *table, const struct summary *summary,
                           rank_row_printer *print, const void *subject);

/* Returns what the run would gain in one of the scenarios, or NaN. */
double summary_gain_s(const struct summary *summary, const struct hot_line *hot);

/* A finding has two lines of text, which the JSON has too. */
struct finding_text {
    char evidence[512];
    char advice[256];
};

struct finding_text summary_word_finding(const struct finding *finding);
/* Words the lines beneath a finding. Returns how many there are. */
enum { MOST_FINDING_LINES = 3 };
size_t summary_word_finding_lines(const struct summary *summary, const struct finding *finding,
                                  struct words lines[MOST_FINDING_LINES]);
/*
 * Returns words such as "run.py:11 f.create_dataset(...) > h5py make_new_dset", with any `note` at
 * the right margin, to be printed after `indent` columns. A callee that does not fit goes on a
 * second row.
 */
struct words summary_word_line(const struct summary *summary, const struct user_line *line,
                               const char *callee, const char *note, int indent);
/* Returns words such as "run.py:11 f.write(...)", or else the function. Either may be NULL. */
struct words summary_word_place(const struct summary *summary, const struct function_profile *site,
                                const struct function_profile *function);
/*
 * This is summary_word_line without a note, except that a page has room for all of it in one row.
 */
struct words summary_word_line_on(const struct sheet *sheet, const struct summary *summary,
                                  const struct user_line *line, const char *callee, int indent);
/*
 * Says since when the run has slowed, by how much and why. There is advice only where the machine
 * is the cause.
 */
struct finding_text summary_word_slowdown(const struct slowdown *slowdown);
/* Returns words such as "used 1.9 of 2 cores". */
struct words summary_word_cores(const struct summary *summary);
/* Returns words such as "in native code". */
const char *summary_word_class(enum ledger_class time_class);
/* Names a cause of waiting by its function and that function's caller. */
struct words summary_word_cause(const struct summary *summary, const struct cause *cause);
/* Names a native function, or its library if the function has no name. */
struct words summary_word_native(const struct function_profile *native);
/* Returns the command line of a rank of a merged trace. It is empty for any other trace. */
struct words summary_word_command(const struct profile *profile, int64_t rank);
/* Says what a line led to. The words are empty if nothing is known. */
struct words summary_word_callee(const struct user_line *line);
/* Says what a line led to, where that was a library's call from `site`. */
struct words summary_word_call(const struct user_line *line, const struct function_profile *call,
                               const struct function_profile *site);

enum { SUMMARY_COLUMNS = 100, SUMMARY_LINE_INDENT = 5, SUMMARY_TIGHT_SQUEEZE = 6 };

static inline bool summary_is_sampled(const struct summary *summary)
{
    return summary->profile.facts.mode & MODE_SAMPLE;
}

/* Returns what the tables call the time that is not useful. */
static inline const char *summary_comm_name(const struct profile *profile)
{
    return profile->uses_torch ? "comm" : "MPI";
}

/* Returns how many lines a table of the text gets. */
static inline size_t summary_limit(const struct summary *summary, size_t usual)
{
    if (summary->top)
        return summary->top;
    return usual;
}

/* Returns how many lines a table of the first screen gets. Squeezing leaves it at least two. */
static inline size_t summary_squeezed(const struct summary *summary, size_t usual)
{
    size_t lines = 2;
    if (usual > summary->squeeze + 2)
        lines = usual - summary->squeeze;
    return summary_limit(summary, lines);
}

/* Returns how many of `count` rows a table gets. CSV and JSON get them all. */
static inline size_t summary_shown(const struct sheet *sheet, const struct summary *summary,
                                   size_t count, size_t usual)
{
    size_t limit = summary_limit(summary, usual);
    if (sheet_has_words(sheet) && limit < count)
        return limit;
    return count;
}
