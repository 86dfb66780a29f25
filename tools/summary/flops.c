/* This file prints the lines about FLOPs and counters, and the roofline. */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>

enum { KERNEL_LINES = 12, BAR_COLUMNS = 8, NAME_COLUMNS = 16 };

void summary_print_work(struct sheet *sheet, const struct summary *summary)
{
    static const char *const causes[] = {[WORK_MORE] = "has more work",
                                         [WORK_SLOWER] = "does the same work more slowly",
                                         [WORK_BOTH] = "has more work, and does it more slowly"};
    const struct flops_comparison *work = &summary->verdict.work;
    if (work->cause == WORK_UNKNOWN)
        return;
    const char *precision = flops_only_precision(&summary->profile);
    struct words basis;
    if (precision)
        TEXT_SET(basis.text, "%s precision", precision);
    else
        TEXT_SET(basis.text, "%s", wording_flops_source(summary->profile.flops_source));
    sheet_say(sheet, "Rank %" PRId64 " %s: %.2fx the mean's FLOPs (%s), at %.2fx its speed.",
              summary->profile.slowest->rank, causes[work->cause], work->work_ratio, basis.text,
              work->speed_ratio);
}

static void print_kernel(struct table *table, const struct function_profile *kernel,
                         const struct roofline_point *point)
{
    double share = point->flops_per_s / point->ceiling_per_s;
    const char *bound = NULL;
    if (!isnan(point->ceiling_per_s))
        bound = point->bound_by_memory ? "memory" : "compute";
    bool is_estimate = kernel->calls_estimated;
    const struct cell cells[] = {
        {CELL_INTEGER("function_id", kernel->id)},
        {CELL_COUNT(NULL, kernel->calls), .heading = "calls", .is_estimate = is_estimate,
         .estimate_key = "calls_estimated"},
        {CELL_SECONDS(NULL, kernel->mean_s), .heading = "mean", .is_estimate = is_estimate},
        {CELL_SECONDS("max_s", kernel->max_s)},
        {CELL_COUNT(NULL, kernel->flops), .heading = "FLOPs", .is_estimate = is_estimate},
        {CELL_REAL("flops_per_byte", point->flops_per_byte), .heading = "FLOP/byte", .width = 9},
        {CELL_GIGA("gflops_per_s", point->flops_per_s), .heading = "GFLOP/s",
         .is_estimate = is_estimate},
        {CELL_GIGA("ceiling_gflops_per_s", point->ceiling_per_s), .heading = "ceiling"},
        {CELL_SHARE(NULL, share), .heading = "reached", .width = 7},
        {CELL_BAR(share), .heading = "", .width = BAR_COLUMNS},
        {CELL_TEXT("bound", bound), .heading = "bound", .width = 7, .words = bound ? NULL : "?"},
        {CELL_TEXT("name", kernel->name), .heading = "kernel (model)", .width = NAME_COLUMNS},
    };
    TABLE_PRINT_ROW(table, cells);
}

void summary_print_roofline(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    struct roofline_ceilings ceilings = flops_ceilings(profile);
    size_t shown = summary_shown(sheet, summary, SIZE_MAX, KERNEL_LINES);
    json_open(sheet->json, "roofline", '{');
    json_real(sheet->json, "peak_gflops_per_s", ceilings.flops_per_s / 1e9);
    json_real(sheet->json, "peak_gbytes_per_s", ceilings.bytes_per_s / 1e9);
    struct table table = table_begin(sheet, "kernels", NULL);
    FOR_EACH (function, profile->ranked) {
        struct roofline_point point;
        if (table.rows < shown && flops_roofline(profile, *function, &point))
            print_kernel(&table, *function, &point);
    }
    table_end(&table);
    json_close(sheet->json, '}');
    if (!table.rows)
        sheet_say(sheet, "\nNo BLAS, LAPACK or FFTW call with an operation count was recorded.");
    else if (isnan(ceilings.flops_per_s))
        sheet_say(sheet, "No ceilings were measured: run with MPYPROF_ROOFLINE=1.");
    else
        sheet_say(
            sheet,
            "One thread's ceilings: %s GFLOP/s in double precision, %s GB/s. Caches and threads "
            "beat them.",
            wording_giga(ceilings.flops_per_s).text, wording_giga(ceilings.bytes_per_s).text);
}

static struct words word_flops_origin(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    struct words words = {"from hardware counters"};
    if (profile->flops_source == FLOPS_FROM_EMULATOR)
        TEXT_SET(words.text, "emulated");
    if (summary->flops_from)
        TEXT_ADD(words.text, ", in %s", wording_fit(summary->flops_from, 30).text);
    if (profile->model_coverage > 0)
        TEXT_ADD(words.text, "; a kernel's are from the model");
    return words;
}

void summary_print_counters(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    if (profile->flops_note && profile->flops_note[0])
        sheet_say(sheet, "No %sFLOP counts: %s.", flops_are_notable(profile) ? "hardware " : "",
                  wording_fit(profile->flops_note, SUMMARY_COLUMNS - 26).text);
    if (profile->flops_note && flops_are_notable(profile))
        sheet_say(sheet,
                  "FLOPs are from the model: only those of kernels, which cover %s of the compute "
                  "time.",
                  wording_percent(profile->model_coverage).text);
    else if (flops_miss_threads(profile))
        sheet_say(
            sheet,
            "FLOPs are unknown where threads or children without counters, such as BLAS's, did "
            "the work.");
    else if (!profile->flops_note)
        sheet_say(sheet, "FLOPs are %s.", word_flops_origin(summary).text);
    const char *precision = flops_only_precision(profile);
    if (precision)
        sheet_say(sheet,
                  "The counters' FLOPs and GFLOP/s are %s precision only: no other operation was "
                  "counted.",
                  precision);
    FOR_EACH (counter, profile->counters) {
        int64_t sum = 0;
        for (size_t r = 0; r < profile->ranks.count; r++)
            if (profile->ranks.items[r].state != RANK_MISSING)
                sum = count_sum(sum, counter->totals[r]);
        if (sum < 0) {
            sheet_say(sheet, "%s: unknown, since not every thread was counted.",
                      wording_fit(counter->name, 36).text);
            continue;
        }
        const char *caveat = "";
        if (counter->role && flops_have_real_times(profile))
            caveat = "; a short function's share is an estimate";
        sheet_say(sheet, "%s: %s in all%s.", wording_fit(counter->name, 36).text,
                  wording_count(sum).text, caveat);
    }
}
