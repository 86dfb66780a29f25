/*
 * This module finds memory that the allocator gives back to the kernel, and that is then faulted in
 * again. A first touch of memory that is kept cannot be avoided, and a fault in a mapped file is
 * I/O.
 */
#include "analysis/findings/candidates.h"

#include "common/map.h"

#include <math.h>

enum { EXAMINED_RANKS = 4 };

/* A rank has the fault only if it has touched this many times the memory that it needed. */
#define LEAST_TURNOVER 3
/* Unmapping a page costs at most this share of faulting it in. Any more is other system calls. */
#define RELEASE_SHARE 0.5
/*
 * Most programs that make temporary arrays lose a few percent to page faults, which is no fault of
 * theirs.
 */
#define WEIGHT (1.0 / 3)

struct faulting_line {
    const struct function_profile *site;
    double fault_s;
    double calls_s;      /* in system calls other than on files */
    double needed_bytes; /* the memory that the line keeps, or maps from files */
};

struct faulting_rank {
    const struct rank_profile *rank;
    ARRAY(struct faulting_line) lines;
    struct map places; /* maps a line to its index + 1 */
    double fault_s;
    double needed_bytes;
    double repeated_s;
    const struct function_profile *worst_site;
};

static uint64_t place_of(const struct function_profile *site)
{
    return hash_text((uint64_t)site->line, site->file);
}

static struct faulting_line *line_at(struct faulting_rank *faulting,
                                     const struct function_profile *site)
{
    uint64_t known = map_get(&faulting->places, place_of(site));
    if (!known)
        return NULL;
    return &faulting->lines.items[known - 1];
}

static bool add_samples(struct faulting_rank *faulting, const struct line_samples *samples)
{
    FOR_EACH (sample, samples->list) {
        if (sample->state != SAMPLE_IN_KERNEL || !sample->on_main_thread ||
            user_line_imports(sample->site))
            continue;
        if (!line_at(faulting, sample->site) &&
            !(ARRAY_PUSH(faulting->lines, (struct faulting_line){.site = sample->site}) &&
              map_put(&faulting->places, place_of(sample->site), faulting->lines.count)))
            return false;
        struct faulting_line *line = line_at(faulting, sample->site);
        if (sample->in_fault) {
            line->fault_s += sample->time_s;
            faulting->fault_s += sample->time_s;
        } else {
            line->calls_s += sample->time_s;
        }
    }
    return true;
}

/*
 * Returns the line of a row whose site is `site`, or NULL if no sample found that line in the
 * kernel.
 */
static struct faulting_line *line_of_row(struct faulting_rank *faulting,
                                         const struct profile *profile, int64_t site)
{
    if (site < 0 || site >= (int64_t)profile->function_rows.count)
        return NULL;
    return line_at(faulting, &profile->functions[site]);
}

static bool add_files(struct faulting_rank *faulting, const struct profile *profile)
{
    struct rows files = {0};
    bool well = trace_read_rank(profile->trace, TABLE_FILES, faulting->rank->rank, &files);
    int64_t *const *column = files.numbers;
    for (size_t i = 0; i < files.count && well; i++) {
        faulting->needed_bytes += fmax((double)column[FILES_mapped_bytes][i], 0);
        struct faulting_line *line = line_of_row(faulting, profile, column[FILES_site][i]);
        if (!line)
            continue;
        double io_ns = (double)column[FILES_data_ns][i] + (double)column[FILES_metadata_ns][i];
        line->calls_s = fmax(line->calls_s - io_ns / 1e9, 0);
    }
    rows_free(&files);
    return well;
}

static bool add_kept_memory(struct faulting_rank *faulting, const struct profile *profile)
{
    struct rows kept = {0};
    bool well = trace_read_rank(profile->trace, TABLE_MEMORY_LINES, faulting->rank->rank, &kept);
    for (size_t i = 0; i < kept.count && well; i++) {
        struct faulting_line *line =
            line_of_row(faulting, profile, kept.numbers[MEMORY_LINES_site][i]);
        if (line)
            line->needed_bytes += fmax((double)kept.numbers[MEMORY_LINES_grown_bytes][i], 0);
    }
    rows_free(&kept);
    return well;
}

