/*
 * This module finds what a library's symbols and debug information say about an address in its
 * file.
 */
#pragma once

#include "format/trace_schema.h"

enum { SYMBOLS_MOST_INLINES = 16 };

struct symbol {
    char name[TRACE_MAX_TEXT_BYTES]; /* empty if unknown */
    char file[TRACE_MAX_TEXT_BYTES]; /* empty if unknown */
    int line;
};

struct symbols;

/*
 * Opens the file at `path`, or a file of its name in one of the `folders` (each after a colon), if
 * the file has `build_id`. Debug files are sought by build id and debuglink, in those folders and
 * in the usual places, and from debuginfod if DEBUGINFOD_URLS is set. Returns NULL if nothing is
 * found.
 */
struct symbols *symbols_open(const char *path, const char *build_id, const char *folders);
void symbols_close(struct symbols *symbols);
enum symbols_found symbols_found(struct symbols *symbols);

/*
 * Call this for every address, before the first call of symbols_function. Returns false when out of
 * memory.
 */
bool symbols_expect(struct symbols *symbols, uint64_t address);
/* Finds the name of the function that holds the address. */
void symbols_function(struct symbols *symbols, uint64_t address, struct symbol *function);
/* Adds the file and line where the function is defined. */
void symbols_definition(struct symbols *symbols, uint64_t address, struct symbol *function);
/* Finds the line of the address itself, with no name. */
void symbols_line(struct symbols *symbols, uint64_t address, struct symbol *line);
/* Lists the functions that are inlined at the address, outermost first. Returns their number. */
int symbols_inlines(struct symbols *symbols, uint64_t address,
                    struct symbol inlines[SYMBOLS_MOST_INLINES]);
