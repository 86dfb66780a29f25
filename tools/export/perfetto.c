/*
 * This file exports to Perfetto. Each rank becomes a process, each thread gets tracks, and each
 * message an arrow.
 */
#include "analysis/replay/replay.h"
#include "analysis/timeline/counter_curve.h"
#include "analysis/timeline/holes.h"
#include "analysis/totals/named_sums.h"
#include "tools/export/export.h"
#include "tools/export/perfetto_packets.h"
#include "tools/progress.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <sys/param.h>

/* Real pids recur from node to node, so the export makes up pids that end in the rank's number. */
enum { FIRST_PID = 10000000, FIRST_TID = 100000000, COUNTER_POINTS = 4000 };

/*
 * Perfetto drops a slice that has 512 around it, and then takes its end for its caller's. Of those
 * levels, one is kept for the slice that stands for deeper calls, and one for marks and arrows.
 */
enum { MOST_LEVELS = 510 };
#define DEEPER_CALLS "<deeper calls left out>"
#define THINNED_CALLS "<most calls left out>"

struct writing {
    struct export *export;
    struct perfetto perfetto;
    int64_t tracks;
    int64_t flows;
    int64_t calls_left_out;
    struct map track_by_thread;

    /* The rest describes the thread that is being written. */
    struct rank_timeline *timeline;
    const struct thread *thread;
    int64_t process;
    int64_t track;
    int64_t counter_track;
    int64_t bytes_sent;
    int64_t counted_ns;
    int64_t depth;
};

static uint64_t key_of(int64_t rank, int64_t thread)
{
    return (uint64_t)rank << 32 | (uint32_t)thread;
}

static int64_t step_ns(const struct writing *writing)
{
    return (writing->export->extent.to_ns - writing->export->extent.from_ns) / COUNTER_POINTS;
}

static int64_t add_track(struct writing *writing, const char *what, const char *remark,
                         bool is_counter)
{
    char name[sizeof(struct words)];
    TEXT_SET(name, "%s: %s%s", wording_thread(&writing->export->profile, writing->thread).text,
             what, remark);
    perfetto_track(&writing->perfetto, ++writing->tracks, writing->process, name, is_counter);
    return writing->tracks;
}

static void count_bytes(struct writing *writing, int64_t at_ns)
{
    if (!writing->counter_track)
        writing->counter_track = add_track(writing, "bytes sent", "", true);
    perfetto_count(&writing->perfetto, writing->counter_track, at_ns, writing->bytes_sent);
    writing->counted_ns = at_ns;
}

/*
 * Words the call path that issued a track's work, innermost first. Returns false if there is none.
 */
static bool word_origin(struct words *words, const struct rank_timeline *timeline, int64_t node)
{
    struct callers path;
    path.count = 0;
    words->text[0] = '\0';
    callers_add(&path, timeline->profile, &timeline->nodes,
                timeline->nodes.numbers[NODES_origin][node]);
    for (size_t i = 0; i < path.count && strlen(words->text) < sizeof words->text / 2; i++)
        TEXT_ADD(words->text, "%s%s", i ? " < " : "",
                 wording_fit(path.functions[i]->name, 48).text);
    return path.count;
}

static void enter(struct writing *writing, int64_t at_ns, const struct function_profile *function,
                  const struct function_profile *place, const struct perfetto_argument *arguments)
{
    if (function->traits & TRAIT_INSTANT || ++writing->depth <= MOST_LEVELS) {
        perfetto_enter(&writing->perfetto, writing->track, at_ns, function, place, arguments);
        return;
    }
    writing->calls_left_out++;
    if (writing->depth == MOST_LEVELS + 1)
        perfetto_enter_note(&writing->perfetto, writing->track, at_ns, DEEPER_CALLS);
}

static void leave(struct writing *writing, int64_t at_ns)
{
    if (--writing->depth <= MOST_LEVELS)
        perfetto_leave(&writing->perfetto, writing->track, at_ns);
}

