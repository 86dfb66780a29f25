#include "lib/job/checkpoint.h"

#include "common/map.h"
#include "format/block.h"
#include "format/checkpoint_format.h"
#include "lib/job/local_ranks.h"
#include "lib/job/node_marks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * Superseded sections are cleared out once they outweigh both TOLERATED_STALE_BYTES and the rest of
 * the file.
 */
enum { TOLERATED_STALE_BYTES = 4 << 20, COPY_BYTES = 1 << 20 };

#define REWRITE_SUFFIX ".new"

struct writer {
    int file;
    int spool_folder;
    uint64_t end;
    uint64_t stale_bytes;
    uint64_t most_bytes;     /* that the file may grow to */
    struct map events_bytes; /* by process, as the file has them */
    struct map generations;  /* by process: how often its events in the file had been thinned */
    char *buffer;            /* COPY_BYTES */
    bool is_before_job;
};

static void file_of(char path[PATH_MAX], const char *spool_folder, const char *folder,
                    const char *suffix)
{
    text_format(path, PATH_MAX, "%s/%s" CHECKPOINT_SUFFIX "%s", folder, path_base(spool_folder),
                suffix);
}

/* The process's events that the file has are superseded by those of a later generation. */
static bool supersede_events(struct writer *writer, uint64_t process, int64_t generation)
{
    writer->stale_bytes += map_get(&writer->events_bytes, process);
    map_remove(&writer->events_bytes, process);
    return !generation || map_put(&writer->generations, process, (uint64_t)generation);
}

/* Notes what the file holds already, and cuts off a section that was left unfinished. */
static bool index_sections(struct writer *writer)
{
    struct stat status;
    if (fstat(writer->file, &status) != 0)
        return false;
    struct checkpoint_section section;
    bool well = true;
    for (writer->end = sizeof(struct checkpoint_header);
         well &&
         checkpoint_read_section(writer->file, writer->end, (uint64_t)status.st_size, &section);
         writer->end += sizeof section + section.size_bytes) {
        uint64_t offset = writer->end + sizeof section;
        if (section.type == SECTION_EVENTS_ANEW &&
            !supersede_events(
                writer, section.process,
                block_read_generation(writer->file, offset, offset + section.size_bytes)))
            return false;
        /* Each process that is still there is about to get a new state. */
        if (section.type == SECTION_STATE)
            writer->stale_bytes += section.size_bytes;
        else
            well = map_put(&writer->events_bytes, section.process,
                           section.size_bytes + map_get(&writer->events_bytes, section.process));
    }
    struct checkpoint_header header = {CHECKPOINT_MAGIC, SPOOL_VERSION, writer->is_before_job};
    return well && file_write_at(writer->file, &header, sizeof header, 0) &&
           ftruncate(writer->file, (off_t)writer->end) == 0;
}

static bool append(struct writer *writer, const void *bytes, size_t size)
{
    writer->end += size;
    return file_write_at(writer->file, bytes, size, writer->end - size);
}

static bool has_room(const struct writer *writer, uint64_t size_bytes)
{
    errno = ENOSPC;
    return writer->end + size_bytes <= writer->most_bytes;
}

