/* This file prints the sections that only GPU jobs have. */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { KERNEL_LINES = 4, LINES_IF_ASKED = 20, NAME_COLUMNS = 32, FIGURE_COLUMNS = 38 };
#define NOTABLE_SHARE 0.02 /* of the runtime */

static const struct {
    const char *key;
    const char *detail_heading;
    const char *title;
} lists[GPU_LISTS] = {
    [GPU_KERNELS] = {"kernels", "awaited", "GPU kernel, and the line that launched it"},
    [GPU_COPIES] = {"copies", "bytes", "copy"},
    [GPU_TRANSFERS] = {"transfers", "bus", "NCCL operation, with its algorithm and protocol"},
    [GPU_WAITS] = {"waits", "", "call that waits for the GPU"},
    [GPU_IDLE] = {"idle", "", "what ran while the GPU was idle"},
};

static double share_of(const struct gpu_device *device)
{
    return device->busy_s / device->span_s;
}

static struct words word_device(const struct gpu_device *device)
{
    struct words words;
    TEXT_SET(words.text, "%s of %s (rank %" PRId64 ", GPU %" PRId64 ")",
             wording_percent(share_of(device)).text, wording_seconds(device->span_s).text,
             device->rank, device->number);
    return words;
}

static void say_extremes(struct sheet *sheet, const struct summary *summary)
{
    const struct gpu_device *least = summary->gpu.devices.items;
    const struct gpu_device *most = least;
    FOR_EACH (device, summary->gpu.devices) {
        if (share_of(device) < share_of(least))
            least = device;
        if (share_of(device) >= share_of(most))
            most = device;
    }
    struct words words = word_device(MIN(least, most));
    if (least != most)
        TEXT_ADD(words.text, ", %s", word_device(MAX(least, most)).text);
    sheet_say(sheet, "\nGPU busy: %s%s", words.text,
              summary->gpu.devices.count > 2 ? "; the rest between" : "");
}

