/* Folded stacks: a line for each call path, with its own microseconds summed over the ranks. */
#include "tools/export/export.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Every line repeats its callers, so a deep recursion would grow with the square of its depth. */
enum { DEEPEST = 1000, LABEL_COLUMNS = 400 };

static void print_frame(const struct call_path *path)
{
    struct words label = wording_function(path->function, LABEL_COLUMNS);
    fputs(path->folded ? "<folded paths>;" : "", stdout);
    fputs(path->estimated || path->counted ? "~" : "", stdout);
    for (const char *cursor = label.text; *cursor; cursor++) {
        /* A leading # or - would make the line a comment or a rule. */
        if (*cursor == ';' || (cursor == label.text && (*cursor == '#' || *cursor == '-')))
            printf("\\x%02x", *cursor);
        else
            putchar(*cursor);
    }
    /* A number before the count would be read as a second count. */
    size_t length = strlen(label.text);
    if (length && label.text[length - 1] >= '0' && label.text[length - 1] <= '9' &&
        strchr(label.text, ' '))
        putchar('_');
}

static bool write_lines(struct export *export, const call_paths *paths, double ranks,
                        const struct rank_profile *rank)
{
    (void)export;
    const struct call_path *stack[DEEPEST];
    FOR_EACH (path, *paths) {
        if (path->depth >= DEEPEST)
            continue;
        stack[path->depth] = path;
        long long own_us = llround(
            (path->depth + 1 < DEEPEST ? path->exclusive_mean_s : path->mean_s) * ranks * 1e6);
        if (own_us <= 0)
            continue;
        if (rank)
            printf("rank %" PRId64 ";", rank->rank);
        for (int depth = 0; depth <= path->depth; depth++) {
            fputs(depth ? ";" : "", stdout);
            print_frame(stack[depth]);
        }
        printf(" %lld\n", own_us);
    }
    return true;
}

bool export_folded(struct export *export)
{
    /* The format has no comments, but a stack of no weight is drawn by no viewer. */
    export->output.signature.text = EXPORT_SIGNATURE " (microseconds) 0";
    if (!output_open(&export->output, export->path))
        return false;
    puts(export->output.signature.text);
    export_paths(export, export->per_rank, write_lines);
    return output_close(&export->output);
}
