/* This module quotes a path within a command that is printed for the user to paste into a shell. */
#pragma once

#include <limits.h>

struct shell_word {
    char text[PATH_MAX];
};

/* Quotes the path only if needed. Control characters are spelt in a way that bash and zsh read. */
struct shell_word shell_word(const char *path);
