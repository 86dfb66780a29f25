/*
 * This file adds the rows about a rank's processes: how each ended, and the line that each child's
 * thread is at.
 */
#include "collector/endings.h"
#include "collector/rank_tables.h"

#include <signal.h>

/* The keeper looks five times a second, so processes that die together may seem this far apart. */
enum { SAME_MOMENT_NS = 500000000 };

static void add_ending(const struct rank *rank, const struct process *process,
                       const struct process_ending *ending, struct table *table)
{
    TABLE_ADD(
        table, PROCESSES, [PROCESSES_pid] = {ending->pid},
        [PROCESSES_child] = {process != rank->processes.items}, [PROCESSES_count] = {ending->count},
        [PROCESSES_state] = {ending->state}, [PROCESSES_code] = {ending->code},
        [PROCESSES_end_ns] = {rank_time_ns(rank, ending->end_ticks)},
        [PROCESSES_function] = {process_function_id(process, ending->function)},
        [PROCESSES_site] = {process_function_id(process, ending->site)},
        [PROCESSES_sampled] = {ending->site_is_sampled},
        [PROCESSES_exception] = {.text = ending->exception.type},
        [PROCESSES_message] = {.text = ending->exception.message});
}

/* What kills a job kills its children too, and such children did not die while the job ran. */
static bool ended_with_job(const struct rank *rank, const struct process *child,
                           const struct process_ending *ending)
{
    const struct process *own = &rank->processes.items[0];
    bool is_from_outside = ending->code == SIGTERM || ending->code == SIGKILL ||
                           ending->code == SIGINT || ending->code == SIGHUP;
    bool ended_itself = ending->site && !ending->site_is_sampled;
    bool may_have_died_with_job =
        ending->state == PROCESS_VANISHED || (ending->state == PROCESS_KILLED && is_from_outside);
    if (own->is_running || own->header->end_ticks || ended_itself || !may_have_died_with_job)
        return false;
    return rank_duration_ns(rank, own->end_ticks - child->end_ticks) < SAME_MOMENT_NS;
}

static void add_last_lines(const struct process *child, int64_t first_thread, struct table *table)
{
    FOR_EACH (track, child->tracks) {
        struct last_place place = endings_last_place(child, track);
        if (place.site)
            TABLE_ADD(
                table,
                LAST_LINES, [LAST_LINES_thread] = {first_thread + (track - child->tracks.items)},
                [LAST_LINES_site] = {process_function_id(child, place.site)},
                [LAST_LINES_blocked] = {place.is_blocked});
    }
}

static void add_child(const struct rank *rank, const struct process *child, int64_t first_thread,
                      struct table *tables)
{
    bool has_ended = rank->processes.items[0].is_running && child->header->holds_lock;
    struct process_ending ending = endings_of(child, has_ended);
    if (ended_with_job(rank, child, &ending)) {
        ending.state = PROCESS_RUNNING;
        ending.code = 0;
    }
    add_ending(rank, child, &ending, &tables[TABLE_PROCESSES]);
    if (ending.state == PROCESS_RUNNING)
        add_last_lines(child, first_thread, &tables[TABLE_LAST_LINES]);
}

void rank_rows_of_processes(const struct rank *rank, struct table *tables)
{
    int64_t first_thread = 0;
    FOR_EACH (process, rank->processes) {
        const struct spool_header *header = process->header;
        if (header->folded_count) {
            for (const struct process_ending *ending =
                     endings_folded_at(process, header->folded_endings);
                 ending; ending = endings_folded_at(process, ending->next))
                add_ending(rank, process, ending, &tables[TABLE_PROCESSES]);
        } else if (process != rank->processes.items) {
            add_child(rank, process, first_thread, tables);
        } else if (header->exception.type[0]) {
            struct process_ending ending = endings_of(process, false);
            add_ending(rank, process, &ending, &tables[TABLE_PROCESSES]);
        }
        first_thread += (int64_t)process->tracks.count;
    }
}
