#include "lib/job/checkpoint.h"

#include "common/map.h"
#include "format/block.h"
#include "format/checkpoint_format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Superseded states are cleared out once they outweigh both this and the rest. */
enum { TOLERATED_STALE_BYTES = 4 << 20, COPY_BYTES = 1 << 20 };

#define REWRITE_SUFFIX ".new"

struct writer {
    int file, spool_folder;
    uint64_t end, stale_bytes;
    struct map events_bytes, state_bytes; /* by process, as the file has them */
    char *buffer;                         /* COPY_BYTES */
};

static void file_of(char path[PATH_MAX], const char *spool_folder, const char *folder,
                    const char *suffix)
{
    text_format(path, PATH_MAX, "%s/%s" CHECKPOINT_SUFFIX "%s", folder, path_base(spool_folder),
                suffix);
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
        struct map *sizes =
            section.type == SECTION_STATE ? &writer->state_bytes : &writer->events_bytes;
        uint64_t earlier_bytes = map_get(sizes, section.process);
        writer->stale_bytes += section.type == SECTION_STATE ? earlier_bytes : 0;
        well = map_put(sizes, section.process,
                       section.size_bytes + (section.type == SECTION_STATE ? 0 : earlier_bytes));
    }
    struct checkpoint_header header = {CHECKPOINT_MAGIC, SPOOL_VERSION, 0};
    return well && file_write_at(writer->file, &header, sizeof header, 0) &&
           ftruncate(writer->file, (off_t)writer->end) == 0;
}

static bool append(struct writer *writer, const void *bytes, size_t size)
{
    writer->end += size;
    return file_write_at(writer->file, bytes, size, writer->end - size);
}

static bool append_events(struct writer *writer, uint64_t process, const char *name)
{
    SCOPED_FILE file = openat(writer->spool_folder, name, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    if (file < 0)
        return true;
    fstat(file, &status);
    uint64_t from = map_get(&writer->events_bytes, process);
    uint64_t to = from;
    for (struct block_header block; block_read_header(file, to, (uint64_t)status.st_size, &block);)
        to += sizeof block + block.size_bytes;
    bool well = from >= to ||
                append(writer, &(struct checkpoint_section){process, SECTION_EVENTS, to - from},
                       sizeof(struct checkpoint_section));
    for (; from < to && well; from += COPY_BYTES) {
        size_t size_bytes = to - from < COPY_BYTES ? to - from : COPY_BYTES;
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
    char *state = malloc(size_bytes + 1), events[NAME_MAX + 8];
    bool well = state && file_read_at(file, state, size_bytes, 0);
    uint64_t process = hash_text(0, name);
    TEXT_SET(events, "%.*s" SPOOL_EVENTS_SUFFIX, (int)(strlen(name) - strlen(SPOOL_STATE_SUFFIX)),
             name);
    if (well && size_bytes >= SPOOL_V1_HEADER_BYTES)
        well = append_events(writer, process, events) &&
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

static bool write_file(const char *spool_folder, const char *path, int flags, bool *mostly_stale)
{
    SCOPED_FILE file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, 0666);
    SCOPED_FILE folder = open(spool_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct writer writer = {file, folder, .buffer = malloc(COPY_BYTES)};
    bool well = writer.file >= 0 && writer.spool_folder >= 0 && writer.buffer &&
                index_sections(&writer) && append_spools(&writer, spool_folder);
    int cause = errno;
    *mostly_stale =
        writer.stale_bytes > TOLERATED_STALE_BYTES && 2 * writer.stale_bytes > writer.end;
    map_free(&writer.events_bytes);
    map_free(&writer.state_bytes);
    free(writer.buffer);
    errno = cause;
    return well;
}

bool checkpoint_write(const char *spool_folder, const char *folder, struct failure *failure)
{
    char path[PATH_MAX], rewritten[PATH_MAX];
    file_of(path, spool_folder, folder, "");
    file_of(rewritten, spool_folder, folder, REWRITE_SUFFIX);
    bool mostly_stale;
    if ((mkdir(folder, 0777) != 0 && errno != EEXIST) ||
        !write_file(spool_folder, path, 0, &mostly_stale))
        return failure_set(failure, "cannot write %s: %s", folder, strerror(errno));
    if (mostly_stale && !(write_file(spool_folder, rewritten, O_TRUNC, &mostly_stale) &&
                          rename(rewritten, path) == 0))
        unlink(rewritten);
    return true;
}

void checkpoint_remove(const char *spool_folder, const char *folder)
{
    char path[PATH_MAX];
    file_of(path, spool_folder, folder, "");
    unlink(path);
    file_of(path, spool_folder, folder, REWRITE_SUFFIX);
    unlink(path);
    rmdir(folder);
}
