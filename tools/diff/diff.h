/* This header holds what mpyprof-diff's comparison found, and declares the ways of printing it. */
#pragma once

#include "analysis/comparison/changes.h"
#include "analysis/comparison/lost_scaling.h"
#include "analysis/comparison/prediction.h"
#include "tools/table.h"
#include "tools/wording.h"

/* A study follows one program at several widths. */
struct scaling_study {
    struct scaling scaling;
    struct lost_scaling lost;
    struct prediction prediction; /* its `ranks` is 0 if none was asked for */
};

struct diff {
    size_t top; /* 0: as the format sees fit */
    struct runs runs;
    ARRAY(struct changes) comparisons; /* one for each number of ranks that both sides have */
    size_t scaling_count;
    struct scaling_study studies[2];
};

void diff_print(const struct diff *diff, bool as_json);
void diff_print_changes(struct table *table, const struct diff *diff,
                        const struct changes *changes);
void diff_print_study(struct table *table, const struct scaling_study *study, size_t top);

struct html_request {
    const char *file;
    bool force;
    const char *const *paths; /* of the traces, in the order of the runs */
    const char *region;       /* or NULL */
};

/* Writes the page, for which it reads some of the traces again. */
bool diff_write_html(const struct diff *diff, const struct html_request *request,
                     struct failure *failure);

/* Returns the key of a class of line_costs.h. */
const char *diff_class_name(int cost_class);

/* The keys of the figures that are compared. */
extern const char *const diff_figure_keys[COMPARED_FIGURES];

/* These cells are what JSON says of a function, and diff_word_function gives what people read. */
#define DIFF_FUNCTION_CELLS(function) \
    {CELL_TEXT("name", (function)->name)}, \
        {CELL_TEXT("kind", function_kind((function)->kind)->name)}, \
        {CELL_NAME("module", (function)->module)}, \
    { \
        CELL_FLAG("estimated", (function)->estimated) \
    }
struct words diff_word_function(const struct function_profile *function);

/* Returns NULL if the direction is unknown. */
const char *diff_direction_name(enum direction direction);
