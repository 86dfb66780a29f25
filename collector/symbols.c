#include "collector/symbols.h"

#include "collector/symbol_search.h"
#include "common/file.h"
#include "common/readable_name.h"
#include "common/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

struct symbols {
    Dwfl *session;
    Dwfl_Module *module;
    Dwfl_Callbacks callbacks;
    char search[4 * PATH_MAX];
    char *search_address;
    uint8_t build_id[64];
    int build_id_bytes;
    struct symbol_search functions;
    bool has_searched;
};

static bool begin(struct symbols *symbols)
{
    dwfl_end(symbols->session);
    symbols->module = NULL;
    return (symbols->session = dwfl_begin(&symbols->callbacks));
}

/* Another build's symbols would be wrong, not merely missing. */
static bool try_file(struct symbols *symbols, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !begin(symbols))
        return false;
    symbols->module = dwfl_report_elf(symbols->session, path, path, -1, 0, true);
    if (!symbols->module)
        return false;
    dwfl_report_end(symbols->session, NULL, NULL);
    const unsigned char *bits;
    GElf_Addr unused;
    dwfl_module_getelf(symbols->module, &unused);
    int bytes = dwfl_module_build_id(symbols->module, &bits, &unused);
    return bytes == symbols->build_id_bytes &&
           (!bytes || memcmp(bits, symbols->build_id, (size_t)bytes) == 0);
}

static bool try_folders(struct symbols *symbols, const char *path, const char *folders)
{
    const char *folder = folders + strspn(folders, ":");
    while (*folder) {
        size_t length = strcspn(folder, ":");
        for (int debug = 0; debug < 2; debug++) {
            char candidate[PATH_MAX];
            TEXT_SET(candidate, "%.*s/%s%s", (int)length, folder, path_base(path),
                     debug ? ".debug" : "");
            if (try_file(symbols, candidate))
                return true;
        }
        folder += length;
        folder += strspn(folder, ":");
    }
    return false;
}

/* This serves a trace that is read on another machine. A library's addresses begin at 0. */
static bool try_build_id(struct symbols *symbols, const char *path)
{
    if (!symbols->build_id_bytes || !begin(symbols))
        return false;
    symbols->module = dwfl_report_module(symbols->session, path, 0, UINT64_C(1) << 40);
    if (!symbols->module)
        return false;
    dwfl_module_report_build_id(symbols->module, symbols->build_id, (size_t)symbols->build_id_bytes,
                                0);
    dwfl_report_end(symbols->session, NULL, NULL);
    GElf_Addr bias;
    return dwfl_module_getelf(symbols->module, &bias) && !bias;
}

static int find_program(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        char **path, Elf **elf)
{
    int file = dwfl_build_id_find_elf(module, data, name, base, path, elf);
    if (file >= 0 || *elf)
        return file;
    return dwfl_standard_find_debuginfo(module, data, name, base, NULL, NULL, 0, path);
}

struct symbols *symbols_open(const char *path, const char *build_id, const char *folders)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (!symbols)
        return NULL;
    for (; build_id[0] && build_id[1] && symbols->build_id_bytes < (int)sizeof symbols->build_id;
         build_id += 2)
        symbols->build_id[symbols->build_id_bytes++] =
            (uint8_t)strtoul((char[]){build_id[0], build_id[1], 0}, NULL, 16);
    TEXT_SET(symbols->search, ":.debug:/usr/lib/debug%s", folders);
    symbols->search_address = symbols->search;
    symbols->callbacks = (Dwfl_Callbacks){find_program, dwfl_standard_find_debuginfo,
                                          dwfl_offline_section_address, &symbols->search_address};
    if (try_folders(symbols, path, folders) || try_file(symbols, path) ||
        try_build_id(symbols, path))
        return symbols;
    symbols_close(symbols);
    return NULL;
}

void symbols_close(struct symbols *symbols)
{
    dwfl_end(symbols->session);
    free(symbols->functions.sought.items);
    free(symbols);
}

enum symbols_found symbols_found(struct symbols *symbols)
{
    Dwarf_Addr bias;
    return dwfl_module_getdwarf(symbols->module, &bias) ? SYMBOLS_LINES : SYMBOLS_NAMES;
}

/* Some compilers leave out the table that leads from an address to its unit. */
static Dwarf_Die *unit_at(struct symbols *symbols, uint64_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(symbols->module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(symbols->module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

/* Lists the scopes innermost first, and as they lie in the code. The caller frees the list. */
static int scopes_at(struct symbols *symbols, uint64_t address, Dwarf_Die **scopes)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(symbols, address, &bias);
    Dwarf_Die *lexical = NULL;
    *scopes = NULL;
    int count = 0;
    if (unit && dwarf_getscopes(unit, address - bias, &lexical) > 0)
        count = dwarf_getscopes_die(lexical, scopes);
    free(lexical);
    return MAX(count, 0);
}

static void place_definition(Dwarf_Die *scope, struct symbol *symbol)
{
    const char *file = dwarf_decl_file(scope);
    if (file && dwarf_decl_line(scope, &symbol->line) == 0)
        TEXT_SET(symbol->file, "%s", file);
}

bool symbols_expect(struct symbols *symbols, uint64_t address)
{
    return symbol_search_add(&symbols->functions, address);
}

void symbols_function(struct symbols *symbols, uint64_t address, struct symbol *function)
{
    *function = (struct symbol){""};
    if (!symbols->has_searched)
        symbol_search_run(&symbols->functions, symbols->module);
    symbols->has_searched = true;
    const char *name = symbol_search_name(&symbols->functions, address);
    if (name)
        readable_name(function->name, sizeof function->name, name);
}

void symbols_definition(struct symbols *symbols, uint64_t address, struct symbol *function)
{
    Dwarf_Die *scopes;
    for (int i = 0, count = scopes_at(symbols, address, &scopes); i < count && !function->file[0];
         i++)
        if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram)
            place_definition(&scopes[i], function);
    free(scopes);
}

void symbols_line(struct symbols *symbols, uint64_t address, struct symbol *line)
{
    *line = (struct symbol){""};
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(symbols, address, &bias);
    if (!unit)
        return;
    Dwarf_Line *row = dwarf_getsrc_die(unit, address - bias);
    if (!row)
        return;
    const char *file = dwarf_linesrc(row, NULL, NULL);
    if (file && dwarf_lineno(row, &line->line) == 0)
        TEXT_SET(line->file, "%s", file);
}

int symbols_inlines(struct symbols *symbols, uint64_t address,
                    struct symbol inlines[SYMBOLS_MOST_INLINES])
{
    Dwarf_Die *scopes;
    int found = 0;
    for (int i = scopes_at(symbols, address, &scopes); i-- > 0 && found < SYMBOLS_MOST_INLINES;) {
        Dwarf_Attribute attribute;
        const char *name =
            dwarf_formstring(dwarf_attr_integrate(&scopes[i], DW_AT_linkage_name, &attribute));
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        if (!name)
            name = dwarf_diename(&scopes[i]);
        if (!name)
            continue;
        struct symbol *symbol = &inlines[found++];
        *symbol = (struct symbol){""};
        readable_name(symbol->name, sizeof symbol->name, name);
        place_definition(&scopes[i], symbol);
    }
    free(scopes);
    return found;
}
