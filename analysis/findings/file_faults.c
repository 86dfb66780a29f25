/* This module finds ways of using files that do not scale, apart from tiny reads and writes. */
#include "analysis/findings/candidates.h"

#include <math.h>

enum { MANY_SYNCS = 10, MANY_LOOKUPS = 1000 };
#define WHOLE_SHARE 0.9 /* a share of a file */
/* Imports look for thousands of files in any sound run, and mostly before the runtime begins. */
#define LEAST_IMPORT_S 0.25
#define LEAST_IMPORT_SHARE 0.15

static double seconds_of(const struct file_row *row, enum file_sum time)
{
    return (double)row->slowest.of[time] / 1e9;
}

static struct finding finding_about(enum finding_kind kind, double saving_s,
                                    const struct evidence *evidence, const struct file_row *row)
{
    struct finding finding = {.kind = kind,
                              .rank = row->slowest_rank,
                              .function = row->function,
                              .cause_line = line_of_file_row(evidence, row),
                              .file = {.row = row, .time_s = saving_s},
                              .saving_s = saving_s};
    if (!row->within_mpi)
        finding.cure = cure_shortening_line(finding.cause_line.site, finding.rank);
    return finding;
}

static void propose_storm(struct proposals *proposals, const struct evidence *evidence,
                          const struct file_row *line)
{
    struct finding finding =
        finding_about(FINDING_METADATA_STORM, seconds_of(line, FILE_METADATA_TIME), evidence, line);
    if (line->slowest.of[FILE_OPENS] + line->slowest.of[FILE_STATS] < MANY_LOOKUPS)
        return;
    if (!line->site && python_path_module_part(line->path)) {
        if (finding.saving_s <
            fmax(LEAST_IMPORT_S, LEAST_IMPORT_SHARE * evidence->profile->ranks.items->lifetime_s))
            return;
        finding.cause_line =
            user_lines_first(evidence->lines, finding.rank, -1, user_lines_in_import, NULL);
    }
    finding.file.of_imports = finding.cause_line.site && user_line_imports(finding.cause_line.site);
    finding.claim.imports = finding.file.of_imports;
    if (finding.file.of_imports)
        finding.cure.kind = CURE_NOT_REPLAYED;
    proposals_add(proposals, &finding, finding.saving_s);
}

static void propose_fewer_syncs(struct proposals *proposals, const struct evidence *evidence,
                                const struct file_row *line)
{
    double syncs = (double)line->slowest.of[FILE_SYNCS];
    if (syncs < MANY_SYNCS)
        return;
    double saving_s = seconds_of(line, FILE_SYNC_TIME) * (1 - 1 / syncs);
    struct finding finding = finding_about(FINDING_FREQUENT_FSYNC, saving_s, evidence, line);
    proposals_add(proposals, &finding, saving_s);
}

static void propose_reading_parts(struct proposals *proposals, const struct evidence *evidence,
                                  const struct file_row *file)
{
    if (file->readers < 2 || file->readers != evidence->files->ranks || file->size_bytes <= 0 ||
        (double)file->least_read_bytes < WHOLE_SHARE * (double)file->size_bytes ||
        text_ends_with(file->path, FOLDED_FILES_SUFFIX) || file->all.of[FILE_WRITTEN_BYTES])
        return;
    double saving_s =
        seconds_of(file, FILE_DATA_TIME) * (1 - 1 / (double)evidence->profile->ranks_present);
    struct finding finding = finding_about(FINDING_SHARED_READS, saving_s, evidence, file);
    proposals_add(proposals, &finding, saving_s);
}

bool propose_file_faults(struct proposals *proposals, const struct evidence *evidence)
{
    enum { ROWS_LOOKED_AT = 4 };
    const struct file_use *use = evidence->files;
    if (evidence->profile->region)
        return true;
    for (size_t i = 0; i < use->lines.count && i < ROWS_LOOKED_AT; i++) {
        propose_fewer_syncs(proposals, evidence, &use->lines.items[i]);
        propose_storm(proposals, evidence, &use->lines.items[i]);
    }
    for (size_t i = 0; i < use->files.count && i < ROWS_LOOKED_AT; i++)
        propose_reading_parts(proposals, evidence, &use->files.items[i]);
    return true;
}