/* Every byte is taken to cost the same, whether it is touched for the first time or again. */
static void find_repeated_time(struct faulting_rank *faulting, double touched_bytes)
{
    if (touched_bytes < LEAST_TURNOVER * faulting->needed_bytes)
        return;
    double s_per_byte = faulting->fault_s / touched_bytes;
    double worst_s = 0;
    double release_s = 0;
    FOR_EACH (line, faulting->lines) {
        double repeated_s = line->fault_s - line->needed_bytes * s_per_byte;
        if (repeated_s > worst_s) {
            worst_s = repeated_s;
            faulting->worst_site = line->site;
        }
        release_s += fmin(line->calls_s, RELEASE_SHARE * fmax(repeated_s, 0));
    }
    faulting->repeated_s = faulting->fault_s - faulting->needed_bytes * s_per_byte + release_s;
}

static int64_t touched_by(const struct profile *profile, const struct rank_profile *rank)
{
    return profile->rank_rows.numbers[RANKS_touched_bytes][rank->rank];
}

/* Leaves only the figures in `faulting`, which then holds no memory. */
static bool examine(struct faulting_rank *faulting, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    double touched_bytes = (double)touched_by(profile, faulting->rank);
    faulting->needed_bytes = (double)faulting->rank->peak_memory_bytes;
    if (faulting->needed_bytes <= 0 || touched_bytes < LEAST_TURNOVER * faulting->needed_bytes)
        return true;
    bool well = add_samples(faulting, user_lines_samples(evidence->lines, faulting->rank->rank)) ||
                trace_out_of_memory(profile->trace);
    well = well && add_files(faulting, profile) && add_kept_memory(faulting, profile);
    if (well)
        find_repeated_time(faulting, touched_bytes);
    free(faulting->lines.items);
    map_free(&faulting->places);
    return well;
}

/* Fills `slowest` with the ranks that compute longest, in that order, and returns their number. */
static size_t choose_ranks(const struct profile *profile, struct faulting_rank *slowest)
{
    size_t count = 0;
    FOR_EACH (rank, profile->ranks) {
        if (isnan(rank->useful_s))
            continue;
        size_t place = count;
        for (; place && slowest[place - 1].rank->useful_s < rank->useful_s; place--)
            if (place < EXAMINED_RANKS)
                slowest[place] = slowest[place - 1];
        if (place < EXAMINED_RANKS)
            slowest[place] = (struct faulting_rank){.rank = rank};
        if (count < EXAMINED_RANKS)
            count++;
    }
    return count;
}

bool propose_page_faults(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    struct faulting_rank slowest[EXAMINED_RANKS];
    size_t count = choose_ranks(profile, slowest);
    double longest_cured_s = 0;
    for (size_t i = 0; i < count; i++) {
        if (!examine(&slowest[i], evidence))
            return false;
        longest_cured_s = fmax(longest_cured_s, slowest[i].rank->useful_s - slowest[i].repeated_s);
    }
    if (!count || !slowest->worst_site)
        return true;
    const struct rank_profile *rank = slowest->rank;
    struct finding finding = {.kind = FINDING_PAGE_FAULTS,
                              .saving_s = rank->useful_s - longest_cured_s,
                              .rank = rank->rank,
                              .cause_line =
                                  user_lines_first(evidence->lines, rank->rank, -1,
                                                   user_lines_at_site, slowest->worst_site),
                              .page_faults = {.repeated_s = slowest->repeated_s,
                                              .touched_bytes = touched_by(profile, rank),
                                              .peak_bytes = rank->peak_memory_bytes}};
    finding.function = finding.cause_line.function;
    finding.claim.depth = DEPTH_PATTERN;
    finding.cure = cure_shortening_line(slowest->worst_site, rank->rank);
    proposals_add(proposals, &finding, WEIGHT * finding.saving_s);
    return true;
}
