#include "tools/anonymize/texts.h"

#include "analysis/lines/own_code.h"
#include "common/file.h"
#include "common/python_paths.h"
#include "common/secrets.h"
#include "common/source_file.h"
#include "tools/wording.h"

#include <string.h>
#include <sys/param.h>

enum { ROWS_AT_ONCE = 4096 };

/* A text on its way into the copy. */
struct rewriting {
    struct texts *texts;
    const struct rows *rows;
    size_t row;
    struct cell_text *to;
};

static void add_text(struct rewriting *rewriting, const char *text, size_t length)
{
    TEXT_ADD(rewriting->to->text, "%.*s", (int)length, text);
}

static void add_alias(struct rewriting *rewriting, struct aliases *aliases, const char *name,
                      size_t length)
{
    if (length)
        aliases_append(aliases, name, length, rewriting->to->text, sizeof rewriting->to->text);
}

static bool is_among(const char *const *list, const char *word, size_t length)
{
    for (; *list; list++)
        if (strlen(*list) == length && memcmp(*list, word, length) == 0)
            return true;
    return false;
}

static void keep(struct rewriting *rewriting, const char *text)
{
    add_text(rewriting, text, strlen(text));
}

static void rewrite_host(struct rewriting *rewriting, const char *host)
{
    add_alias(rewriting, &rewriting->texts->hosts, host, strlen(host));
}

/*
 * Adds one name from between a path's slashes. The name keeps an extension that says what kind of
 * code it is.
 */
static void add_path_part(struct rewriting *rewriting, struct aliases *aliases, const char *part,
                          size_t length)
{
    static const char *const common[] = {
        "*",           ".", "..", "bin", "lib", "lib64", "site-packages", "dist-packages",
        "__init__.py", NULL};
    static const char *const extensions[] = {".py",  ".pyx", ".c",   ".cc",
                                             ".cpp", ".h",   ".f90", NULL};
    if (is_among(common, part, length)) {
        add_text(rewriting, part, length);
        return;
    }
    const char *dot = memrchr(part, '.', length);
    size_t stem = length;
    if (dot && is_among(extensions, dot, (size_t)(part + length - dot)))
        stem = (size_t)(dot - part);
    if (text_starts_with(part, "python3") && part[length] == '/')
        keep(rewriting, "python3-");
    add_alias(rewriting, aliases, part, stem);
    add_text(rewriting, part + stem, length - stem);
}

/*
 * Returns the part of a path that is the same for everyone, because it lies within the standard
 * library or another's package. Returns NULL for the user's own code.
 */
static const char *public_part(const struct texts *texts, const char *path)
{
    if (python_code_is_own(path, "", texts->own_packages))
        return NULL;
    return python_path_module_part(path);
}

static void add_path(struct rewriting *rewriting, const char *path, struct aliases *of_base)
{
    const char *installed = public_part(rewriting->texts, path);
    if (installed && strstr(installed, "../"))
        installed = NULL;
    while (*path && path != installed) {
        size_t length = strcspn(path, "/");
        bool is_folder = path[length] == '/';
        add_path_part(rewriting, is_folder ? &rewriting->texts->names : of_base, path, length);
        add_text(rewriting, "/", is_folder);
        path += length + is_folder;
    }
    keep(rewriting, path);
}

static void rewrite_data_path(struct rewriting *rewriting, const char *path)
{
    add_path(rewriting, path, &rewriting->texts->names);
}

static bool is_path(const char *word)
{
    const char *slash = strchr(word, '/');
    if (!slash || !word[1])
        return false;
    /* A region may be called "train/forward". */
    return slash == word || word[0] == '~' || strchr(word, '.') || slash[1] == '/';
}

