/*
 * A sheet is standard output in one of four formats. A section of a command's result is written
 * once, as sentences and tables (tools/table.h), and the sheet shows what its format has room for.
 */
#pragma once

#include "common/compiler.h"
#include "tools/json.h"

enum sheet_format { SHEET_TEXT, SHEET_PAGE, SHEET_CSV, SHEET_JSON };

struct sheet {
    enum sheet_format format;
    struct json *json; /* with SHEET_JSON; otherwise NULL, which every json_ function ignores */
    struct json *page; /* with SHEET_PAGE: an open list, whose blocks the page's script draws */
    bool has_csv_header;
};

/* Whether the sheet is for people, and so has sentences, headings and rounded figures. */
static inline bool sheet_has_words(const struct sheet *sheet)
{
    return sheet->format == SHEET_TEXT || sheet->format == SHEET_PAGE;
}

/* The room for a name that gets `text_columns` on a terminal. */
int sheet_room(const struct sheet *sheet, int text_columns);

/*
 * Prints a line of text, or a paragraph of a page, which leaves out the space that leads it. CSV
 * and JSON get nothing. The caller has made any names in it printable.
 */
void sheet_say(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2, 3);
