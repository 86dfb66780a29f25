#include "common/shell_word.h"

#include "common/text.h"

#include <string.h>

struct shell_word shell_word(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+,:@%";
    struct shell_word word;
    /* A message spells control characters as \xNN, which only $'...' turns back. */
    text_printable(word.text, sizeof word.text, path);
    bool escapes = strcmp(word.text, path) != 0;
    bool quotes = !path[0] || path[strspn(path, plain)];
    word.text[0] = '\0';
    if (escapes)
        TEXT_ADD(word.text, "$'");
    else if (quotes)
        TEXT_ADD(word.text, "'");
    if (path[0] == '-')
        TEXT_ADD(word.text, "./");
    for (; *path; path++) {
        if (escapes && (*path == '\'' || *path == '\\'))
            TEXT_ADD(word.text, "\\%c", *path);
        else if (*path == '\'')
            TEXT_ADD(word.text, "'\\''");
        else
            TEXT_ADD(word.text, "%c", *path);
    }
    if (quotes)
        TEXT_ADD(word.text, "'");
    return word;
}