/* A name that the program chose stays, but for the paths, host names and secrets within it. */
static void rewrite_label(struct rewriting *rewriting, const char *label)
{
    static const char separators[] = " =,;()[]'\"";
    struct cell_text masked;
    TEXT_SET(masked.text, "%s", label);
    secrets_mask(masked.text);
    for (const char *rest = masked.text; *rest;) {
        struct cell_text word;
        size_t length = strcspn(rest, separators);
        TEXT_SET(word.text, "%.*s", (int)length, rest);
        if (is_path(word.text))
            rewrite_data_path(rewriting, word.text);
        else if (aliases_has(&rewriting->texts->hosts, word.text, length))
            rewrite_host(rewriting, word.text);
        else
            keep(rewriting, word.text);
        size_t gap = strspn(rest + length, separators);
        add_text(rewriting, rest + length, gap);
        rest += length + gap;
    }
}

static int64_t number_in(const struct rewriting *rewriting, int column)
{
    return rewriting->rows->numbers[column][rewriting->row];
}

static void rewrite_communicator(struct rewriting *rewriting, const char *name)
{
    if (number_in(rewriting, COMMUNICATORS_kind) == COMMUNICATOR_FILE)
        rewrite_data_path(rewriting, name);
    else
        rewrite_label(rewriting, name);
}

/* A line of Python is named by its text, and a line of native code by its function. */
static void rewrite_function_name(struct rewriting *rewriting, const char *name)
{
    enum function_kind kind = (enum function_kind)number_in(rewriting, FUNCTIONS_kind);
    if (kind == FUNCTION_LINE && !number_in(rewriting, FUNCTIONS_library))
        keep(rewriting, wording_outline(name).text);
    else if (function_kind(kind)->traits & TRAIT_ANNOTATION)
        rewrite_label(rewriting, name);
    else
        keep(rewriting, name);
}

static void rewrite_function_file(struct rewriting *rewriting, const char *file)
{
    static const char *const common[] = {"<string>", "<stdin>", NULL};
    if (text_starts_with(file, "<frozen ") || is_among(common, file, strlen(file))) {
        keep(rewriting, file);
    } else if (file[0] == '<') {
        keep(rewriting, "<");
        add_alias(rewriting, &rewriting->texts->names, file, strlen(file));
        keep(rewriting, ">");
    } else if (number_in(rewriting, FUNCTIONS_library)) {
        rewrite_data_path(rewriting, file);
    } else {
        add_path(rewriting, file, &rewriting->texts->code);
    }
}

/* The name of one of the program's own modules would tell its file. */
static void rewrite_module(struct rewriting *rewriting, const char *module)
{
    static const char *const common[] = {"__main__", "__mp_main__", SOURCE_UNKNOWN, NULL};
    if (is_among(common, module, strlen(module)) ||
        map_get(&rewriting->texts->public_modules, hash_text(0, module))) {
        keep(rewriting, path_base(module));
        return;
    }
    while (*module) {
        size_t length = strcspn(module, ".");
        bool has_more = module[length] == '.';
        add_alias(rewriting, &rewriting->texts->code, module, length);
        add_text(rewriting, ".", has_more);
        module += length + has_more;
    }
}

/* A package may be a folder or a single file, and the two have different aliases. */
static void rewrite_own_packages(struct rewriting *rewriting, const char *packages)
{
    for (packages += strspn(packages, " "); *packages; packages += strspn(packages, " ")) {
        struct cell_text package;
        size_t length = strcspn(packages, " ");
        TEXT_SET(package.text, "%.*s", (int)length, packages);
        packages += length;
        add_path(rewriting, package.text, &rewriting->texts->names);
        keep(rewriting, " ");
        add_path(rewriting, package.text, &rewriting->texts->code);
        keep(rewriting, " ");
    }
}

static void (*const rewriters[TABLE_COUNT][TRACE_MAX_COLUMNS])(struct rewriting *, const char *) = {
    [TABLE_RANKS][RANKS_host] = rewrite_host,
    [TABLE_RANKS][RANKS_cpus] = keep,
    [TABLE_RANKS][RANKS_counters_note] = rewrite_label,
    [TABLE_RANKS][RANKS_own_packages] = rewrite_own_packages,
    [TABLE_FUNCTIONS][FUNCTIONS_name] = rewrite_function_name,
    [TABLE_FUNCTIONS][FUNCTIONS_file] = rewrite_function_file,
    [TABLE_FUNCTIONS][FUNCTIONS_module] = rewrite_module,
    [TABLE_THREADS][THREADS_name] = rewrite_label,
    [TABLE_COUNTERS][COUNTERS_name] = keep,
    [TABLE_COMMUNICATORS][COMMUNICATORS_name] = rewrite_communicator,
    [TABLE_POOLS][POOLS_library] = keep,
    [TABLE_PROCESSES][PROCESSES_exception] = rewrite_label,
    [TABLE_FILES][FILES_path] = rewrite_data_path,
};

