#include "collector/endings.h"

#include "common/python_paths.h"

#include <string.h>
#include <sys/wait.h>

static bool is_own(const struct process *process, uint32_t function)
{
    if (!function)
        return false;
    const struct spool_function *record = process->functions.items[function].record;
    const char *file = record->text + strlen(record->text) + 1;
    const char *module = file + strlen(file) + 1;
    /* multiprocessing starts its children with python -c. */
    if (strcmp(record->text, "<module>") == 0 && python_path_origin(file) == PYTHON_STRING)
        return false;
    return (record->kind == FUNCTION_PYTHON || record->kind == FUNCTION_LINE) && file[0] &&
           python_code_is_own(file, module, process->header->own_packages);
}

static bool was_called(const struct process *process, uint32_t function)
{
    FOR_EACH (node, process->nodes)
        if (node->data->function == function)
            return true;
    return false;
}

static const struct spool_line_sample *
latest_sample(const struct process *process, const struct process_track *track, int64_t since_ticks)
{
    const struct spool_line_sample *latest = NULL;
    int64_t latest_ticks = since_ticks;
    FOR_EACH (row, process->line_samples) {
        const struct spool_line_sample *sample = *row;
        if (sample->track == track->data.root && (uint8_t)sample->state != SAMPLE_IN_CALLEE &&
            sample->last_ticks > latest_ticks) {
            latest = sample;
            latest_ticks = sample->last_ticks;
        }
    }
    return latest;
}

struct last_place endings_last_place(const struct process *process,
                                     const struct process_track *track)
{
    struct last_place place = {0};
    int64_t since_ticks = track->data.last_ticks;
    for (uint32_t depth = track->depth; depth > 0 && !place.function; depth--) {
        int32_t node = process_node_at(process, track->frames[depth].node);
        if (node >= 0 && is_own(process, process->nodes.items[node].data->function)) {
            place.function = process->nodes.items[node].data->function;
            since_ticks = track->frames[depth].start_ticks;
        }
    }
    const struct spool_line_sample *sample = latest_sample(process, track, since_ticks);
    if (!sample)
        return place;
    /* A forked worker's samples also find the line of its parent that started it. */
    uint32_t function = sample->place & SPOOL_FUNCTION_MASK;
    if (!is_own(process, function) || (track->depth && !was_called(process, function)))
        return place;
    return (struct last_place){.function = function,
                               .site = sample->place >> SPOOL_FUNCTION_BITS,
                               .is_blocked = (uint8_t)sample->state == SAMPLE_BLOCKED};
}

/*
 * Among the threads that were in the program's own code, returns the place of the thread that was
 * active last.
 */
static struct last_place last_place_of_any_thread(const struct process *process)
{
    struct last_place latest = {0};
    int64_t latest_ticks = INT64_MIN;
    FOR_EACH (track, process->tracks) {
        if (track->data.role != TRACK_OF_THREAD || track->data.last_ticks < latest_ticks)
            continue;
        struct last_place place = endings_last_place(process, track);
        if (place.function) {
            latest = place;
            latest_ticks = track->data.last_ticks;
        }
    }
    return latest;
}

static void find_state(struct process_ending *ending, const struct process *process, bool has_ended)
{
    const struct spool_header *header = process->header;
    int status = (int)(header->wait_status & ~(uint32_t)WAIT_STATUS_KNOWN);
    if (process->is_running) {
        ending->state = PROCESS_RUNNING;
    } else if (header->wait_status & WAIT_STATUS_KNOWN) {
        if (WIFSIGNALED(status)) {
            ending->state = PROCESS_KILLED;
            ending->code = WTERMSIG(status);
        } else {
            ending->state = PROCESS_EXITED;
            ending->code = WEXITSTATUS(status);
        }
    } else if (header->is_replaced) {
        ending->state = PROCESS_REPLACED;
    } else if (has_ended || header->seen_dead_unix_ns || header->end_ticks) {
        ending->state = PROCESS_VANISHED;
    }
}

/*
 * Returns the line that the process noted itself, if the process did end in the way that it
 * expected.
 */
static uint32_t noted_site(const struct process *process, const struct process_ending *ending)
{
    const struct spool_header *header = process->header;
    if (header->script_end_site)
        return header->script_end_site;
    bool was_fatal = false;
    if (ending->state == PROCESS_KILLED)
        was_fatal = header->fatal_signal == ending->code;
    else if (ending->state == PROCESS_EXITED)
        was_fatal = !header->fatal_signal;
    if (was_fatal && is_own(process, header->fatal_site))
        return header->fatal_site;
    return 0;
}

struct process_ending endings_of(const struct process *process, bool has_ended)
{
    const struct spool_header *header = process->header;
    struct process_ending ending = {.pid = header->pid,
                                    .count = 1,
                                    .end_ticks = process->end_ticks,
                                    .exception = header->exception};
    find_state(&ending, process, has_ended);
    ending.site = noted_site(process, &ending);
    bool ended_well = ending.state == PROCESS_EXITED && !ending.code;
    if (ending.site || ended_well)
        return ending;
    struct last_place place = last_place_of_any_thread(process);
    ending.function = place.function;
    ending.site = place.site;
    ending.site_is_sampled = place.site != 0;
    return ending;
}

struct process_ending *endings_folded_at(const struct process *fold, uint32_t offset)
{
    struct process_ending *ending = process_at(fold, offset, 1, sizeof *ending);
    /* Each ending refers to an earlier one, so even a damaged list has an end. */
    if (!ending || ending->next >= offset || ending->state >= PROCESS_STATE_COUNT)
        return NULL;
    return ending;
}

static void terminate_texts(struct uncaught_exception *exception)
{
    exception->type[sizeof exception->type - 1] = '\0';
    exception->message[sizeof exception->message - 1] = '\0';
}

void endings_prepare(struct process *process)
{
    struct spool_header *header = process->header;
    header->script_end_site = process_use_function(process, header->script_end_site);
    header->fatal_site = process_use_function(process, header->fatal_site);
    terminate_texts(&header->exception);
    for (struct process_ending *ending = endings_folded_at(process, header->folded_endings); ending;
         ending = endings_folded_at(process, ending->next)) {
        ending->function = process_use_function(process, ending->function);
        ending->site = process_use_function(process, ending->site);
        terminate_texts(&ending->exception);
    }
}
