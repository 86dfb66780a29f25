#include "sources/files/accesses.h"

#include "lib/record/names/functions.h"
#include "lib/record/pause.h"
#include "lib/record/recorder_locks.h"
#include "lib/record/span.h"
#include "sources/files/file_names.h"
#include "sources/files/postponed.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

/* Past MOST_USES, a track's further uses of files have no line. */
enum { MOST_USES = 1 << 14, MUCH_BYTES = 1 << 20 };

static const struct kind {
    const char *name;
    enum file_sum count;
    enum file_sum time;
} kinds[] = {
#define X(id, name, count, time) {name, FILE_##count, FILE_##time##_TIME},
    ACCESS_KINDS(X)
#undef X
};

static _Atomic uint16_t functions[COUNT_OF(kinds)]; /* 0 until the first call of the kind */
static struct map postponed_uses;                   /* like a track's; under the recorder's locks */
static THREAD_LOCAL bool has_postponed;

ALWAYS_INLINE bool moves_bytes(enum access_kind kind)
{
    return kind == ACCESS_READ || kind == ACCESS_WRITE;
}

ALWAYS_INLINE uint64_t key_of(uint32_t file, uint32_t site, bool within_mpi)
{
    return (uint64_t)file << 32 | site << 1 | within_mpi;
}

/* Returns the offset of the row, or 0. The caller holds the locks. */
static uint32_t find_or_add_use(struct map *uses, uint32_t track_number, uint32_t file,
                                struct origin origin, bool within_mpi)
{
    if (uses->count >= MOST_USES && !map_get(uses, key_of(file, origin.site, within_mpi)))
        origin.site = 0;
    uint64_t key = key_of(file, origin.site, within_mpi);
    struct spool_file_use *use = NULL;
    if (!map_get(uses, key))
        use = spool_allocate(sizeof *use, track_number);
    if (use && map_put(uses, key, spool_offset(use))) {
        *use = (struct spool_file_use){.name = file & ~(uint32_t)FILE_INSTALLED,
                                       .node = origin.site ? origin.node : 0,
                                       .site = origin.site,
                                       .within_mpi = within_mpi};
        spool_publish(use, CHUNK_FILE_USE);
    }
    if (!map_get(uses, key))
        spool_note(SHORTFALL_CALLS_LOST);
    return (uint32_t)map_get(uses, key);
}

ALWAYS_INLINE void add_to_use(struct spool_file_use *use, enum access_kind kind, int64_t calls,
                              int64_t bytes, int64_t ticks)
{
    use->sums[kinds[kind].count] += calls;
    use->sums[kinds[kind].time] += ticks;
    if (kind == ACCESS_READ)
        use->sums[FILE_READ_BYTES] += bytes;
    else if (kind == ACCESS_WRITE)
        use->sums[FILE_WRITTEN_BYTES] += bytes;
    else
        use->sums[FILE_MAPPED_BYTES] += bytes;
}

/* The size tells ranks that each read a part of the file from ranks that each read all of it. */
ALWAYS_INLINE void note_size(struct spool_file_use *use, const struct access *access)
{
    if (UNLIKELY(use->sums[FILE_READ_BYTES] >= MUCH_BYTES && !use->size_bytes) &&
        access->kind == ACCESS_READ) {
        struct stat status;
        if (fstat(access->descriptor, &status) == 0 && status.st_size)
            use->size_bytes = status.st_size;
        else
            use->size_bytes = -1;
    }
}

ALWAYS_INLINE void add_to_rank(const struct track *track, int64_t ticks)
{
    if (track->number == spool->main_track && !spool->finalize_ticks)
        spool->io_ticks += ticks;
}

ALWAYS_INLINE uint32_t function_at(enum access_kind kind, uint32_t site)
{
    return atomic_load_explicit(&functions[kind], memory_order_relaxed) |
           site << SPOOL_FUNCTION_BITS;
}

/* The caller holds the locks. */
static void name_function(enum access_kind kind)
{
    if (!functions[kind])
        functions[kind] = (uint16_t)functions_intern(FUNCTION_IO, kinds[kind].name, "", 0, "");
}

