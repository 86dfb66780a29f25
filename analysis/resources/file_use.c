#include "analysis/resources/file_use.h"

#include "common/file.h"
#include "common/map.h"

#include <sys/param.h>

/* Past so many files over all ranks, further files are folded into their folders. */
enum { MOST_FILES = 20000 };

struct summing {
    struct file_use *use;
    const struct profile *profile;
    struct own_code own;
    bool with_each_rank;
    struct map files;      /* maps a file's key to its index + 1 */
    struct map lines;      /* maps a line's key to its index + 1 */
    ARRAY(size_t) touched; /* by the present rank: twice an index, plus 1 for a line */
    struct rows rows;
    struct rows nodes;
};

static void add_sums(struct file_sums *to, const struct file_sums *more)
{
    for (int sum = 0; sum < FILE_SUMS; sum++)
        to->of[sum] += more->of[sum];
}

static bool add_to(struct summing *summing, bool is_line, uint64_t key, const struct file_row *part)
{
    file_rows *rows = is_line ? &summing->use->lines : &summing->use->files;
    struct map *places = is_line ? &summing->lines : &summing->files;
    if (!map_get(places, key) &&
        !(ARRAY_PUSH(*rows, (struct file_row){.size_bytes = TRACE_UNKNOWN, .longest_ns = -1}) &&
          map_put(places, key, rows->count)))
        return false;
    size_t index = map_get(places, key) - 1;
    struct file_row *row = &rows->items[index];
    if (part->longest_ns > row->longest_ns) {
        free(row->path);
        row->path = strdup(part->path);
        row->site = part->site;
        row->function = part->function;
        row->within_mpi = part->within_mpi;
        row->longest_ns = part->longest_ns;
    }
    row->size_bytes = MAX(part->size_bytes, row->size_bytes);
    add_sums(&row->present, &part->present);
    return row->path && ARRAY_PUSH(summing->touched, 2 * index + is_line);
}

static bool add_row(struct summing *summing, size_t i)
{
    int64_t *const *column = summing->rows.numbers;
    int64_t site = column[FILES_site][i];
    char path[TRACE_MAX_TEXT_BYTES + sizeof FOLDED_FILES_SUFFIX];
    TEXT_SET(path, "%s", rows_text(&summing->rows, FILES_path, i));
    if (summing->files.count >= MOST_FILES && !map_get(&summing->files, hash_text(0, path)) &&
        strchr(path, '/'))
        memcpy(strrchr(path, '/'), FOLDED_FILES_SUFFIX, sizeof FOLDED_FILES_SUFFIX);
    struct file_row part = {.path = path,
                            .site = site < 0 ? NULL : &summing->profile->functions[site],
                            .function = own_code_above(&summing->own, summing->profile,
                                                       &summing->nodes, column[FILES_node][i]),
                            .size_bytes = column[FILES_size_bytes][i],
                            .within_mpi = column[FILES_within_mpi][i]};
    for (int sum = 0; sum < FILE_SUMS; sum++)
        part.present.of[sum] = column[FILES_reads + sum][i] & INT64_MAX;
    part.longest_ns =
        (part.present.of[FILE_DATA_TIME] + part.present.of[FILE_METADATA_TIME]) & INT64_MAX;
    bool is_installed = site < 0 && python_path_module_part(path);
    return add_to(summing, false, hash_text(0, path), &part) &&
           add_to(summing, true, 4 * (uint64_t)site + 2 * (uint64_t)is_installed + part.within_mpi,
                  &part);
}

static bool end_rank(const struct summing *summing, struct file_row *row, size_t position)
{
    const struct profile *profile = summing->profile;
    int64_t read_bytes = row->present.of[FILE_READ_BYTES];
    if (summing->with_each_rank && !row->by_rank)
        row->by_rank = calloc(profile->ranks.count, sizeof *row->by_rank);
    if (summing->with_each_rank && !row->by_rank)
        return false;
    if (row->by_rank)
        add_sums(&row->by_rank[position], &row->present);
    if (file_sums_s(&row->present) > file_sums_s(&row->slowest)) {
        row->slowest = row->present;
        row->slowest_rank = profile->ranks.items[position].rank;
    }
    if (read_bytes) {
        if (!row->readers || read_bytes < row->least_read_bytes)
            row->least_read_bytes = read_bytes;
        row->readers++;
    }
    add_sums(&row->all, &row->present);
    row->present = (struct file_sums){0};
    return true;
}

static bool add_rank(struct summing *summing, size_t position)
{
    struct trace *trace = summing->profile->trace;
    int64_t rank = summing->profile->ranks.items[position].rank;
    struct rows *rows = &summing->rows;
    summing->use->ranks += summing->profile->ranks.items[position].state != RANK_MISSING;
    if (!trace_rank_rows(trace, TABLE_FILES, rank))
        return true;
    if (!trace_read_with_nodes(trace, TABLE_FILES, FILES_node, FILES_site, rank, rows,
                               &summing->nodes))
        return false;
    bool well = true;
    summing->touched.count = 0;
    for (size_t i = 0; i < rows->count && well; i++)
        well = add_row(summing, i);
    FOR_EACH (each, summing->touched) {
        file_rows *list = &summing->use->files;
        if (*each & 1)
            list = &summing->use->lines;
        well = well && end_rank(summing, &list->items[*each / 2], position);
    }
    return well || trace_out_of_memory(trace);
}

static int longest_first(const void *left, const void *right)
{
    const struct file_row *a = left;
    const struct file_row *b = right;
    int order = ORDER(file_sums_s(&b->slowest), file_sums_s(&a->slowest));
    if (order)
        return order;
    return strcmp(a->path, b->path);
}

bool file_use_find(struct file_use *use, const struct profile *profile, bool of_all,
                   bool with_each_rank)
{
    if (!profile->trace->rows[TABLE_FILES])
        return true;
    struct summing summing = {.use = use,
                              .profile = profile,
                              .own = own_code_find(profile),
                              .with_each_rank = with_each_rank};
    const struct rank_profile *most = profile->ranks.items;
    FOR_EACH (rank, profile->ranks) {
        if (rank->io_s > most->io_s)
            most = rank;
    }
    bool well = true;
    for (size_t r = 0; r < profile->ranks.count && well; r++)
        if (of_all || profile_samples_rank(profile, r) || &profile->ranks.items[r] == most)
            well = add_rank(&summing, r);
    if (well) {
        SORT(use->files, longest_first);
        SORT(use->lines, longest_first);
    }
    map_free(&summing.files);
    map_free(&summing.lines);
    free(summing.touched.items);
    rows_free(&summing.rows);
    rows_free(&summing.nodes);
    return well;
}

static void free_rows(file_rows *rows)
{
    FOR_EACH (row, *rows) {
        free(row->path);
        free(row->by_rank);
    }
    free(rows->items);
}

void file_use_free(struct file_use *use)
{
    free_rows(&use->files);
    free_rows(&use->lines);
}
