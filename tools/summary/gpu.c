/* What only GPU jobs have, as text and as JSON. */
#include "tools/json.h"
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { KERNEL_LINES = 4, LINES_IF_ASKED = 20, NAME_COLUMNS = 32, FIGURE_COLUMNS = 38 };
#define NOTABLE_SHARE 0.02 /* of the runtime */

const char *summary_gpu_list_name(enum gpu_list list)
{
    static const char *const names[GPU_LISTS] = {"kernels", "copies", "transfers", "waits", "idle"};
    return names[list];
}

static double share_of(const struct gpu_device *device)
{
    return device->busy_s / device->span_s;
}

static void print_devices(const struct summary *summary)
{
    const struct gpu_device *least = summary->gpu.devices.items, *most = least;
    FOR_EACH (device, summary->gpu.devices) {
        least = share_of(device) < share_of(least) ? device : least;
        most = share_of(device) >= share_of(most) ? device : most;
    }
    printf("\nGPU busy:");
    FOR_EACH (device, summary->gpu.devices)
        if (summary->by_gpu || device == least || device == most)
            printf("%s %s of %s (rank %" PRId64 ", GPU %" PRId64 ")%s",
                   summary->by_gpu ? "\n " : "", wording_percent(share_of(device)).text,
                   wording_seconds(device->span_s).text, device->rank, device->number,
                   summary->by_gpu || least == most || device == (least > most ? least : most)
                       ? ""
                       : ",");
    puts(!summary->by_gpu && summary->gpu.devices.count > 2 ? "; the rest between" : "");
}

static void print_hidden(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    double hidden_s = 0, exposed_s = 0;
    FOR_EACH (rank, profile->ranks)
        hidden_s += fmax(rank->hidden_s, 0) / (double)profile->ranks_present;
    FOR_EACH (function, profile->ranked)
        if ((*function)->kind == FUNCTION_COMM && text_starts_with((*function)->name, "nccl:"))
            exposed_s += (*function)->mean_s;
    printf("NCCL, on average: %s hidden behind other work, %s exposed.\n",
           wording_seconds(profile->region ? NAN : hidden_s).text, wording_seconds(exposed_s).text);
}

static struct words word_row(const struct summary *summary, const struct gpu_row *row)
{
    struct words words = wording_fit(row->function->name, NAME_COLUMNS);
    TEXT_ADD(words.text, "  %s", summary_word_place(summary, row->site, row->caller).text);
    return wording_fit(words.text, SUMMARY_COLUMNS - FIGURE_COLUMNS);
}

static void print_row(const struct summary *summary, enum gpu_list list, const struct gpu_row *row)
{
    struct words detail = {""};
    if (list == GPU_TRANSFERS)
        TEXT_SET(detail.text, "%s/s", wording_bytes(gpu_bandwidths(row).bus_bytes_per_s).text);
    else if (list == GPU_COPIES)
        detail = wording_bytes((double)row->all.bytes);
    else if (list == GPU_KERNELS)
        detail = wording_seconds(row->all.awaited_s / (double)summary->profile.ranks_present);
    printf("%8s %8s %8s %9s  %s\n", list == GPU_IDLE ? "" : wording_count(row->all.calls).text,
           wording_seconds(row->all.time_s / (double)summary->profile.ranks_present).text,
           wording_seconds(row->slowest.time_s).text, detail.text,
           list == GPU_IDLE ? wording_function(row->function, SUMMARY_COLUMNS - FIGURE_COLUMNS).text
                            : word_row(summary, row).text);
}

