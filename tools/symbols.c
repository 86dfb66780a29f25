/* mpyprof-symbols names a trace's native functions. The library and mpyprof-recover run it too. */
#include "collector/symbols.h"
#include "analysis/trace/trace.h"
#include "collector/trace_update.h"
#include "common/file.h"
#include "common/map.h"
#include "common/readable_name.h"
#include "tools/cli.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct cli_option options[] = {
    {'s', "search", "DIR", "also look here for libraries and debug files; may be repeated"},
    {'l', "local", NULL, "do not ask the servers in DEBUGINFOD_URLS"},
    {'q', "quiet", NULL, "do not list the libraries"},
};
static const struct cli cli = {
    "mpyprof-symbols", "", options, COUNT_OF(options),
    "Usage: mpyprof-symbols [OPTION]... TRACE\n"
    "Add the names, lines and inlined functions of native code to a sampled trace.\n"};

struct naming {
    struct trace_names names;
    struct map inlined; /* row + 1, by library and name */
    ARRAY(char *) texts;
    char folders[2 * PATH_MAX];
    bool names_only; /* set as a job that sampled only lines ends, since DWARF can take seconds */
    bool quiet;
    bool changed;
    bool out_of_memory;
};

static struct symbol inlines[SYMBOLS_MOST_INLINES];

static const char *keep(struct naming *naming, const char *text)
{
    char *copy = strdup(text);
    if (copy && ARRAY_PUSH(naming->texts, copy))
        return copy;
    free(copy);
    naming->out_of_memory = true;
    return "";
}

static void take(struct naming *naming, struct function_row *row, const struct symbol *symbol)
{
    if (symbol->name[0])
        row->name = keep(naming, symbol->name);
    if (symbol->file[0] && !row->file[0]) {
        row->file = keep(naming, symbol->file);
        row->line = symbol->line;
    }
}

static void add_inlines(struct naming *naming, struct symbols *symbols, size_t address_row,
                        const struct function_row *library)
{
    struct trace_names *names = &naming->names;
    int count =
        symbols_inlines(symbols, (uint64_t)names->functions.items[address_row].address, inlines);
    for (int i = 0; i < count && !naming->out_of_memory; i++) {
        uint64_t key =
            hash_text(hash_text((uint64_t)library->library, inlines[i].name), inlines[i].file);
        if (!map_get(&naming->inlined, key)) {
            struct function_row row = {.kind = FUNCTION_NATIVE,
                                       .name = "",
                                       .file = "",
                                       .module = library->module,
                                       .line = 0,
                                       .library = library->library,
                                       .address = 0};
            take(naming, &row, &inlines[i]);
            naming->out_of_memory |= !ARRAY_PUSH(names->functions, row) ||
                                     !map_put(&naming->inlined, key, names->functions.count);
        }
        naming->out_of_memory |= !ARRAY_PUSH(
            names->inlines,
            (struct inline_row){(int64_t)address_row, (int64_t)map_get(&naming->inlined, key) - 1});
    }
}

static void name_rows(struct naming *naming, struct symbols *symbols,
                      const struct function_row *library)
{
    FOR_EACH (row, naming->names.functions)
        if (row->library == library->library && row->kind != FUNCTION_LIBRARY &&
            row->kind != FUNCTION_ADDRESS && !symbols_expect(symbols, (uint64_t)row->address))
            naming->out_of_memory = true;
    for (size_t i = 0, count = naming->names.functions.count; i < count; i++) {
        struct function_row *row = &naming->names.functions.items[i];
        struct symbol symbol;
        if (row->library != library->library)
            continue;
        if (row->kind == FUNCTION_LIBRARY) {
            if (naming->names_only)
                row->line = SYMBOLS_NAMES;
            else
                row->line = symbols_found(symbols);
            continue;
        }
        /* A site keeps its Python line, if it has one, and gets the native caller's name. */
        if (row->kind != FUNCTION_NATIVE) {
            symbols_line(symbols, (uint64_t)row->address, &symbol);
            take(naming, row, &symbol);
        }
        if (row->kind == FUNCTION_ADDRESS) {
            add_inlines(naming, symbols, i, library);
            continue;
        }
        symbols_function(symbols, (uint64_t)row->address, &symbol);
        if (!naming->names_only)
            symbols_definition(symbols, (uint64_t)row->address, &symbol);
        if (row->kind != FUNCTION_NATIVE) {
            int inlined = symbols_inlines(symbols, (uint64_t)row->address, inlines);
            if (inlined)
                symbol = inlines[inlined - 1];
            symbol.file[0] = '\0';
        }
        take(naming, row, &symbol);
    }
    naming->changed = true;
}

