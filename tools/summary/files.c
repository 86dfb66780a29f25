/* This file prints the files that the program used, and the lines that used them. */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <sys/param.h>

enum { USUAL_LINES = 12, NAME_COLUMNS = 44 };

static struct words word_subject(const struct sheet *sheet, const struct summary *summary,
                                 const struct file_row *row, bool is_line)
{
    const char *remark = "";
    if (is_line && row->within_mpi)
        remark = " [MPI-IO]";
    else if (!is_line && row->all.of[FILE_MAPPED_BYTES])
        remark = " [mapped]";
    int columns = sheet_room(sheet, NAME_COLUMNS) - (int)strlen(remark);
    struct words words;
    if (is_line)
        words = wording_fit(summary_word_place(summary, row->site, row->function).text, columns);
    else
        words = wording_path(row->path, columns);
    if (!words.text[0])
        TEXT_SET(words.text, "%s",
                 python_path_module_part(row->path) ? "imports of installed code" : "native code");
    TEXT_ADD(words.text, "%s", remark);
    return words;
}

/*
 * If a title and a label are given, the sums are those of all ranks, and stand for the whole row.
 */
static void print_sums(struct table *table, const struct file_row *row,
                       const struct file_sums *sums, const char *title, const char *label)
{
    const int64_t *of = sums->of;
    const struct cell cells[] = {
        {CELL_SECONDS(NULL, file_sums_s(&row->slowest)), .csv_key = "max_s", .heading = "max"},
        {CELL_COUNT("reads", of[FILE_READS]), .heading = "reads"},
        {CELL_BYTES("read_bytes", of[FILE_READ_BYTES]), .heading = "read"},
        {CELL_COUNT("writes", of[FILE_WRITES]), .heading = "writes"},
        {CELL_BYTES("written_bytes", of[FILE_WRITTEN_BYTES]), .heading = "written"},
        {CELL_BYTES("mapped_bytes", of[FILE_MAPPED_BYTES])},
        {CELL_COUNT("opens", of[FILE_OPENS])},
        {CELL_COUNT("stats", of[FILE_STATS])},
        {CELL_COUNT(NULL, of[FILE_OPENS] + of[FILE_STATS]), .heading = "lookups"},
        {CELL_COUNT("syncs", of[FILE_SYNCS])},
        {CELL_COUNT("others", of[FILE_OTHERS])},
        {CELL_SECONDS("time_s", file_sums_s(sums)), .csv_key = "total_s"},
        {CELL_WORDS(label), .heading = title},
    };
    TABLE_OPEN_ROW(table, "total", cells);
    table_close_row(table);
}

static void print_share(struct table *table, const struct summary *summary, const void *subject,
                        size_t position)
{
    (void)summary;
    const struct file_row *row = subject;
    print_sums(table, row, &row->by_rank[position], NULL, NULL);
}

static void print_row(struct table *table, const struct summary *summary,
                      const struct file_row *row, bool is_line)
{
    const struct function_profile *site = row->site;
    const struct cell cells[] = {
        {CELL_TEXT(NULL, is_line ? "line" : "file"), .csv_key = "kind"},
        {CELL_TEXT("path", row->path)},
        {CELL_NAME(is_line ? "file" : NULL, wording_file_of(site)), .csv_key = "file"},
        {CELL_INTEGER(is_line ? "line" : NULL, wording_line_of(site)), .csv_key = "line"},
        {CELL_TEXT("function", wording_name_of(row->function)), .is_absent = !is_line},
        {CELL_FLAG("within_mpi", row->within_mpi), .is_absent = !is_line},
        {CELL_INTEGER(NULL, row->slowest_rank), .csv_key = "slowest_rank"},
    };
    struct words label;
    if (sheet_has_words(table->sheet))
        label = word_subject(table->sheet, summary, row, is_line);
    TABLE_OPEN_ROW(table, NULL, cells);
    print_sums(table, row, &row->all,
               is_line ? "line" : "file (max is by rank, and the rest in all)", label.text);
    if (row->by_rank && table->sheet->json)
        summary_print_by_rank(table, summary, print_share, row);
    table_close_row(table);
}

static void print_table(struct sheet *sheet, const struct summary *summary, const file_rows *rows,
                        bool of_lines)
{
    static const char csv_keys[] =
        "kind,path,file,line,reads,writes,read_bytes,written_bytes,mapped_bytes,opens,stats,syncs,"
        "others,total_s,max_s,slowest_rank";
    struct table table = table_begin(sheet, of_lines ? "file_lines" : "files", csv_keys);
    table.has_inner_csv = true;
    table.of_rows = rows->count;
    for (size_t i = 0; i < summary_shown(sheet, summary, rows->count, USUAL_LINES); i++)
        print_row(&table, summary, &rows->items[i], of_lines);
    table_end(&table);
}

void summary_print_files(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    int64_t skipped = 0;
    FOR_EACH (rank, profile->ranks)
        skipped += MAX(profile->rank_rows.numbers[RANKS_io_skipped][rank->rank], 0);
    print_table(sheet, summary, &summary->files.files, false);
    print_table(sheet, summary, &summary->files.lines, true);
    if (!summary->files.files.count)
        sheet_say(sheet, "\nNo file I/O was recorded.");
    if (profile->region && summary->files.files.count)
        sheet_say(sheet, "These are the whole run's, and not the region's.");
    if (skipped)
        sheet_say(sheet,
                  "%" PRId64
                  " calls on files are not counted, such as asynchronous ones whose result "
                  "was never read.",
                  skipped);
}
