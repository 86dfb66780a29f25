/*
 * This module decides what becomes of each text of a trace in an anonymous copy. A column or
 * attribute is emptied unless texts.c lists it. A path keeps only what the commands conclude from
 * it: whether it is the program's own or a package's, and which other paths it equals or shares a
 * folder with.
 */
#pragma once

#include "analysis/trace/trace.h"
#include "tools/anonymize/aliases.h"

struct texts {
    struct aliases hosts;
    struct aliases code;  /* the program's own files and modules */
    struct aliases names; /* folders and all other files */
    char own_packages[TRACE_MAX_TEXT_BYTES];
    struct map public_modules; /* 1, by a hash of the name */
};

struct cell_text {
    char text[TRACE_MAX_TEXT_BYTES + 1];
};

/* Reads the trace once, to collect its names. A failure is noted in the trace. */
bool texts_prepare(struct texts *texts, struct trace *trace);
void texts_rewrite(struct texts *texts, enum table_id table, int column, const struct rows *rows,
                   size_t row, struct cell_text *rewritten);
void texts_rewrite_facts(struct trace_facts *facts);
void texts_free(struct texts *texts);
