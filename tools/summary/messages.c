/* This file prints who sends to whom, and the sizes of the messages. */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { MATRIX_SIDE = 10, BAR_COLUMNS = 30 };

/* The headings are the first ranks of the blocks. */
static void print_matrix_row(struct table *table, int64_t from, int64_t block, int64_t side,
                             const double *bytes, const bool *sent)
{
    struct words headings[MATRIX_SIDE];
    struct words sums[MATRIX_SIDE];
    struct cell cells[MATRIX_SIDE + 1] = {
        {CELL_INTEGER(NULL, from * block), .heading = "from \\ to", .width = 9}};
    for (int64_t to = 0; to < side; to++) {
        TEXT_SET(headings[to].text, "%" PRId64, to * block);
        sums[to] = wording_bytes(bytes[to]);
        cells[to + 1] = (struct cell){CELL_FIGURE(sent[to] ? sums[to].text : "."),
                                      .heading = headings[to].text};
    }
    table_open_row(table, NULL, cells, (size_t)side + 1);
    table_close_row(table);
}

static void print_matrix(struct sheet *sheet, const struct profile *profile)
{
    int64_t ranks = profile->facts.ranks;
    int64_t block = (ranks + MATRIX_SIDE - 1) / MATRIX_SIDE;
    int64_t side = (ranks + block - 1) / block;
    double bytes[MATRIX_SIDE][MATRIX_SIDE] = {{0}};
    bool sent[MATRIX_SIDE][MATRIX_SIDE] = {{false}};
    struct rows rows = {0};
    FOR_EACH (rank, profile->ranks) {
        int64_t from = rank->rank;
        if (!profile_read(profile, TABLE_MESSAGES, from, &rows) ||
            !trace_check_range(profile->trace, TABLE_MESSAGES, &rows, MESSAGES_to, 0, ranks))
            break;
        for (size_t i = 0; i < rows.count; i++) {
            bytes[from / block][rows.numbers[MESSAGES_to][i] / block] +=
                (double)rows.numbers[MESSAGES_bytes][i];
            sent[from / block][rows.numbers[MESSAGES_to][i] / block] = true;
        }
    }
    rows_free(&rows);
    if (block > 1)
        sheet_say(sheet, "\nBytes sent point to point, by blocks of %" PRId64 " ranks", block);
    else
        sheet_say(sheet, "\nBytes sent point to point");
    struct table table = table_begin(sheet, NULL, NULL);
    table.follows_text = true;
    for (int64_t from = 0; from < side; from++)
        print_matrix_row(&table, from, block, side, bytes[from], sent[from]);
    table_end(&table);
}

static void print_pairs(struct sheet *sheet, const struct profile *profile)
{
    FOR_EACH (rank, profile->ranks) {
        if (profile->region && !rank->has_whole_timeline) {
            json_text(sheet->json, "messages", NULL);
            return;
        }
    }
    struct rows rows = {0};
    struct table table = table_begin(sheet, "messages", NULL);
    FOR_EACH (rank, profile->ranks) {
        profile_read(profile, TABLE_MESSAGES, rank->rank, &rows);
        for (size_t i = 0; i < rows.count; i++) {
            const struct cell cells[] = {
                {CELL_INTEGER("from", rank->rank)},
                {CELL_INTEGER("to", rows.numbers[MESSAGES_to][i])},
                {CELL_COUNT("count", rows.numbers[MESSAGES_count][i])},
                {CELL_BYTES("bytes", rows.numbers[MESSAGES_bytes][i])},
            };
            TABLE_PRINT_ROW(&table, cells);
        }
    }
    table_end(&table);
    rows_free(&rows);
}

void summary_print_messages(struct sheet *sheet, const struct summary *summary)
{
    if (sheet_has_words(sheet))
        print_matrix(sheet, &summary->profile);
    else
        print_pairs(sheet, &summary->profile);
}

void summary_print_message_sizes(struct sheet *sheet, const struct summary *summary)
{
    const struct replay_counts *counts = &summary->waits.replay.counts;
    int64_t most = 0;
    for (int size = 0; size < SIZE_CLASSES; size++)
        most = MAX(most, counts->sizes[size]);
    struct table table = table_begin(sheet, "message_sizes", NULL);
    for (int size = 0; size < SIZE_CLASSES; size++) {
        if (!counts->sizes[size])
            continue;
        /* The rarest size still gets one mark. */
        double marks = ceil((double)counts->sizes[size] * BAR_COLUMNS / (double)most);
        const struct cell cells[] = {
            {CELL_BYTES("from_bytes", size ? INT64_C(1) << (size - 1) : 0), .heading = "from",
             .width = 9},
            {CELL_COUNT("count", counts->sizes[size]), .heading = "messages"},
            {CELL_BYTES("bytes", counts->size_bytes[size]), .heading = "bytes"},
            {CELL_BAR(marks / BAR_COLUMNS), .heading = "sizes, of all ranks' sends on the timeline",
             .width = BAR_COLUMNS},
        };
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
}
