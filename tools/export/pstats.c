/*
 * This file exports what cProfile dumps, which is a marshalled dictionary from (file, line, name)
 * to (primitive calls, calls, own time, inclusive time, callers). A caller's tuple has its two
 * counts the other way round.
 */
#include "tools/export/export.h"
#include "tools/wording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* What one function's calls of another came to. */
struct edge {
    const struct function_profile *callee;
    const struct function_profile *caller; /* NULL at the top */
    int64_t calls;
    int64_t primitive_calls;
    double own_s;
    double inclusive_s;
};

static void put_word(char type, uint32_t word)
{
    putchar(type);
    for (int shift = 0; shift < 32; shift += 8)
        putchar((int)(word >> shift & 0xff));
}

/* Writes the count as a long integer, in digits of 15 bits, the lowest first. */
static void put_count(int64_t count)
{
    uint32_t digits = 0;
    for (int64_t rest = count; rest > 0; rest >>= 15)
        digits++;
    put_word('l', digits);
    for (; count > 0; count >>= 15) {
        putchar((int)(count & 0xff));
        putchar((int)(count >> 8 & 0x7f));
    }
}

static void put_real(double value)
{
    putchar('g');
    fwrite(&value, sizeof value, 1, stdout);
}

/* snakeviz pastes names into a script, which "</" and "<!" would end. */
static void put_text(const char *text)
{
    char safe[3 * sizeof(struct printable)];
    size_t length = 0;
    struct printable printable = export_printable(text);
    for (const char *cursor = printable.text; *cursor; cursor++) {
        if (cursor > printable.text && cursor[-1] == '<' && (*cursor == '/' || *cursor == '!'))
            length += (size_t)sprintf(safe + length, "\\x%02x", *cursor);
        else
            safe[length++] = *cursor;
    }
    put_word('u', (uint32_t)length);
    fwrite(safe, 1, length, stdout);
}

/* A function without a file is written as cProfile writes a builtin. */
static void put_key(const struct function_profile *function)
{
    char name[2 * TRACE_MAX_TEXT_BYTES];
    TEXT_SET(name, "%s%s", wording_estimate_mark(function->estimated), function->name);
    if (function->traits & TRAIT_ANNOTATION)
        TEXT_ADD(name, " [%s]", function_kind(function->kind)->name);
    else if (function->kind != FUNCTION_PYTHON && function->module[0])
        TEXT_ADD(name, " [%s]", function->module);
    put_word('(', 3);
    if (function->file[0]) {
        put_text(function->file);
        put_count(function->line);
    } else {
        put_text("~");
        put_count(0);
    }
    put_text(name);
}

static int compare_keys(const struct function_profile *a, const struct function_profile *b)
{
    if (!a || !b || a == b)
        return !b - !a;
    int order = ORDER(a->kind, b->kind) ?: ORDER(a->estimated, b->estimated);
    if (!order)
        order = strcmp(a->name, b->name);
    if (!order)
        order = strcmp(a->file, b->file);
    if (!order && a->kind != FUNCTION_PYTHON)
        order = strcmp(a->module, b->module);
    if (!order && a->file[0])
        order = ORDER(a->line, b->line);
    return order;
}

static int by_callee(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;
    int order = compare_keys(a->callee, b->callee);
    if (order)
        return order;
    return compare_keys(a->caller, b->caller);
}

/* Sums the edges from `*next` on that share its callee and, if asked, its caller. */
static struct edge sum_edges(const struct edge **next, const struct edge *end, bool of_one_caller)
{
    struct edge sum = {.callee = (*next)->callee, .caller = (*next)->caller};
    for (; *next < end && !compare_keys((*next)->callee, sum.callee) &&
           !(of_one_caller && compare_keys((*next)->caller, sum.caller));
         ++*next) {
        sum.calls += (*next)->calls;
        sum.primitive_calls += (*next)->primitive_calls;
        sum.own_s += (*next)->own_s;
        sum.inclusive_s += (*next)->inclusive_s;
    }
    return sum;
}

static void put_figures(const struct function_profile *key, struct edge sum, bool of_caller)
{
    put_key(key);
    if (of_caller) {
        put_word('(', 4);
        put_count(sum.calls);
        put_count(sum.primitive_calls);
    } else {
        put_word('(', 5);
        put_count(sum.primitive_calls);
        put_count(sum.calls);
    }
    put_real(sum.own_s);
    put_real(sum.inclusive_s);
}

static void put_functions(const struct edge *next, const struct edge *end)
{
    putchar('{');
    while (next < end) {
        const struct edge *caller = next;
        put_figures(caller->callee, sum_edges(&next, end, false), false);
        putchar('{');
        while (caller < next) {
            struct edge sum = sum_edges(&caller, next, true);
            if (sum.caller)
                put_figures(sum.caller, sum, true);
        }
        putchar('0');
    }
    /* Readers stop at the dictionary's end. */
    fputs("0" EXPORT_SIGNATURE, stdout);
}

static struct edge edge_of(const call_paths *paths, const struct call_path *path, double ranks)
{
    struct edge edge = {.callee = path->function,
                        .calls = path->calls,
                        .primitive_calls = path->primitive_calls,
                        .own_s = path->exclusive_mean_s * ranks,
                        .inclusive_s = path->primitive_mean_s * ranks};
    if (path->parent >= 0)
        edge.caller = paths->items[path->parent].function;
    if (path->estimated) {
        edge.calls = path->samples;
        edge.primitive_calls = path->samples;
    }
    return edge;
}

static bool write_file(struct export *export, const call_paths *paths, double ranks,
                       const struct rank_profile *rank)
{
    struct edge *edges = calloc(paths->count + 1, sizeof *edges);
    struct edge *end = edges;
    if (!edges)
        return trace_out_of_memory(export->profile.trace);
    FOR_EACH (path, *paths)
        if (path->calls > 0 || path->mean_s > 0 || path->exclusive_mean_s > 0)
            *end++ = edge_of(paths, path, ranks);
    qsort(edges, (size_t)(end - edges), sizeof *edges, by_callee);
    char name[PATH_MAX];
    TEXT_SET(name, "%s", export->path);
    if (rank)
        TEXT_ADD(name, "/rank%" PRId64 ".pstats", rank->rank);
    bool opened = output_open(&export->output, name);
    if (opened)
        put_functions(edges, end);
    free(edges);
    return opened && output_close(&export->output);
}

bool export_pstats(struct export *export)
{
    export->output.signature = (struct signature){"0" EXPORT_SIGNATURE, true};
    if (export->per_rank && mkdir(export->path, 0777) != 0 && errno != EEXIST)
        return output_failed(&export->output, export->path);
    size_t counted = 0;
    size_t calls_estimated = 0;
    FOR_EACH (function, export->profile.ranked) {
        counted += (*function)->counted;
        calls_estimated += (*function)->calls_estimated;
    }
    if (counted)
        text_say("the times of %zu tiny functions are estimates, which pstats cannot mark",
                 counted);
    if (calls_estimated)
        text_say(
            "the calls of %zu of them are estimates too; MPYPROF_OVERHEAD=unlimited counts all",
            calls_estimated);
    return export_paths(export, export->per_rank, write_file);
}