ALWAYS_INLINE void add_to_tree(struct track *track, const struct access *access, uint32_t site)
{
    int64_t start_ticks = MAX(access->start_ticks, track->shared->last_ticks);
    int64_t end_ticks = MAX(access->end_ticks, start_ticks);
    uint32_t node =
        call_tree_add_ended(track, function_at(access->kind, site), start_ticks, end_ticks);
    if (UNLIKELY(!node))
        return;
    bool moves = moves_bytes(access->kind);
    if (moves)
        ((struct spool_node *)spool_at(node))->bytes += access->bytes;
    bool is_long = end_ticks - start_ticks >= track->min_ticks;
    if (is_long && moves) {
        struct envelope envelope = {.kind = access->kind == ACCESS_READ ? OPERATION_READ
                                                                        : OPERATION_WRITE,
                                    .peer = PEER_NONE,
                                    .tag = TAG_NONE,
                                    .bytes = access->bytes};
        timeline_add_envelope(track, &envelope, 0);
    }
    if (is_long)
        timeline_add_call(track, RECORD_CALL, node, start_ticks, end_ticks);
    call_tree_return(track);
}

/* Whether add_to_tree would find all that it needs, and so take no lock and no memory. */
ALWAYS_INLINE bool tree_is_ready(const struct track *track, const struct access *access,
                                 uint32_t site)
{
    enum { RECORDS_OF_CALL = 2 };
    uint32_t function = function_at(access->kind, site);
    if (!(function & SPOOL_FUNCTION_MASK) || call_tree_may_have_untimed(track) ||
        interpreter.caller_node || (track->top->function & FRAME_COUNTED) ||
        !call_tree_lookup(track, function))
        return false;
    return access->end_ticks - access->start_ticks < track->min_ticks ||
           (track->limit - track->cursor >= RECORDS_OF_CALL && !track->repeats);
}

/* Imports make thousands of calls on as many paths, so those stay out of the call tree. */
ALWAYS_INLINE bool belongs_in_tree(uint32_t file, bool within_mpi)
{
    return !within_mpi && !(file & FILE_INSTALLED);
}

ALWAYS_INLINE void record(struct track *track, const struct access *access, uint32_t use,
                          uint32_t site, bool within_mpi)
{
    int64_t ticks = access->end_ticks - access->start_ticks;
    if (use) {
        add_to_use(spool_at(use), access->kind, 1, access->bytes, ticks);
        note_size(spool_at(use), access);
    }
    if (!within_mpi)
        add_to_rank(track, ticks);
    if (belongs_in_tree(access->file, within_mpi))
        add_to_tree(track, access, site);
}

/* The caller has been charged for the time, or will be. These calls stay off the timeline. */
static void add_postponed_to_tree(const struct postponed *calls, uint32_t site)
{
    name_function(calls->kind);
    uint32_t offset =
        call_tree_descend(calls->track, calls->node, function_at(calls->kind, site), 0);
    if (!offset)
        return;
    struct spool_node *node = spool_at(offset);
    node->calls += calls->count;
    if (moves_bytes(calls->kind))
        node->bytes += calls->bytes;
    node->inclusive_ticks += calls->ticks;
    node->exclusive_ticks += calls->ticks;
    ((struct spool_node *)spool_at(calls->node))->exclusive_ticks -= calls->ticks;
}

/*
 * Whether no other thread can be writing to the calls' track, if they have one. The caller holds
 * the locks.
 */
static bool may_count_here(const struct postponed *calls)
{
    return !calls->track || calls->track == tracks_own_track || !calls->track->current;
}

/* The caller holds the locks. */
static bool count_postponed(struct postponed *calls)
{
    uint32_t file = calls->file;
    if (file == FILE_UNKNOWN)
        file = file_names_intern(calls->path, calls->path_exists);
    if (file <= FILE_IGNORED)
        return true;
    struct origin origin = {.node = calls->node};
    if (!(file & FILE_INSTALLED)) {
        origin.site = calls->site;
        if (calls->line)
            origin.site = interpreter.site_of_line(calls->source, calls->line);
    }
    uint32_t use = find_or_add_use(&postponed_uses, 0, file, origin, calls->within_mpi);
    if (use)
        add_to_use(spool_at(use), calls->kind, calls->count, calls->bytes, calls->ticks);
    if (calls->track && may_count_here(calls)) {
        if (!calls->within_mpi)
            add_to_rank(calls->track, calls->ticks);
        if (belongs_in_tree(file, calls->within_mpi))
            add_postponed_to_tree(calls, origin.site);
    }
    return true;
}

static bool count_if_possible(struct postponed *calls)
{
    return may_count_here(calls) && count_postponed(calls);
}

static void catch_up_and_release(void)
{
    has_postponed = false;
    postponed_take_each(count_if_possible);
    recorder_locks_release();
}

