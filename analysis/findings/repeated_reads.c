/*
 * This module finds a line that opens and reads the same file again and again, though nothing
 * changes the file.
 */
#include "analysis/findings/assumptions.h"
#include "analysis/findings/candidates.h"

#include <math.h>

enum { FEWEST_READINGS = 10, FILES_LOOKED_AT = 8 };

/*
 * Returns whether the line's text says that it reads. Another line may do far more than parse the
 * file.
 */
static bool names_reading(const char *text)
{
    static const char *const verbs[] = {"load", "read", "parse", "open", "fromfile", "fromtxt"};
    for (size_t i = 0; i < COUNT_OF(verbs) && text; i++)
        if (strcasestr(text, verbs[i]))
            return true;
    return false;
}

/*
 * Returns the time of the reading. It includes parsing where the line is known to do nothing else.
 */
static double reading_s(const struct evidence *evidence, const struct file_row *file,
                        const struct user_line *line)
{
    double system_s = file_sums_s(&file->slowest);
    if (!line->site || !names_reading(user_lines_source(evidence->lines, line->site)))
        return system_s;
    double longest_s = (double)file->slowest.of[FILE_READ_BYTES] / ASSUMED_PARSING_BYTES_PER_S +
                       (double)file->slowest.of[FILE_OPENS] * ASSUMED_OPENING_S;
    return fmax(system_s, fmin(line->time_s, longest_s));
}

/* A file's own row names the line with most time, which may be the one that only opens it. */
static const struct file_row *find_reading_line(const struct file_use *use,
                                                const struct file_row *file)
{
    FOR_EACH (line, use->lines)
        if (strcmp(line->path, file->path) == 0 &&
            line->all.of[FILE_READ_BYTES] > file->all.of[FILE_READ_BYTES] / 2)
            return line;
    return file;
}

static void consider_file(struct proposals *proposals, const struct evidence *evidence,
                          const struct file_row *file)
{
    const int64_t *sums = file->slowest.of;
    if (file->size_bytes <= 0 || file->within_mpi ||
        text_ends_with(file->path, FOLDED_FILES_SUFFIX) ||
        file->all.of[FILE_WRITTEN_BYTES] / 2 >= file->size_bytes)
        return;
    /* A file that stays open is often larger than memory, and is meant to be read in passes. */
    double readings =
        fmin((double)sums[FILE_READ_BYTES] / (double)file->size_bytes, (double)sums[FILE_OPENS]);
    if (readings < FEWEST_READINGS)
        return;
    struct user_line line = line_of_file_row(evidence, find_reading_line(evidence->files, file));
    line.rank = file->slowest_rank;
    struct user_line sampled =
        user_lines_first(evidence->lines, line.rank, -1, user_lines_at_site, line.site);
    if (sampled.site && !sampled.on_main_thread)
        return;
    struct finding finding = {
        .kind = FINDING_REPEATED_READS,
        .rank = line.rank,
        .function = line.function,
        .cause_line = sampled.site ? sampled : line,
        .file = {.row = file},
        .cure = cure_shortening_line(line.site, line.rank),
        .claim = {.depth = DEPTH_NEEDLESS, .site = line.site},
    };
    finding.saving_s = reading_s(evidence, file, &finding.cause_line) * (1 - 1 / readings);
    proposals_add(proposals, &finding, finding.saving_s);
}

bool propose_repeated_reads(struct proposals *proposals, const struct evidence *evidence)
{
    const file_rows *files = &evidence->files->files;
    for (size_t i = 0; i < files->count && i < FILES_LOOKED_AT && !evidence->profile->region; i++)
        consider_file(proposals, evidence, &files->items[i]);
    return true;
}