/* What an earlier run has found stays, so a machine without the files loses nothing. */
static void name_libraries(struct naming *naming)
{
    static const char *const findings[] = {"no file", "no debug information",
                                           "names, lines and inlined functions"};
    for (size_t i = 0, count = naming->names.functions.count; i < count; i++) {
        struct function_row library = naming->names.functions.items[i];
        if (library.kind != FUNCTION_LIBRARY)
            continue;
        struct symbols *symbols = NULL;
        if (library.line != SYMBOLS_LINES)
            symbols = symbols_open(library.file, library.name, naming->folders);
        if (symbols) {
            name_rows(naming, symbols, &library);
            symbols_close(symbols);
        }
        char path[PATH_MAX];
        text_printable(path, sizeof path, library.file);
        if (!naming->quiet)
            printf("%s: %s\n", path,
                   findings[(uint64_t)naming->names.functions.items[i].line % COUNT_OF(findings)]);
    }
}

static bool read_names(struct trace *trace, struct trace_names *names, struct rows *functions)
{
    struct rows known = {0};
    bool well = trace_read(trace, TABLE_FUNCTIONS, 0, trace->rows[TABLE_FUNCTIONS], functions) &&
                trace_read(trace, TABLE_INLINES, 0, trace->rows[TABLE_INLINES], &known);
    int64_t *const *column = functions->numbers;
    for (size_t i = 0; i < functions->count && well; i++)
        well = ARRAY_PUSH(names->functions,
                          (struct function_row){.kind = column[FUNCTIONS_kind][i],
                                                .name = rows_text(functions, FUNCTIONS_name, i),
                                                .file = rows_text(functions, FUNCTIONS_file, i),
                                                .module = rows_text(functions, FUNCTIONS_module, i),
                                                .line = column[FUNCTIONS_line][i],
                                                .library = column[FUNCTIONS_library][i],
                                                .address = column[FUNCTIONS_address][i]});
    for (size_t i = 0; i < known.count && well; i++)
        well = ARRAY_PUSH(names->inlines, (struct inline_row){known.numbers[INLINES_address][i],
                                                              known.numbers[INLINES_function][i]});
    rows_free(&known);
    return well || trace_out_of_memory(trace);
}

static bool has_name(int file, const char *path)
{
    struct stat own;
    struct stat there;
    return fstat(file, &own) == 0 && stat(path, &there) == 0 && own.st_dev == there.st_dev &&
           own.st_ino == there.st_ino;
}

/* Returns a descriptor of the same file, or -1. A job may take the name between the two opens. */
static int open_trace_and_file(struct trace *trace, const char *path)
{
    enum { ATTEMPTS = 100 };
    for (int attempt = 1;; attempt++) {
        int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        bool opened = trace_open(trace, path);
        if (opened && has_name(file, path))
            return file;
        if (file >= 0)
            close(file);
        if (opened && attempt == ATTEMPTS)
            failure_set(&trace->failure, "cannot open %s: other jobs keep replacing it", path);
        if (!opened || attempt == ATTEMPTS)
            return -1;
        trace_close(trace);
    }
}

int main(int argc, char **argv)
{
    static struct naming naming;
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        char folder[PATH_MAX];
        switch (option) {
        case 'q':
            naming.quiet = true;
            break;
        case 'l':
            unsetenv("DEBUGINFOD_URLS");
            break;
        case 's':
            if (!realpath(optarg, folder))
                cli_usage_error(&cli, "cannot search %s: %s", optarg, strerror(errno));
            TEXT_ADD(naming.folders, ":%s", folder);
            break;
        }
    }
    signal(SIGXFSZ, SIG_IGN);
    dlopen(READABLE_NAME_LIBRARY, RTLD_LAZY);
    /* After a failed write, HDF5's own clean-up at exit can crash. */
    H5dont_atexit();
    struct trace trace;
    struct rows functions = {0};
    const char *path = cli_only_operand(&cli, argc, argv, "trace");
    SCOPED_FILE file = open_trace_and_file(&trace, path);
    bool well = file >= 0 && read_names(&trace, &naming.names, &functions);
    trace_close(&trace);
    naming.names_only = naming.quiet && !(trace.facts.mode & MODE_SAMPLE);
    if (well && !(trace.facts.mode & MODE_SAMPLE) && !trace.rows[TABLE_LINE_SAMPLES] &&
        !naming.quiet)
        failure_set(&trace.failure,
                    "%s has no native code in it: it was not recorded with MPYPROF_MODE=sample",
                    trace.path);
    else if (well)
        name_libraries(&naming);
    if (naming.out_of_memory)
        trace_out_of_memory(&trace);
    else if (naming.changed)
        trace_update_names(path, file, &naming.names, &trace.failure);
    rows_free(&functions);
    return cli_finish(&trace.failure);
}