static void print_devices(struct sheet *sheet, const struct summary *summary)
{
    struct table table = table_begin(sheet, "devices", NULL);
    FOR_EACH (device, summary->gpu.devices) {
        const struct cell cells[] = {
            {CELL_INTEGER("rank", device->rank)},
            {CELL_INTEGER("device", device->number)},
            {CELL_SECONDS("busy_s", device->busy_s)},
            {CELL_SECONDS("span_s", device->span_s)},
        };
        if (summary->by_gpu) {
            const char *heading = table.rows ? "" : "\nGPU busy:\n";
            sheet_say(sheet, "%s  %s", heading, word_device(device).text);
        }
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
    if (summary->gpu.devices.count && !summary->by_gpu)
        say_extremes(sheet, summary);
}

static void print_hidden(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    double hidden_s = 0;
    double exposed_s = 0;
    FOR_EACH (rank, profile->ranks)
        hidden_s += fmax(rank->hidden_s, 0) / (double)profile->ranks_present;
    FOR_EACH (function, profile->ranked)
        if ((*function)->kind == FUNCTION_COMM && text_starts_with((*function)->name, "nccl:"))
            exposed_s += (*function)->mean_s;
    sheet_say(sheet, "NCCL, on average: %s hidden behind other work, %s exposed.",
              wording_seconds(profile->region ? NAN : hidden_s).text,
              wording_seconds(exposed_s).text);
}

static struct words word_row(const struct sheet *sheet, const struct summary *summary,
                             enum gpu_list list, const struct gpu_row *row)
{
    int columns = sheet_room(sheet, SUMMARY_COLUMNS - FIGURE_COLUMNS);
    if (list == GPU_IDLE)
        return wording_function(row->function, columns);
    struct words words = wording_fit(row->function->name, sheet->page ? columns / 2 : NAME_COLUMNS);
    TEXT_ADD(words.text, "  %s", summary_word_place(summary, row->site, row->caller).text);
    return wording_fit(words.text, columns);
}

static struct words word_detail(enum gpu_list list, const struct gpu_row *row, double ranks)
{
    struct words words = {""};
    if (list == GPU_TRANSFERS)
        TEXT_SET(words.text, "%s/s", wording_bytes(gpu_bandwidths(row).bus_bytes_per_s).text);
    else if (list == GPU_COPIES)
        words = wording_bytes((double)row->all.bytes);
    else if (list == GPU_KERNELS)
        words = wording_seconds(row->all.awaited_s / ranks);
    return words;
}

static void print_row(struct table *table, const struct summary *summary, enum gpu_list list,
                      const struct gpu_row *row)
{
    bool is_idle = list == GPU_IDLE;
    bool is_transfer = list == GPU_TRANSFERS;
    double ranks = (double)summary->profile.ranks_present;
    const struct function_profile *place = is_idle ? row->function : row->site;
    struct words detail = word_detail(list, row, ranks);
    struct words label;
    if (sheet_has_words(table->sheet))
        label = word_row(table->sheet, summary, list, row);
    const struct cell cells[] = {
        {CELL_TEXT(NULL, lists[list].key), .csv_key = "kind"},
        {CELL_TEXT("name", row->function->name)},
        PLACE_CELLS(place),
        {CELL_TEXT("caller", wording_name_of(row->caller)), .is_absent = is_idle},
        {CELL_COUNT("calls", row->all.calls), .heading = "calls", .is_absent = is_idle},
        {CELL_FIGURE(""), .heading = "", .is_absent = !is_idle},
        {CELL_SECONDS("total_s", row->all.time_s)},
        {CELL_SECONDS(NULL, row->all.time_s / ranks), .heading = "mean"},
        {CELL_SECONDS("max_s", row->slowest.time_s), .heading = "max"},
        {CELL_INTEGER("slowest_rank", row->slowest_rank)},
        {CELL_SECONDS("awaited_s", row->all.awaited_s), .is_absent = list > GPU_COPIES},
        {CELL_BYTES(list == GPU_KERNELS ? NULL : "bytes", row->all.bytes), .csv_key = "bytes",
         .is_absent = list >= GPU_WAITS},
        {CELL_COUNT("ranks", row->function->line ?: TRACE_UNKNOWN), .is_absent = !is_transfer},
        {CELL_REAL("algorithm_bytes_per_s", gpu_bandwidths(row).algorithm_bytes_per_s),
         .is_absent = !is_transfer},
        {CELL_REAL("bus_bytes_per_s", gpu_bandwidths(row).bus_bytes_per_s),
         .is_absent = !is_transfer},
        {CELL_FIGURE(detail.text), .heading = lists[list].detail_heading, .width = 9},
        {CELL_WORDS(label.text), .heading = lists[list].title},
    };
    TABLE_PRINT_ROW(table, cells);
}

static size_t most_rows(const struct sheet *sheet, const struct summary *summary,
                        enum gpu_list list)
{
    const __auto_type rows = &summary->gpu.lists[list];
    if (summary->by_gpu)
        return summary_shown(sheet, summary, rows->count, LINES_IF_ASKED);
    if (!sheet_has_words(sheet))
        return LINES_IF_ASKED;
    if (list == GPU_KERNELS)
        return summary_squeezed(summary, KERNEL_LINES);
    if (list > GPU_TRANSFERS || summary->squeeze >= SUMMARY_TIGHT_SQUEEZE || !rows->count)
        return 0;
    bool is_negligible =
        rows->items->slowest.time_s < NOTABLE_SHARE * summary->profile.facts.runtime_s;
    if (is_negligible)
        return 0;
    return 1;
}

void summary_print_gpu(struct sheet *sheet, const struct summary *summary)
{
    const struct gpu *gpu = &summary->gpu;
    if (!gpu->devices.count && !summary->by_gpu)
        return;
    if (!gpu->devices.count)
        sheet_say(sheet, "\nNo GPU work was recorded.");
    json_open(sheet->json, "gpu", '{');
    print_devices(sheet, summary);
    if (gpu->lists[GPU_TRANSFERS].count)
        print_hidden(sheet, summary);
    for (enum gpu_list list = 0; list < GPU_LISTS; list++) {
        size_t count = MIN(gpu->lists[list].count, most_rows(sheet, summary, list));
        struct table table =
            table_begin(sheet, lists[list].key,
                        "kind,name,file,line,calls,bytes,total_s,max_s,slowest_rank,awaited_s");
        table.follows_text = !summary->by_gpu;
        if (summary->by_gpu)
            table.of_rows = gpu->lists[list].count;
        for (size_t i = 0; i < count; i++)
            print_row(&table, summary, list, &gpu->lists[list].items[i]);
        table_end(&table);
    }
    json_close(sheet->json, '}');
}