static void write_call(void *context, const struct event *event, bool enters, int64_t at_ns)
{
    struct writing *writing = context;
    struct rank_timeline *timeline = writing->timeline;
    const struct function_profile *function = rank_timeline_function(timeline, event->node);
    if (!enters) {
        if (!(function->traits & TRAIT_INSTANT))
            leave(writing, at_ns);
        return;
    }
    enum operation_kind last_kind = 0;
    int64_t bytes = 0;
    int64_t sent = 0;
    int64_t correlation = 0;
    int64_t site = timeline->nodes.numbers[NODES_site][event->node];
    struct operation operation;
    for (int64_t i = 0;
         i < event->operations && events_operation(&timeline->events, event, i, &operation); i++) {
        if (!operation_is(operation.kind, TRAIT_MOVES_NO_DATA))
            bytes = count_sum(bytes, operation.bytes);
        correlation = operation.request;
        last_kind = operation.kind;
        if (operation.kind == OPERATION_SEND)
            sent += operation.bytes;
    }
    struct perfetto_argument arguments[4] = {{NULL}};
    struct perfetto_argument *next = arguments;
    struct words origin;
    if (event->calls > 1)
        *next++ = (struct perfetto_argument){"polls", event->calls};
    else if (bytes < 0)
        *next++ = (struct perfetto_argument){"bytes", .text = "unknown"};
    else if (bytes)
        *next++ = (struct perfetto_argument){"bytes", bytes};
    if (correlation && !function_communicates(function))
        *next++ = (struct perfetto_argument){"correlation", correlation};
    if (word_origin(&origin, timeline, event->node))
        *next = (struct perfetto_argument){"origin", .text = origin.text};
    enter(writing, at_ns, function, site < 0 ? NULL : &timeline->profile->functions[site],
          arguments);
    if (last_kind == OPERATION_LAUNCH || last_kind == OPERATION_DEVICE_WORK)
        perfetto_link(
            &writing->perfetto, writing->track, at_ns,
            hash_add(hash_add((uint64_t)writing->thread->rank, (uint64_t)writing->thread->pid),
                     (uint64_t)correlation));
    writing->bytes_sent += sent;
    if (sent && (!writing->counter_track || at_ns - writing->counted_ns >= step_ns(writing)))
        count_bytes(writing, at_ns);
}

static void write_frame(void *context, int64_t node, bool enters, int64_t at_ns)
{
    struct writing *writing = context;
    const struct function_profile *function = rank_timeline_function(writing->timeline, node);
    if (!writing->track)
        writing->track = add_track(writing, "samples", " (estimate)", false);
    if (function->traits & TRAIT_INSTANT)
        return;
    if (enters)
        enter(writing, at_ns, function, NULL, NULL);
    else
        leave(writing, at_ns);
}

static void write_point(void *context, const char *counter, bool is_first, int64_t at_ns,
                        int64_t value)
{
    struct writing *writing = context;
    if (is_first)
        writing->counter_track = add_track(writing, counter, " (estimate)", true);
    if (interval_holds(writing->export->interval, at_ns))
        perfetto_count(&writing->perfetto, writing->counter_track, at_ns, value);
}

static bool write_holes(struct writing *writing)
{
    interval_set holes = {0};
    bool well = holes_read(&holes, writing->export->profile.trace, writing->thread);
    int64_t track = 0;
    if (holes.count)
        track = add_track(writing, "thinned", "", false);
    FOR_EACH (hole, holes) {
        struct interval shown = interval_common(*hole, writing->export->interval);
        if (shown.from_ns >= shown.to_ns)
            continue;
        perfetto_enter_note(&writing->perfetto, track, shown.from_ns, THINNED_CALLS);
        perfetto_leave(&writing->perfetto, track, shown.to_ns);
    }
    free(holes.items);
    return well;
}

static bool write_thread(struct writing *writing, int64_t pid)
{
    const struct export *export = writing->export;
    const struct thread *thread = writing->thread;
    writing->track = ++writing->tracks;
    writing->counter_track = writing->bytes_sent = 0;
    if (!map_put(&writing->track_by_thread, key_of(thread->rank, thread->number),
                 (uint64_t)writing->track))
        return trace_out_of_memory(export->profile.trace);
    if (thread->events && thread->name[0])
        perfetto_track(&writing->perfetto, writing->track, writing->process, thread->name, false);
    else if (thread->events)
        perfetto_owner(&writing->perfetto, writing->track, pid,
                       thread->is_main ? pid : FIRST_TID + writing->track,
                       wording_thread(&export->profile, thread).text);
    if (!write_holes(writing) ||
        !nesting_walk(&writing->timeline->events, thread, export->interval, write_call, writing))
        return false;
    if (writing->counter_track)
        count_bytes(writing, export->extent.to_ns);
    writing->track = 0;
    bool has_samples = export->profile.facts.mode & MODE_SAMPLE;
    if (has_samples &&
        !segments_walk_frames(writing->timeline, thread, export->interval, write_frame, writing))
        return false;
    return counter_curves_walk(writing->timeline, thread, step_ns(writing), write_point, writing);
}

