#include "common/rank_list.h"

#include "common/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char separators[] = ", \t\r\n";

static bool take_number(const char **cursor, long *number)
{
    *cursor += strspn(*cursor, " ");
    if (**cursor < '0' || **cursor > '9')
        return false;
    char *end;
    *number = strtol(*cursor, &end, 10);
    *cursor = end + strspn(end, " ");
    return *number < INT_MAX;
}

static bool take_range(const char **cursor, long *first, long *last)
{
    *cursor += strspn(*cursor, separators);
    if (!take_number(cursor, first))
        return false;
    *last = *first;
    if (**cursor == '-') {
        ++*cursor;
        if (!take_number(cursor, last))
            return false;
    }
    *cursor += strspn(*cursor, separators);
    return *first <= *last;
}

long rank_list_highest(const char *list)
{
    long highest = -1;
    long first;
    long last;
    while (*list) {
        if (!take_range(&list, &first, &last))
            return -1;
        if (last > highest)
            highest = last;
    }
    return highest;
}

bool rank_list_contains(const char *list, long rank)
{
    long first;
    long last;
    while (take_range(&list, &first, &last))
        if (first <= rank && rank <= last)
            return true;
    return false;
}

void rank_list_format(char *list, size_t size, const bool *included, size_t count)
{
    list[0] = '\0';
    for (size_t i = 0; i < count; i++) {
        if (!included[i])
            continue;
        size_t first = i;
        while (i + 1 < count && included[i + 1])
            i++;
        char range[48];
        TEXT_SET(range, "%s%zu", list[0] ? "," : "", first);
        if (i > first)
            TEXT_ADD(range, "-%zu", i);
        if (strlen(list) + strlen(range) + sizeof ",..." > size) {
            text_append(list, size, ",...");
            return;
        }
        text_append(list, size, "%s", range);
    }
}