void texts_rewrite(struct texts *texts, enum table_id table, int column, const struct rows *rows,
                   size_t row, struct cell_text *rewritten)
{
    struct rewriting rewriting = {.texts = texts, .rows = rows, .row = row, .to = rewritten};
    rewritten->text[0] = '\0';
    if (rewriters[table][column])
        rewriters[table][column](&rewriting, rows_text(rows, column, row));
}

void texts_rewrite_facts(struct trace_facts *facts)
{
    static const char *const kept[] = {"format",      "producer", "writer", "run",
                                       "mpi_library", "python",   NULL};
    for (size_t i = 0; i < trace_fact_count; i++) {
        const struct fact_schema *fact = &trace_fact_schema[i];
        if (fact->type == FACT_TEXT && !is_among(kept, fact->name, strlen(fact->name)))
            memset((char *)facts + fact->offset, 0, fact->size);
    }
    /* After its version, Open MPI tells who built it, and on which host. */
    facts->mpi_library[strcspn(facts->mpi_library, ",")] = '\0';
    TEXT_SET(facts->command, TRACE_ANONYMOUS_COMMAND);
}

static bool find_own_packages(struct texts *texts, struct trace *trace)
{
    struct rows ranks = {0};
    bool well = trace_read(trace, TABLE_RANKS, 0, trace->rows[TABLE_RANKS], &ranks);
    if (well)
        own_code_list_packages(&ranks, texts->own_packages, sizeof texts->own_packages);
    rows_free(&ranks);
    return well;
}

static bool find_public_modules(struct texts *texts, struct trace *trace)
{
    struct rows rows = {0};
    bool well = trace_read(trace, TABLE_FUNCTIONS, 0, trace->rows[TABLE_FUNCTIONS], &rows);
    for (size_t i = 0; i < rows.count && well; i++) {
        const char *file = rows_text(&rows, FUNCTIONS_file, i);
        uint64_t module = hash_text(0, rows_text(&rows, FUNCTIONS_module, i));
        if (!file[0] || public_part(texts, file) || rows.numbers[FUNCTIONS_library][i])
            well = map_put(&texts->public_modules, module, 1) || trace_out_of_memory(trace);
    }
    rows_free(&rows);
    return well;
}

static bool collect_column(struct texts *texts, struct trace *trace, enum table_id table,
                           int column)
{
    struct rows rows = {0};
    struct cell_text unused;
    bool well = true;
    for (int64_t first = 0; first < trace->rows[table] && well; first += ROWS_AT_ONCE) {
        int64_t left = trace->rows[table] - first;
        well = trace_read(trace, table, first, MIN(left, ROWS_AT_ONCE), &rows);
        for (size_t row = 0; row < rows.count; row++)
            texts_rewrite(texts, table, column, &rows, row, &unused);
    }
    rows_free(&rows);
    return well;
}

bool texts_prepare(struct texts *texts, struct trace *trace)
{
    *texts = (struct texts){.hosts.prefix = "host", .code.prefix = "code", .names.prefix = "name"};
    bool well = find_own_packages(texts, trace) && find_public_modules(texts, trace);
    for (int table = 0; table < TABLE_COUNT; table++)
        for (int column = 0; column < trace_schema[table].column_count && well; column++)
            if (rewriters[table][column])
                well = collect_column(texts, trace, table, column);
    if (!well)
        return false;
    if (aliases_number(&texts->hosts) && aliases_number(&texts->code) &&
        aliases_number(&texts->names))
        return true;
    return trace_out_of_memory(trace);
}

void texts_free(struct texts *texts)
{
    aliases_free(&texts->hosts);
    aliases_free(&texts->code);
    aliases_free(&texts->names);
    map_free(&texts->public_modules);
}