/* `site` is SITE_NOT_KNOWN for the line that the thread is running. */
static void postpone(const struct access *access, uint32_t site, bool within_mpi)
{
    struct postponed *calls = postponed_begin();
    if (!calls)
        return;
    calls->kind = access->kind;
    calls->file = access->file;
    calls->within_mpi = within_mpi;
    calls->bytes = access->bytes;
    calls->ticks = access->end_ticks - access->start_ticks;
    calls->path_exists = access->path_exists || !access->path;
    if (!access->file && !file_names_spell(access->descriptor, access->path, calls->path)) {
        postponed_cancel(calls);
        return;
    }
    if (site == SITE_NOT_KNOWN)
        calls->line = interpreter.own_line(calls->source, sizeof calls->source);
    else
        calls->site = site;
    if (access->caller != CALLER_HANDLER) {
        calls->track = recorder_current_track;
        if (calls->track)
            calls->node = calls->track->top->node;
    }
    postponed_end(calls);
    has_postponed = true;
}

/*
 * The caller holds the locks. PAPI locks and allocates as it starts to count on a thread, or
 * resumes.
 */
static struct track *find_track(void)
{
    bool has_counters = spool->counter_count > 1;
    if (recorder_current_track || has_counters || !tracks_can_take_without_libc())
        return recorder_current_track;
    return recorder_track();
}

/* The caller holds the locks. */
static void record_new(struct track *track, const struct access *access)
{
    int64_t counters_due_ticks = track->counters_due_ticks;
    track->counters_due_ticks = INT64_MAX;
    bool within_mpi = callers_is_within_mpi();
    struct origin origin = {0};
    if (!(access->file & FILE_INSTALLED) && interpreter.own_site)
        origin.site = interpreter.own_site();
    uint32_t use =
        (uint32_t)map_get(&track->file_uses, key_of(access->file, origin.site, within_mpi));
    if (!use) {
        if (origin.site)
            origin.node = origin_here().node;
        use = find_or_add_use(&track->file_uses, track->number, access->file, origin, within_mpi);
    }
    if (belongs_in_tree(access->file, within_mpi))
        name_function(access->kind);
    record(track, access, use, origin.site, within_mpi);
    track->counters_due_ticks = counters_due_ticks;
}

ALWAYS_INLINE uint32_t known_site(const struct access *access)
{
    if ((access->file & FILE_INSTALLED) || !interpreter.known_own_site)
        return 0;
    return interpreter.known_own_site();
}

static bool is_recorded_now(void)
{
    return !pause_is_on && !tracks_is_muted();
}

static __attribute__((noinline)) void add_slowly(const struct access *access)
{
    if (!is_recorded_now())
        return;
    if (access->caller == CALLER_HANDLER) {
        postpone(access, 0, false);
        return;
    }
    bool within_mpi = access->caller == CALLER_MPI || callers_is_within_mpi();
    if (!recorder_locks_try()) {
        postpone(access, known_site(access), within_mpi);
        return;
    }
    /* A thread of MPI's own gets no track. */
    struct track *track;
    if (access->caller == CALLER_MPI)
        track = recorder_current_track;
    else
        track = find_track();
    if (track && access->file)
        record_new(track, access);
    else
        postpone(access, known_site(access), within_mpi);
    catch_up_and_release();
}

ALWAYS_INLINE bool try_to_add_quickly(const struct access *access)
{
    struct track *track = recorder_current_track;
    if (UNLIKELY(!track || access->caller == CALLER_HANDLER || has_postponed))
        return false;
    uint32_t site = known_site(access);
    if (UNLIKELY(site == SITE_NOT_KNOWN))
        return false;
    bool within_mpi = track->top->function & FRAME_COMMUNICATION;
    uint32_t use = (uint32_t)map_get(&track->file_uses, key_of(access->file, site, within_mpi));
    if (UNLIKELY(!use || (belongs_in_tree(access->file, within_mpi) &&
                          !tree_is_ready(track, access, site))))
        return false;
    record(track, access, use, site, within_mpi);
    return true;
}

void accesses_add(const struct access *access)
{
    if (access->file != FILE_IGNORED && !try_to_add_quickly(access))
        add_slowly(access);
}

void accesses_add_completed(const struct access *access, uint32_t site, bool within_mpi)
{
    postpone(access, site, within_mpi);
    if (access->caller != CALLER_HANDLER && recorder_locks_try())
        catch_up_and_release();
}

/* The wait has a limit, since a handler may be ending the process with one of the locks held. */
void accesses_finish(void)
{
    enum { MOST_TRIES = 1000, PAUSE_NS = 1000000 };
    for (int i = 0; i < MOST_TRIES && postponed_are_waiting(); i++) {
        if (recorder_locks_try()) {
            postponed_take_each(count_postponed);
            recorder_locks_release();
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

void accesses_leave_parent(void)
{
    postponed_uses = (struct map){0};
    postponed_leave_parent();
}
