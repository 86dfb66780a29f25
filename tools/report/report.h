/*
 * This header joins the sections of mpyprof-report. A page is its markup, a block of JSON and its
 * script. The JSON has the summary's keys, and the keys of the sections here. Each section bounds
 * what it prints, so the page stays small.
 */
#pragma once

#include "analysis/replay/flows.h"
#include "analysis/timeline/segments.h"
#include "analysis/waits/line_causes.h"
#include "tools/json.h"
#include "tools/summary/summary.h"

enum { REPORT_MOST_RANKS_SHOWN = 32 };

struct report {
    struct summary summary;
    struct flows flows;
    struct json json;
    struct line_grid grid;
    struct line_causes causes;
    double gains_s[GRID_MOST_LINES]; /* by the grid's line */
    struct function_uses *uses;      /* by function */
    bool *shown;                     /* by rank: has a timeline and a flame graph of its own */
    bool *mentioned;                 /* by function: the page refers to it, and so needs its name */

    /*
     * These say which call paths are drawn. Any other path counts as its nearest caller that is
     * drawn.
     */
    int64_t *drawn_as; /* by position in the summary's paths; or -1 */
    bool *is_drawn;
    size_t drawn;
};

/* These functions leave any failure in the trace. */
bool report_choose_paths(struct report *report);
void report_print_paths(struct report *report);
void report_print_timelines(struct report *report);
void report_print_flows(struct report *report);
void report_print_heat(struct report *report);
void report_print_matrix(struct report *report);
void report_print_waits(struct sheet *sheet, const struct report *report);
void report_print_launches(struct report *report, struct rank_timeline *timeline, int64_t most);
