/* Ways of using files that do not scale, apart from tiny reads and writes. */
#include "analysis/findings/findings.h"

#include <math.h>

enum { MANY_SYNCS = 10, MANY_LOOKUPS = 1000 };
#define EXPLAINING_SHARE 0.5
#define WHOLE_SHARE 0.9 /* of a file */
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
    struct user_line line = {user_lines_has(evidence->lines, row->site) ? row->site : NULL,
                             row->function, row->slowest_rank};
    return (struct finding){kind, saving_s,   row->function, .rank = row->slowest_rank,
                            line, .file = row};
}

/* An imbalance whose slow rank spends most of its excess on files that the others leave alone. */
static void find_serial_io(struct finding *finding, const struct evidence *evidence)
{
    const struct file_row *longest = NULL;
    double alone_s = 0, others = fmax((double)evidence->files->ranks - 1, 1);
    FOR_EACH (line, evidence->files->lines) {
        double own_s = file_sums_s(&line->slowest);
        if (line->within_mpi || line->slowest_rank != finding->rank ||
            (file_sums_s(&line->all) - own_s) / others > 0.1 * own_s ||
            !(user_line_is_same(line->site, finding->cause_line.site) ||
              (line->function && line->function == finding->function &&
               strcmp(line->function->name, "<module>") != 0)))
            continue;
        alone_s += own_s;
        longest = longest ? longest : line;
    }
    if (!longest || alone_s < EXPLAINING_SHARE * finding->excess_s)
        return;
    finding->kind = FINDING_SERIAL_IO;
    finding->file = longest;
    finding->blocked_line = (struct user_line){0};
    if (!finding->cause_line.site)
        finding->cause_line = finding_about(finding->kind, 0, evidence, longest).cause_line;
}

static void find_storm(struct findings *findings, const struct evidence *evidence,
                       const struct file_row *line)
{
    struct finding finding =
        finding_about(FINDING_METADATA_STORM, seconds_of(line, FILE_METADATA_TIME), evidence, line);
    finding.count = line->slowest.of[FILE_OPENS] + line->slowest.of[FILE_STATS];
    if (finding.count < MANY_LOOKUPS)
        return;
    if (!line->site && python_path_module_part(line->path)) {
        if (finding.saving_s <
            fmax(LEAST_IMPORT_S, LEAST_IMPORT_SHARE * evidence->profile->ranks.items->lifetime_s))
            return;
        finding.cause_line =
            user_lines_first(evidence->lines, finding.rank, -1, user_lines_in_import, NULL);
    }
    bool imports = finding.cause_line.site && user_line_imports(finding.cause_line.site);
    finding.import_s = imports ? finding.saving_s : 0;
    for (struct finding *other = findings->list; other < findings->list + findings->count; other++)
        if (imports && other->kind == FINDING_SLOW_IMPORTS &&
            finding.saving_s > EXPLAINING_SHARE * other->saving_s)
            other->weighed_s = 0;
    findings_propose(findings, finding, finding.saving_s);
}

bool find_file_faults(struct findings *findings, const struct evidence *evidence)
{
    enum { ROWS_LOOKED_AT = 4 };
    const struct file_use *use = evidence->files;
    if (evidence->profile->region)
        return true;
    for (struct finding *other = findings->list; other < findings->list + findings->count; other++)
        if (finding_is_imbalance(other) && other->rank >= 0)
            find_serial_io(other, evidence);
    for (size_t i = 0; i < use->lines.count && i < ROWS_LOOKED_AT; i++) {
        const struct file_row *line = &use->lines.items[i];
        double syncs = (double)line->slowest.of[FILE_SYNCS],
               saving_s = seconds_of(line, FILE_SYNC_TIME) * (1 - 1 / fmax(syncs, 1));
        if (syncs >= MANY_SYNCS)
            findings_propose(findings,
                             finding_about(FINDING_FREQUENT_FSYNC, saving_s, evidence, line),
                             saving_s);
        find_storm(findings, evidence, line);
    }
    for (size_t i = 0; i < use->files.count && i < ROWS_LOOKED_AT; i++) {
        const struct file_row *file = &use->files.items[i];
        double saving_s =
            seconds_of(file, FILE_DATA_TIME) * (1 - 1 / (double)evidence->profile->ranks_present);
        if (file->readers > 1 && file->readers == use->ranks && file->size_bytes > 0 &&
            (double)file->least_read_bytes >= WHOLE_SHARE * (double)file->size_bytes &&
            !text_ends_with(file->path, FOLDED_FILES_SUFFIX) && !file->all.of[FILE_WRITTEN_BYTES])
            findings_propose(
                findings, finding_about(FINDING_SHARED_READS, saving_s, evidence, file), saving_s);
    }
    return true;
}
