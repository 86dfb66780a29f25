/* This file prints the sections that only PyTorch jobs have: training steps and groups. */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>

enum { RANK_LINES = 4 };

static void print_steps(struct table *table, const struct summary *summary, const void *subject,
                        size_t position)
{
    (void)subject;
    const struct rank_profile *whole_run = &summary->profile.ranks.items[position];
    const struct rank_training *rank = &summary->training.by_rank[position];
    double steps = rank->steps ? (double)rank->steps : NAN;
    /* The time hidden is known only for the whole run. */
    double hidden_s = whole_run->hidden_s / (steps + (double)summary->training.warm_up_steps);
    double parts_s[STEP_PARTS];
    for (int part = 0; part < STEP_PARTS; part++)
        parts_s[part] = fmax(rank->parts_s[part], 0) / steps;
    /* Where communication was not seen, its time lies within the other parts. */
    if (isnan(whole_run->comm_s)) {
        parts_s[PART_COMMUNICATION] = NAN;
        hidden_s = NAN;
    }
    const struct cell cells[] = {
        {CELL_INTEGER(NULL, whole_run->rank), .heading = "rank", .width = 6},
        {CELL_SECONDS("warm_up_s", rank->steps ? rank->warm_up_s : NAN)},
        {CELL_SECONDS("step_s", rank->all_s / steps), .heading = "step", .width = 9},
        {CELL_SECONDS("data_s", parts_s[PART_DATA]), .heading = "data", .width = 9},
        {CELL_SECONDS("forward_s", parts_s[PART_FORWARD]), .heading = "forward", .width = 9},
        {CELL_SECONDS("backward_s", parts_s[PART_BACKWARD]), .heading = "backward", .width = 9},
        {CELL_SECONDS("comm_s", parts_s[PART_COMMUNICATION]), .heading = "comm", .width = 9},
        {CELL_SECONDS("optimizer_s", parts_s[PART_OPTIMIZER]), .heading = "optimizer", .width = 9},
        {CELL_SECONDS("other_s", parts_s[PART_OTHER]), .heading = "other", .width = 9},
        {CELL_SECONDS("hidden_s", hidden_s), .heading = "hidden comm", .width = 12},
    };
    TABLE_PRINT_ROW(table, cells);
}

/*
 * Of many ranks, this prints the two that block least and most. The others wait for the rank that
 * blocks least.
 */
static void print_some_ranks(struct table *table, const struct summary *summary)
{
    const struct training *training = &summary->training;
    const struct rank_training *end = training->by_rank + summary->profile.ranks.count;
    const struct rank_training *least = NULL;
    const struct rank_training *most = NULL;
    size_t known = 0;
    for (const struct rank_training *rank = training->by_rank; rank < end; rank++) {
        double comm_s = rank->parts_s[PART_COMMUNICATION];
        if (!rank->steps)
            continue;
        known++;
        if (!least || comm_s < least->parts_s[PART_COMMUNICATION])
            least = rank;
        if (!most || comm_s >= most->parts_s[PART_COMMUNICATION])
            most = rank;
    }
    bool shows_all = summary->per_rank || known <= summary_squeezed(summary, RANK_LINES);
    double warm_up_s = NAN;
    if (least)
        warm_up_s = least->warm_up_s;
    struct words remarks = {""};
    if (training->is_thinned)
        TEXT_ADD(remarks.text, ", estimated");
    if (!shows_all)
        TEXT_ADD(remarks.text, ", on the ranks that block least and most");
    sheet_say(
        table->sheet, "\nMean of %" PRId64 " training steps, after %" PRId64 " of warm-up (%s)%s:",
        training->steps, training->warm_up_steps, wording_seconds(warm_up_s).text, remarks.text);
    table->follows_text = true;
    for (const struct rank_training *rank = training->by_rank; rank < end; rank++)
        if (rank->steps && (shows_all || rank == least || rank == most))
            print_steps(table, summary, NULL, (size_t)(rank - training->by_rank));
}

void summary_print_training(struct sheet *sheet, const struct summary *summary)
{
    if (!summary->training.steps)
        return;
    json_open(sheet->json, "training", '{');
    json_count(sheet->json, "steps", summary->training.steps);
    json_count(sheet->json, "warm_up_steps", summary->training.warm_up_steps);
    struct table table = table_begin(sheet, NULL, NULL);
    if (sheet_has_words(sheet))
        print_some_ranks(&table, summary);
    else
        summary_print_by_rank(&table, summary, print_steps, NULL);
    table_end(&table);
    json_close(sheet->json, '}');
}

static void print_groups(struct sheet *sheet, const struct torch_groups *groups)
{
    struct table table = table_begin(sheet, "groups", NULL);
    FOR_EACH (group, groups->list) {
        const struct cell cells[] = {
            {CELL_NAME("name", group->name)},
            {CELL_COUNT("collectives", group->collectives)},
        };
        TABLE_OPEN_ROW(&table, NULL, cells);
        json_open(sheet->json, "members", '[');
        FOR_EACH (member, group->members)
            json_count(sheet->json, NULL, *member);
        json_close(sheet->json, ']');
        table_close_row(&table);
    }
    table_end(&table);
}

static void print_mismatch(struct sheet *sheet, const struct mismatch *mismatch)
{
    json_open(sheet->json, "mismatch", '{');
    json_name(sheet->json, "group", mismatch->group);
    json_count(sheet->json, "sequence", mismatch->sequence);
    struct table table = table_begin(sheet, "calls", NULL);
    for (size_t side = 0; side < COUNT_OF(mismatch->sides); side++) {
        const struct cell cells[] = {
            {CELL_INTEGER("rank", mismatch->sides[side].rank)},
            {CELL_TEXT("name", mismatch->sides[side].call->name)},
            {CELL_BYTES("bytes", mismatch->sides[side].bytes)},
        };
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
    json_close(sheet->json, '}');
}

void summary_json_groups(struct sheet *sheet, const struct summary *summary)
{
    const struct torch_groups *groups = &summary->wait_for_graph.groups;
    if (summary->profile.uses_torch)
        print_groups(sheet, groups);
    if (groups->mismatch.sequence)
        print_mismatch(sheet, &groups->mismatch);
}
