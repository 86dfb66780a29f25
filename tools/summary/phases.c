/* Start-up, the main loop and shutdown: a sentence for people, and a table in JSON. */
#include "tools/summary/summary.h"

#include <inttypes.h>

static void print_phase(struct table *table, enum phase phase, double time_s, int64_t steps)
{
    const struct cell cells[] = {
        {CELL_TEXT("name", phase_name(phase))},
        {CELL_SECONDS("time_s", time_s)},
        {CELL_COUNT("steps", steps)},
    };
    TABLE_PRINT_ROW(table, cells);
}

void summary_print_phases(struct sheet *sheet, const struct summary *summary)
{
    const struct phases *phases = &summary->phases;
    struct table table = table_begin(sheet, "phases", NULL);
    if (phases->steps) {
        struct words imports = {""};
        if (phases->import_s > 0)
            TEXT_SET(imports.text, " (imports %s)", wording_seconds(phases->import_s).text);
        sheet_say(sheet, "Start-up %s%s, main loop %s (%" PRId64 " steps of %s), exit %s.",
                  wording_seconds(phases->start_up_s).text, imports.text,
                  wording_seconds(phases->loop_s).text, phases->steps,
                  wording_seconds(phases->loop_s / (double)phases->steps).text,
                  wording_seconds(phases->shutdown_s).text);
        print_phase(&table, PHASE_START_UP, phases->start_up_s, TRACE_UNKNOWN);
        print_phase(&table, PHASE_LOOP, phases->loop_s, phases->steps);
        print_phase(&table, PHASE_SHUTDOWN, phases->shutdown_s, TRACE_UNKNOWN);
    }
    table_end(&table);
}