static void write_memory(struct writing *writing, int64_t rank)
{
    struct rows curve = {0};
    if (trace_read_rank(writing->export->profile.trace, TABLE_MEMORY, rank, &curve) && curve.count)
        perfetto_track(&writing->perfetto, ++writing->tracks, writing->process, "resident bytes",
                       true);
    for (size_t i = 0; i < curve.count; i++)
        if (interval_holds(writing->export->interval, curve.numbers[MEMORY_at_ns][i]))
            perfetto_count(&writing->perfetto, writing->tracks, curve.numbers[MEMORY_at_ns][i],
                           curve.numbers[MEMORY_resident_bytes][i]);
    rows_free(&curve);
}

static bool write_rank(void *context, struct rank_timeline *timeline, size_t position)
{
    struct writing *writing = context;
    const struct rank_profile *rank = &timeline->profile->ranks.items[position];
    char name[128];
    TEXT_SET(name, "rank %" PRId64 " (%s)", rank->rank,
             rank->state == RANK_MISSING ? "missing" : rank->host);
    writing->timeline = timeline;
    writing->process = ++writing->tracks;
    perfetto_owner(&writing->perfetto, writing->process, FIRST_PID + rank->rank, 0, name);
    write_memory(writing, rank->rank);
    bool well = true;
    for (size_t i = 0; i < timeline->threads.count && well; i++) {
        writing->thread = &timeline->threads.items[i];
        well = write_thread(writing, FIRST_PID + rank->rank);
    }
    return well;
}

/* Perfetto sorts packets by time, so the ends of a message fall within their calls. */
static void write_message(void *context, const struct flow_event *flow)
{
    struct writing *writing = context;
    const struct moment *sent = &flow->sent;
    const struct moment *received = &flow->received;
    int64_t from = (int64_t)map_get(&writing->track_by_thread, key_of(sent->rank, sent->thread));
    int64_t to =
        (int64_t)map_get(&writing->track_by_thread, key_of(received->rank, received->thread));
    if (!from || !to || !interval_holds(writing->export->interval, sent->ns) ||
        !interval_holds(writing->export->interval, received->ns))
        return;
    perfetto_flow(
        &writing->perfetto, from, sent->ns, (uint64_t)++writing->flows, false,
        (const struct perfetto_argument[]){{"bytes", flow->bytes}, {"tag", flow->tag}, {NULL}});
    perfetto_flow(&writing->perfetto, to, received->ns - 1, (uint64_t)writing->flows, true, NULL);
}

bool export_perfetto(struct export *export)
{
    const struct profile *profile = &export->profile;
    struct writing writing = {.export = export,
                              .perfetto = {profile, MIN(export->extent.from_ns, 0)}};
    struct replay replay = {0};
    export->output.signature.text = EXPORT_SIGNATURE " for Perfetto";
    if (!output_open(&export->output, export->path))
        return false;
    if (perfetto_begin(&writing.perfetto, export->output.signature.text) &&
        export_timelines(export, write_rank, &writing) && profile->trace->rows[TABLE_MESSAGES])
        replay_run(&replay, profile, &process_group_alone,
                   &(struct replay_observer){.context = &writing,
                                             .on_message = write_message,
                                             .on_wait = NULL,
                                             .progress = progress_show});
    if (writing.calls_left_out)
        text_say("Perfetto cannot show calls more than %d deep: " DEEPER_CALLS
                 " stands for %" PRId64 " of them",
                 MOST_LEVELS, writing.calls_left_out);
    replay_free(&replay);
    map_free(&writing.track_by_thread);
    free(writing.perfetto.interned);
    return output_close(&export->output);
}
