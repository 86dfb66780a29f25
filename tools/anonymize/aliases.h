/*
 * This module gives private names aliases such as "host2", from which nothing can be guessed. Names
 * are first collected and then numbered in alphabetical order, so that rows which are sorted by
 * name keep their order, and two traces with the same names get the same aliases.
 */
#pragma once

#include "common/array.h"
#include "common/map.h"

/* Set `prefix`, and leave the other fields 0. */
struct aliases {
    const char *prefix;
    ARRAY(char *) names;
    struct map numbers; /* from 1, by a hash of the name */
    bool is_numbered;
    bool out_of_memory;
};

/* Appends the name's alias to `text`. Until the names are numbered, it only collects the name. */
void aliases_append(struct aliases *aliases, const char *name, size_t length, char *text,
                    size_t size);
bool aliases_has(const struct aliases *aliases, const char *name, size_t length);
/* Returns false if memory ran out, now or before. */
bool aliases_number(struct aliases *aliases);
void aliases_free(struct aliases *aliases);
