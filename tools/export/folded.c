/*
 * This file exports folded stacks. Each call path gets a line, with its own microseconds summed
 * over the ranks.
 */
#include "tools/export/export.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Every line repeats its callers, so a deep recursion would grow with the square of its depth. */
enum { DEEPEST = 1000, LABEL_COLUMNS = 400 };

static void print_frame(FILE *stack, const struct call_path *path)
{
    struct words label = wording_function(path->function, LABEL_COLUMNS);
    if (path->folded)
        fputs("<folded paths>;", stack);
    if (path->estimated || path->counted)
        fputc('~', stack);
    for (const char *cursor = label.text; *cursor; cursor++) {
        /* A leading # or - would make the line a comment or a rule. */
        if (*cursor == ';' || (cursor == label.text && (*cursor == '#' || *cursor == '-')))
            fprintf(stack, "\\x%02x", *cursor);
        else
            fputc(*cursor, stack);
    }
    /* A number before the count would be read as a second count. */
    size_t length = strlen(label.text);
    if (length && label.text[length - 1] >= '0' && label.text[length - 1] <= '9' &&
        strchr(label.text, ' '))
        fputc('_', stack);
}

static bool write_lines(struct export *export, const call_paths *paths, double ranks,
                        const struct rank_profile *rank)
{
    /* Each frame is worded once, after those of its callers. */
    char *text = NULL;
    size_t text_bytes = 0;
    FILE *stack = open_memstream(&text, &text_bytes);
    long ends[DEEPEST + 1] = {0};
    bool well = stack;
    FOR_EACH (path, *paths) {
        if (path->depth >= DEEPEST || !well)
            continue;
        fseek(stack, ends[path->depth], SEEK_SET);
        if (path->depth)
            fputc(';', stack);
        print_frame(stack, path);
        ends[path->depth + 1] = ftell(stack);
        well = fflush(stack) == 0 && !ferror(stack);
        bool is_deepest = path->depth + 1 >= DEEPEST;
        double own_s = is_deepest ? path->mean_s : path->exclusive_mean_s;
        long long own_us = llround(own_s * ranks * 1e6);
        if (own_us <= 0 || !well)
            continue;
        if (rank)
            printf("rank %" PRId64 ";", rank->rank);
        fwrite(text, 1, (size_t)ends[path->depth + 1], stdout);
        printf(" %lld\n", own_us);
    }
    if (stack)
        fclose(stack);
    free(text);
    return well || trace_out_of_memory(export->profile.trace);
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
