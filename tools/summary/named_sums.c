/* This file prints named tracks, and the lines that issued their work. */
#include "tools/summary/summary.h"

enum { NAMES_SHOWN = 4, PARTS_SHOWN = 2, PARTS_SHOWN_IF_ASKED = 10 };

static void print_share(struct table *table, const struct summary *summary, const void *subject,
                        size_t position)
{
    (void)summary;
    const struct named_sum *sum = subject;
    const struct cell cells[] = {{CELL_SECONDS("time_s", (double)sum->by_rank[position] / 1e9)}};
    TABLE_PRINT_ROW(table, cells);
}

static void print_part(struct table *table, const struct sum_part *part)
{
    static const struct function_profile no_call = {.name = "<no call>"};
    const struct function_profile *const *path = part->path.functions;
    struct words label = {"  "};
    if (part->path.count > 1)
        TEXT_ADD(label.text, "%s > ",
                 wording_fit(path[1]->name, sheet_room(table->sheet, 22)).text);
    TEXT_ADD(label.text, "%s",
             wording_site(part->path.count ? path[0] : &no_call, part->site).text);
    const struct cell cells[] = {
        PLACE_CELLS(part->site),
        {CELL_TEXT(NULL, part->path.count ? path[0]->name : NULL), .csv_key = "function"},
        {CELL_SECONDS("total_s", (double)part->value / 1e9), .csv_key = "total", .heading = ""},
        {CELL_WORDS(label.text), .heading = ""},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    json_open(table->sheet->json, "path", '[');
    for (size_t depth = part->path.count; depth-- > 0;)
        json_text(table->sheet->json, NULL, path[depth]->name);
    json_close(table->sheet->json, ']');
    table_close_row(table);
}

static void print_sum(struct table *table, const struct summary *summary,
                      const struct named_sum *sum)
{
    struct sheet *sheet = table->sheet;
    size_t usual_parts = PARTS_SHOWN;
    if (summary->by_metric || sheet->page)
        usual_parts = PARTS_SHOWN_IF_ASKED;
    const struct cell cells[] = {
        {CELL_TEXT(NULL, "track"), .csv_key = "kind"},
        {CELL_SECONDS("total_s", (double)sum->total / 1e9), .heading = "in all"},
        {CELL_TEXT("name", sum->name), .heading = "track, and the lines that issued its work",
         .width = 80},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    if (summary->per_rank && sheet->json)
        summary_print_by_rank(table, summary, print_share, sum);
    json_open(sheet->json, "lines", '[');
    for (size_t i = 0; i < summary_shown(sheet, summary, sum->parts.count, usual_parts); i++)
        print_part(table, &sum->parts.items[i]);
    json_close(sheet->json, ']');
    table_close_row(table);
}

void summary_print_named_sums(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    const named_sums *sums = &summary->tracks;
    size_t shown = sums->count;
    if (sheet->format == SHEET_TEXT && !summary->by_metric) {
        /* gloo's track says little that the table of its calls does not, and GPUs have their own.
         */
        if (profile->uses_gpu || (profile->uses_torch && sums->count <= 1))
            return;
        shown = summary_shown(sheet, summary, sums->count, NAMES_SHOWN);
    }
    if (summary->most_rows && shown > summary->most_rows)
        shown = summary->most_rows;
    struct table table = table_begin(sheet, "tracks", "kind,name,function,file,line,total");
    table.has_inner_csv = true;
    for (size_t i = 0; i < shown; i++)
        print_sum(&table, summary, &sums->items[i]);
    table_end(&table);
    if (sums->count > shown)
        sheet_say(sheet, "(%zu more; --metrics shows all)", sums->count - shown);
    if (summary->by_metric && !sums->count)
        sheet_say(sheet, "\nNo named track was recorded.");
}
