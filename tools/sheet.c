#include "tools/sheet.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { PAGE_NAME_COLUMNS = 120 };

int sheet_room(const struct sheet *sheet, int text_columns)
{
    return sheet->format == SHEET_PAGE ? PAGE_NAME_COLUMNS : text_columns;
}

void sheet_say(struct sheet *sheet, const char *format, ...)
{
    char text[8192];
    if (!sheet_has_words(sheet))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *sentence = text + strspn(text, " \n");
    if (sheet->format == SHEET_TEXT)
        puts(text);
    else if (sentence[0])
        json_text(sheet->page, NULL, sentence);
}
