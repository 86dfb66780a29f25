#include "collector/spool_inputs.h"
#include "common/map.h"
#include "format/checkpoint_format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PROCESSES = 1 << 14, MAX_STRETCHES = 1 << 22 };

struct reading {
    const char *path;
    ARRAY(struct spool_input) found;
    struct map by_process; /* index + 1 */
    uint64_t stretches;
};

static bool note_section(struct reading *reading, const struct checkpoint_section *section,
                         uint64_t offset)
{
    uint64_t place = map_get(&reading->by_process, section->process);
    if (!place && reading->found.count < MAX_PROCESSES &&
        ARRAY_PUSH(reading->found, (struct spool_input){0}) &&
        map_put(&reading->by_process, section->process, reading->found.count))
        place = reading->found.count;
    if (!place)
        return false;
    struct spool_input *input = &reading->found.items[place - 1];
    if (section->type == SECTION_STATE) {
        input->state_offset = offset;
        input->state_bytes = section->size_bytes;
        return true;
    }
    return ++reading->stretches <= MAX_STRETCHES &&
           ARRAY_PUSH(input->events, (struct byte_range){offset, offset + section->size_bytes});
}

static bool read_sections(struct reading *reading, int file, struct failure *failure)
{
    struct stat status;
    struct checkpoint_header header;
    if (fstat(file, &status) != 0 || !file_read_at(file, &header, sizeof header, 0) ||
        memcmp(header.magic, CHECKPOINT_MAGIC, sizeof header.magic) != 0)
        return failure_set(failure, "%s is not a checkpoint", reading->path);
    if (!spool_version_check(header.version, reading->path, failure))
        return false;
    struct checkpoint_section section;
    for (uint64_t offset = sizeof header;
         checkpoint_read_section(file, offset, (uint64_t)status.st_size, &section);
         offset += sizeof section + section.size_bytes)
        if (!note_section(reading, &section, offset + sizeof section))
            return failure_set(failure, "%s is damaged: it claims more than a node could hold",
                               reading->path);
    return reading->found.count || failure_set(failure, "%s is truncated", reading->path);
}

void spool_inputs_add_checkpoint(struct spool_inputs *inputs, const char *path, int owner_pid)
{
    struct reading reading = {.path = path};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        failure_set(&inputs->first_refusal, "cannot read %s: %s", path, strerror(errno));
    inputs->refused += file < 0 || !read_sections(&reading, file, &inputs->first_refusal);
    if (file >= 0)
        close(file);
    for (size_t i = 0; i < reading.found.count; i++) {
        struct spool_input *input = &reading.found.items[i];
        if (input->state_bytes) {
            input->state_path = strdup(path);
            input->events_path = strdup(path);
        }
        spool_inputs_add(inputs, input, owner_pid);
    }
    free(reading.found.items);
    map_free(&reading.by_process);
}
