#include "common/shell_word.h"

#include "common/text.h"

#include <string.h>

struct shell_word shell_word(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+,:@%";
    struct shell_word word;
    /* A message spells such characters as \xNN, which only $'...' turns back. */
    text_printable(word.text, sizeof word.text, path);
    bool escapes = strcmp(word.text, path) != 0, quotes = !path[0] || path[strspn(path, plain)];
    TEXT_SET(word.text, "%s%s", escapes ? "$'" : quotes ? "'" : "", path[0] == '-' ? "./" : "");
    for (; *path; path++) {
        if (escapes && (*path == '\'' || *path == '\\'))
            TEXT_ADD(word.text, "\\%c", *path);
        else if (*path == '\'')
            TEXT_ADD(word.text, "'\\''");
        else
            TEXT_ADD(word.text, "%c", *path);
    }
    TEXT_ADD(word.text, "%s", quotes ? "'" : "");
    return word;
}
