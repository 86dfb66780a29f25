/*
 * This file prints start-up, the main loop and shutdown, as a sentence for people and as a table in
 * JSON.
 */
#include "tools/summary/summary.h"

#include <inttypes.h>

#define NOTABLE_SHARE 0.1 /* of the runtime */

static void print_phase(struct table *table, const struct phases *phases, enum phase phase,
                        double in_runtime_s, int64_t steps)
{
    const struct cell cells[] = {
        {CELL_TEXT("name", phase_name(phase))},
        {CELL_SECONDS("time_s", phases->whole_s[phase])},
        {CELL_SECONDS("in_runtime_s", in_runtime_s)},
        {CELL_COUNT("steps", steps)},
    };
    TABLE_PRINT_ROW(table, cells);
}

static void say_time_outside(struct sheet *sheet, const struct summary *summary)
{
    const struct phases *phases = &summary->phases;
    double before_s = phases->whole_s[PHASE_START_UP] - phases->start_up_s;
    double after_s = phases->whole_s[PHASE_SHUTDOWN] - phases->shutdown_s;
    if (summary->squeeze < SUMMARY_TIGHT_SQUEEZE &&
        before_s + after_s > NOTABLE_SHARE * summary->profile.facts.runtime_s)
        sheet_say(sheet,
                  "Outside that runtime, %s passed before the job had started and %s at its end.",
                  wording_seconds(before_s).text, wording_seconds(after_s).text);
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
        say_time_outside(sheet, summary);
        print_phase(&table, phases, PHASE_START_UP, phases->start_up_s, TRACE_UNKNOWN);
        print_phase(&table, phases, PHASE_LOOP, phases->loop_s, phases->steps);
        print_phase(&table, phases, PHASE_SHUTDOWN, phases->shutdown_s, TRACE_UNKNOWN);
    }
    table_end(&table);
}