/* Events leave room for the states, whose totals are worth more. */
static bool append_events(struct writer *writer, uint64_t process, const char *name)
{
    SCOPED_FILE file = openat(writer->spool_folder, name, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    if (file < 0)
        return true;
    fstat(file, &status);
    int64_t generation = block_read_generation(file, 0, (uint64_t)status.st_size);
    bool is_anew = (uint64_t)generation != map_get(&writer->generations, process);
    uint64_t from = 0;
    if (!is_anew)
        from = map_get(&writer->events_bytes, process);
    uint64_t to = from;
    for (struct block_header block; block_read_header(file, to, (uint64_t)status.st_size, &block);)
        to += sizeof block + block.size_bytes;
    if (from >= to || !has_room(writer, 2 * (to - from)))
        return true;
    struct checkpoint_section section = {process, is_anew ? SECTION_EVENTS_ANEW : SECTION_EVENTS,
                                         to - from};
    bool well = (!is_anew || supersede_events(writer, process, generation)) &&
                append(writer, &section, sizeof section);
    for (; from < to && well; from += COPY_BYTES) {
        size_t size_bytes = MIN(to - from, COPY_BYTES);
        well = file_read_at(file, writer->buffer, size_bytes, from) &&
               append(writer, writer->buffer, size_bytes);
    }
    return well;
}

/* The state is read before the events and written after them, so its records are all there. */
static bool append_process(struct writer *writer, const char *name)
{
    SCOPED_FILE file = openat(writer->spool_folder, name, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    if (file < 0)
        return true;
    fstat(file, &status);
    size_t size_bytes = (size_t)status.st_size;
    char *state = malloc(size_bytes + 1);
    char events[NAME_MAX + 8];
    bool well = state && file_read_at(file, state, size_bytes, 0);
    uint64_t process = hash_text(0, name);
    TEXT_SET(events, "%.*s" SPOOL_EVENTS_SUFFIX, (int)(strlen(name) - strlen(SPOOL_STATE_SUFFIX)),
             name);
    if (well && size_bytes >= SPOOL_V1_HEADER_BYTES)
        well = append_events(writer, process, events) && has_room(writer, size_bytes) &&
               append(writer, &(struct checkpoint_section){process, SECTION_STATE, size_bytes},
                      sizeof(struct checkpoint_section)) &&
               append(writer, state, size_bytes);
    free(state);
    return well;
}

static bool append_spools(struct writer *writer, const char *spool_folder)
{
    struct dirent **entries;
    int count = scandir(spool_folder, &entries, NULL, versionsort);
    bool well = count >= 0;
    for (int i = 0; i < count; i++) {
        if (well && text_ends_with(entries[i]->d_name, SPOOL_STATE_SUFFIX))
            well = append_process(writer, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return well && (fdatasync(writer->file) == 0 || errno == EINVAL);
}

static bool write_file(const char *spool_folder, const char *path, enum checkpoint_kind kind,
                       int flags, bool *mostly_stale)
{
    SCOPED_FILE file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
    SCOPED_FILE folder = open(spool_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file < 0 || folder < 0)
        return false;
    struct writer writer = {.file = file,
                            .spool_folder = folder,
                            .most_bytes = UINT64_MAX,
                            .is_before_job = !local_ranks_scan(spool_folder, NULL).ranks,
                            .buffer = malloc(COPY_BYTES)};
    bool well = writer.buffer && index_sections(&writer);
    if (kind == CHECKPOINT_INTERIM)
        writer.most_bytes = (writer.end + (uint64_t)file_system_free_bytes(path)) / 2;
    well = well && append_spools(&writer, spool_folder);
    int cause = errno;
    *mostly_stale = (writer.stale_bytes > TOLERATED_STALE_BYTES || !well) &&
                    2 * writer.stale_bytes > writer.end;
    map_free(&writer.events_bytes);
    map_free(&writer.generations);
    free(writer.buffer);
    errno = cause;
    return well;
}

bool checkpoint_write(const char *spool_folder, const char *folder, enum checkpoint_kind kind,
                      struct failure *failure)
{
    char path[PATH_MAX];
    char rewritten[PATH_MAX];
    file_of(path, spool_folder, folder, "");
    file_of(rewritten, spool_folder, folder, REWRITE_SUFFIX);
    bool mostly_stale = false;
    bool written = (mkdir(folder, 0700) == 0 || errno == EEXIST) &&
                   write_file(spool_folder, path, kind, 0, &mostly_stale);
    int cause = errno;
    if (mostly_stale) {
        if (write_file(spool_folder, rewritten, kind, O_TRUNC, &mostly_stale) &&
            rename(rewritten, path) == 0)
            return true;
        unlink(rewritten);
    }
    return written || failure_set(failure, "cannot write %s: %s", folder, strerror(cause));
}

void checkpoint_remove(const char *spool_folder, const char *folder)
{
    char path[PATH_MAX];
    file_of(path, spool_folder, folder, "");
    unlink(path);
    file_of(path, spool_folder, folder, REWRITE_SUFFIX);
    unlink(path);
    node_marks_clear(folder, spool_folder, NODE_MARK_PRESENT);
    node_marks_clear(folder, spool_folder, NODE_MARK_GAVE_UP);
    rmdir(folder);
}
