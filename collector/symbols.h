/* What a library's symbols and debug information say about an address in its file. */
#pragma once

#include "format/trace_schema.h"

enum { SYMBOLS_MOST_INLINES = 16 };

struct symbol {
    char name[TRACE_MAX_TEXT_BYTES], file[TRACE_MAX_TEXT_BYTES]; /* empty if unknown */
    int line;
};

struct symbols;

/*
 * Takes the file at `path`, or by its name in one of the `folders` (each after a colon), if it has
 * that build id. Debug files are sought by build id and debuglink, there and in the usual places,
 * and from debuginfod if DEBUGINFOD_URLS is set. NULL if nothing is found.
 */
struct symbols *symbols_open(const char *path, const char *build_id, const char *folders);
void symbols_close(struct symbols *symbols);
enum symbols_found symbols_found(struct symbols *symbols);

/* For every address, before symbols_function is first called. False when out of memory. */
bool symbols_expect(struct symbols *symbols, uint64_t address);
/* The name of the function that holds the address. */
void symbols_function(struct symbols *symbols, uint64_t address, struct symbol *function);
/* Adds where it is defined. */
void symbols_definition(struct symbols *symbols, uint64_t address, struct symbol *function);
/* The line of the address itself, with no name. */
void symbols_line(struct symbols *symbols, uint64_t address, struct symbol *line);
/* The functions inlined there, outermost first. Returns how many. */
int symbols_inlines(struct symbols *symbols, uint64_t address,
                    struct symbol inlines[SYMBOLS_MOST_INLINES]);