static void print_list(const struct summary *summary, enum gpu_list list, size_t lines)
{
    static const char *const headings[GPU_LISTS][2] = {
        {"awaited", "GPU kernel, and the line that launched it"},
        {"bytes", "copy"},
        {"bus", "NCCL operation, with its algorithm and protocol"},
        {"", "call that waits for the GPU"},
        {"", "what ran while the GPU was idle"}};
    const __auto_type rows = &summary->gpu.lists[list];
    if (!rows->count ||
        (!summary->by_gpu && list != GPU_KERNELS &&
         rows->items->slowest.time_s < NOTABLE_SHARE * summary->profile.facts.runtime_s))
        return;
    printf("%s%8s %8s %8s %9s  %s\n", summary->by_gpu ? "\n" : "", list == GPU_IDLE ? "" : "calls",
           "mean", "max", headings[list][0], headings[list][1]);
    for (size_t i = 0; i < rows->count && i < lines; i++)
        print_row(summary, list, &rows->items[i]);
    if (summary->by_gpu && rows->count > lines)
        printf("%*s(%zu more; --top N shows N)\n", FIGURE_COLUMNS, "", rows->count - lines);
}

void summary_print_gpu(const struct summary *summary)
{
    const struct gpu *gpu = &summary->gpu;
    if (!gpu->devices.count) {
        if (summary->by_gpu)
            puts("\nNo GPU work was recorded.");
        return;
    }
    print_devices(summary);
    if (gpu->lists[GPU_TRANSFERS].count)
        print_hidden(summary);
    for (int list = 0; list < GPU_LISTS; list++) {
        if (summary->by_gpu)
            print_list(summary, list, summary_limit(summary, LINES_IF_ASKED));
        else if (list == GPU_KERNELS)
            print_list(summary, list, summary_squeezed(summary, KERNEL_LINES));
        else if (list <= GPU_TRANSFERS && summary->squeeze < SUMMARY_TIGHT_SQUEEZE)
            print_list(summary, list, 1);
    }
}

static void print_json_row(struct json *json, enum gpu_list list, const struct gpu_row *row)
{
    json_open(json, NULL, '{');
    json_text(json, "name", row->function->name);
    summary_json_place(json, list == GPU_IDLE ? row->function : row->site);
    if (list != GPU_IDLE) {
        json_text(json, "caller", row->caller ? row->caller->name : NULL);
        json_count(json, "calls", row->all.calls);
    }
    json_real(json, "total_s", row->all.time_s);
    json_real(json, "max_s", row->slowest.time_s);
    json_count(json, "slowest_rank", row->slowest_rank);
    if (list <= GPU_COPIES)
        json_real(json, "awaited_s", row->all.awaited_s);
    if (list == GPU_COPIES || list == GPU_TRANSFERS)
        json_count(json, "bytes", row->all.bytes);
    if (list == GPU_TRANSFERS) {
        json_count(json, "ranks", row->function->line ? row->function->line : TRACE_UNKNOWN);
        json_real(json, "algorithm_bytes_per_s", gpu_bandwidths(row).algorithm_bytes_per_s);
        json_real(json, "bus_bytes_per_s", gpu_bandwidths(row).bus_bytes_per_s);
    }
    json_close(json, '}');
}

void summary_json_gpu(struct json *json, const struct summary *summary)
{
    const struct gpu *gpu = &summary->gpu;
    if (!gpu->devices.count && !summary->by_gpu)
        return;
    json_open(json, "gpu", '{');
    json_open(json, "devices", '[');
    FOR_EACH (device, gpu->devices) {
        json_open(json, NULL, '{');
        json_count(json, "rank", device->rank);
        json_count(json, "device", device->number);
        json_real(json, "busy_s", device->busy_s);
        json_real(json, "span_s", device->span_s);
        json_close(json, '}');
    }
    json_close(json, ']');
    for (int list = 0; list < GPU_LISTS; list++) {
        json_open(json, summary_gpu_list_name(list), '[');
        for (size_t i = 0; i < gpu->lists[list].count && (summary->by_gpu || i < LINES_IF_ASKED);
             i++)
            print_json_row(json, list, &gpu->lists[list].items[i]);
        json_close(json, ']');
    }
    json_close(json, '}');
}
