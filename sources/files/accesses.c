#include "sources/files/accesses.h"

#include "lib/record/functions.h"
#include "lib/record/span.h"
#include "sources/files/file_names.h"

#include <sys/stat.h>

/* Past the first, a track's further uses of files have no line. */
enum { MOST_USES = 1 << 14, MUCH_BYTES = 1 << 20 };

static const struct kind {
    const char *name;
    enum file_sum count, time;
} kinds[] = {
#define X(id, name, count, time) {name, FILE_##count, FILE_##time##_TIME},
    ACCESS_KINDS(X)
#undef X
};

bool accesses_are_mpis_own(void)
{
    enum { UNKNOWN, OF_FILES, OTHER };
    static _Atomic uint8_t by_function[SPOOL_MAX_FUNCTIONS];
    const struct track *track = recorder_current_track;
    if (!track || !(track->top->function & FRAME_COMMUNICATION))
        return !track;
    uint32_t function = track->top->function & SPOOL_FUNCTION_MASK;
    if (by_function[function] == UNKNOWN) {
        char name[16];
        functions_copy_name(function, name, sizeof name);
        by_function[function] = text_starts_with(name, "MPI_File_") ? OF_FILES : OTHER;
    }
    return by_function[function] == OTHER;
}

ALWAYS_INLINE uint64_t key_of(uint32_t file, uint32_t site, bool within_mpi)
{
    return (uint64_t)file << 32 | site << 1 | within_mpi;
}

static COLD uint32_t add_use(struct track *track, uint32_t file, uint32_t site, bool within_mpi)
{
    site = track->file_uses.count < MOST_USES ? site : 0;
    uint64_t key = key_of(file, site, within_mpi);
    struct spool_file_use *use =
        map_get(&track->file_uses, key) ? NULL : spool_allocate(sizeof *use, track->number);
    if (use && map_put(&track->file_uses, key, spool_offset(use))) {
        *use = (struct spool_file_use){file & ~(uint32_t)FILE_INSTALLED,
                                       site ? origin_here().node : 0, site, within_mpi};
        spool_publish(use, CHUNK_FILE_USE);
    }
    if (!map_get(&track->file_uses, key))
        spool_note(SHORTFALL_CALLS_LOST);
    return (uint32_t)map_get(&track->file_uses, key);
}

ALWAYS_INLINE void add_to_file(struct track *track, const struct access *access, uint32_t site,
                               bool within_mpi)
{
    uint32_t offset = (uint32_t)map_get(&track->file_uses, key_of(access->file, site, within_mpi));
    if (UNLIKELY(!offset) && !(offset = add_use(track, access->file, site, within_mpi)))
        return;
    struct spool_file_use *use = spool_at(offset);
    use->sums[kinds[access->kind].count]++;
    use->sums[kinds[access->kind].time] += access->end_ticks - access->start_ticks;
    use->sums[access->kind == ACCESS_READ    ? FILE_READ_BYTES
              : access->kind == ACCESS_WRITE ? FILE_WRITTEN_BYTES
                                             : FILE_MAPPED_BYTES] += access->bytes;
    /* The size tells ranks that each read a part of the file from ranks that each read all of it.
     */
    if (UNLIKELY(use->sums[FILE_READ_BYTES] >= MUCH_BYTES && !use->size_bytes) &&
        access->kind == ACCESS_READ) {
        struct stat status;
        use->size_bytes =
            fstat(access->descriptor, &status) == 0 && status.st_size ? status.st_size : -1;
    }
}

ALWAYS_INLINE void add_to_tree(struct track *track, const struct access *access, uint32_t site)
{
    static _Atomic uint16_t functions[COUNT_OF(kinds)];
    uint32_t function = atomic_load_explicit(&functions[access->kind], memory_order_relaxed);
    if (UNLIKELY(!function)) {
        function = functions_intern(FUNCTION_IO, kinds[access->kind].name, "", 0, "");
        functions[access->kind] = (uint16_t)function;
    }
    int64_t start_ticks = access->start_ticks > track->shared->last_ticks
                              ? access->start_ticks
                              : track->shared->last_ticks,
            end_ticks = access->end_ticks > start_ticks ? access->end_ticks : start_ticks;
    uint32_t node =
        call_tree_add_ended(track, function | site << SPOOL_FUNCTION_BITS, start_ticks, end_ticks);
    if (UNLIKELY(!node))
        return;
    bool moves = access->kind == ACCESS_READ || access->kind == ACCESS_WRITE;
    ((struct spool_node *)spool_at(node))->bytes += moves ? access->bytes : 0;
    bool is_long = end_ticks - start_ticks >= track->min_ticks;
    if (is_long && moves)
        timeline_add_envelope(
            track,
            &(struct envelope){access->kind == ACCESS_READ ? OPERATION_READ : OPERATION_WRITE, 0,
                               PEER_NONE, TAG_NONE, access->bytes},
            0);
    if (is_long)
        timeline_add_call(track, RECORD_CALL, node, start_ticks, end_ticks);
    call_tree_return(track);
}

/* Imports make thousands of calls on as many paths, so those stay out of the call tree. */
void accesses_add(const struct access *access)
{
    struct track *track = recorder_track();
    if (!track || access->file <= FILE_IGNORED)
        return;
    bool within_mpi = track->top->function & FRAME_COMMUNICATION,
         is_installed = access->file & FILE_INSTALLED;
    uint32_t site = !is_installed && interpreter.own_site ? interpreter.own_site() : 0;
    add_to_file(track, access, site, within_mpi);
    if (within_mpi)
        return;
    if (track->number == spool->main_track && !spool->finalize_ticks)
        spool->io_ticks += access->end_ticks - access->start_ticks;
    if (!is_installed)
        add_to_tree(track, access, site);
}
