#include "collector/spool_inputs.h"

#include "format/checkpoint_format.h"
#include "format/keeper_lock.h"
#include "format/spool_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_RANKS = 1 << 20, MAX_PROCESSES = 1 << 14, MAX_EVENT_RANGES = 1 << 22 };

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static bool check_version(uint32_t version, const char *path, struct failure *failure)
{
    return (version >= 1 && version <= SPOOL_THINNED_VERSION) ||
           failure_set(failure,
                       "%s has spool format version %u, and this mpyprof reads up to version %d",
                       path, version, SPOOL_THINNED_VERSION);
}

static bool makes_sense(const struct spool_header *header)
{
    double ns_per_tick = clock_pairs_ns_per_tick(header->first, header->last);
    bool has_sound_sizes = header->header_bytes >= SPOOL_V1_HEADER_BYTES &&
                           header->header_bytes % SPOOL_ALIGNMENT == 0 &&
                           header->used_bytes >= header->header_bytes &&
                           header->used_bytes <= SPOOL_MAX_BYTES;
    bool has_sound_rank = header->rank >= -1 && header->rank < header->ranks &&
                          header->ranks >= 0 && header->ranks <= MAX_RANKS;
    bool has_sound_clocks = ns_per_tick > 1e-3 && ns_per_tick < 1e4 &&
                            header->aligned.ns_per_tick >= 0 && header->aligned.ns_per_tick < 1e4;
    return has_sound_sizes && has_sound_rank && has_sound_clocks &&
           header->counter_count <= SPOOL_MAX_COUNTERS;
}

bool spool_header_take(struct spool_header *header, const void *bytes, size_t size_bytes,
                       const char *path, struct failure *failure)
{
    memset(header, 0, sizeof *header);
    memcpy(header, bytes, MIN(size_bytes, sizeof *header));
    if (memcmp(header->magic, SPOOL_MAGIC, sizeof header->magic) != 0)
        return failure_set(failure, "%s is not a spool", path);
    if (!check_version(header->version, path, failure))
        return false;
    uint32_t own_bytes = header->header_bytes;
    size_t stored = own_bytes;
    if (header->version == 1) {
        own_bytes = SPOOL_V1_HEADER_BYTES;
        stored = offsetof(struct spool_header, header_bytes);
    }
    if (stored < sizeof *header)
        memset((char *)header + stored, 0, sizeof *header - stored);
    header->header_bytes = own_bytes;
    if (!makes_sense(header))
        return failure_set(failure, "%s is damaged: its header makes no sense", path);
    for (int i = 0; i < SPOOL_MAX_COUNTERS; i++)
        TERMINATE(header->counter_names[i]);
    TERMINATE(header->counters_note);
    TERMINATE(header->run);
    TERMINATE(header->host);
    TERMINATE(header->cpus);
    TERMINATE(header->python);
    TERMINATE(header->mpi_library);
    TERMINATE(header->job_id);
    TERMINATE(header->command);
    TERMINATE(header->output);
    TERMINATE(header->patterns);
    TERMINATE(header->own_packages);
    return true;
}

static void spool_input_free(struct spool_input *input)
{
    free(input->state_path);
    free(input->events_path);
    free(input->events.items);
}

static int open_part(const struct spool_input *input, const char *path)
{
    if (input->has_held_checkpoint)
        return fcntl(input->held_checkpoint, F_DUPFD_CLOEXEC, 0);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int spool_input_open_state(const struct spool_input *input)
{
    return open_part(input, input->state_path);
}

int spool_input_open_events(const struct spool_input *input)
{
    return open_part(input, input->events_path);
}

static bool read_header(struct spool_input *input, struct failure *failure)
{
    int file = spool_input_open_state(input);
    char bytes[sizeof input->header];
    ssize_t got = -1;
    if (file >= 0)
        got = pread(file, bytes, sizeof bytes, (off_t)input->state_offset);
    int cause = errno;
    if (file >= 0)
        close(file);
    if (got < (ssize_t)SPOOL_V1_HEADER_BYTES)
        return failure_set(failure, "cannot read %s: %s", input->state_path,
                           got >= 0 ? "it is truncated" : strerror(cause));
    return spool_header_take(&input->header, bytes, (size_t)got, input->state_path, failure);
}

static uint64_t process_key(const struct spool_header *header, int pid)
{
    return hash_add(header->clock_domain, (uint64_t)pid);
}

static bool append(struct spool_inputs *inputs, struct spool_input *input)
{
    uint64_t key = process_key(&input->header, input->header.owner_pid);
    size_t last = map_get(&inputs->last_of_owner, key);
    size_t index = inputs->list.count;
    if (!ARRAY_RESERVE(inputs->list, 1) || !map_put(&inputs->last_of_owner, key, index + 1))
        return false;
    struct spool_input *list = inputs->list.items;
    input->next_of_owner = index;
    if (last) {
        input->next_of_owner = list[last - 1].next_of_owner;
        list[last - 1].next_of_owner = index;
    }
    list[inputs->list.count++] = *input;
    return true;
}

/* The children of a fold must not count again, wherever their own spools are still found. */
static bool note_folded_children(struct spool_inputs *inputs, const struct spool_input *input)
{
    const struct spool_header *header = &input->header;
    if (!header->folded_count)
        return true;
    size_t size_bytes = header->folded_count * sizeof(uint64_t);
    SCOPED_FILE file = spool_input_open_state(input);
    uint64_t *children = NULL;
    if (size_bytes < header->used_bytes)
        children = malloc(size_bytes);
    bool noted = children && file_read_at(file, children, size_bytes,
                                          input->state_offset + header->folded_children);
    for (uint32_t i = 0; i < header->folded_count && noted; i++)
        noted = map_put(&inputs->seen, children[i], 1);
    free(children);
    if (!noted)
        failure_set(&inputs->first_refusal, "cannot read the children in %s", input->state_path);
    return noted;
}

/* Takes the input over, and reads its header. A fold must come before its children. */
static void add_input(struct spool_inputs *inputs, struct spool_input *input, int owner_pid)
{
    const struct spool_header *header = &input->header;
    if (input->state_path && input->events_path && read_header(input, &inputs->first_refusal) &&
        note_folded_children(inputs, input)) {
        uint64_t identity = spool_process_identity(header);
        bool wanted =
            (!owner_pid || header->owner_pid == owner_pid) && !map_get(&inputs->seen, identity);
        if (wanted && map_put(&inputs->seen, identity, 1) && append(inputs, input))
            return;
    } else {
        failure_set(&inputs->first_refusal, "a checkpoint is truncated");
        inputs->refused++;
    }
    spool_input_free(input);
}

struct checkpoint {
    const char *path;
    ARRAY(struct spool_input) found;
    struct map by_process; /* index + 1 */
    uint64_t event_ranges;
};

static bool add_section(struct checkpoint *checkpoint, const struct checkpoint_section *section,
                        uint64_t offset)
{
    uint64_t place = map_get(&checkpoint->by_process, section->process);
    if (!place && checkpoint->found.count < MAX_PROCESSES &&
        ARRAY_PUSH(checkpoint->found, (struct spool_input){0}) &&
        map_put(&checkpoint->by_process, section->process, checkpoint->found.count))
        place = checkpoint->found.count;
    if (!place)
        return false;
    struct spool_input *input = &checkpoint->found.items[place - 1];
    if (section->type == SECTION_STATE) {
        input->state_offset = offset;
        input->state_bytes = section->size_bytes;
        return true;
    }
    if (section->type == SECTION_EVENTS_ANEW)
        input->events.count = 0;
    return ++checkpoint->event_ranges <= MAX_EVENT_RANGES &&
           ARRAY_PUSH(input->events, (struct byte_range){offset, offset + section->size_bytes});
}

static bool read_sections(struct checkpoint *checkpoint, int file, struct failure *failure)
{
    struct stat status;
    struct checkpoint_header header;
    if (fstat(file, &status) != 0 || !file_read_at(file, &header, sizeof header, 0) ||
        memcmp(header.magic, CHECKPOINT_MAGIC, sizeof header.magic) != 0)
        return failure_set(failure, "%s is not a checkpoint", checkpoint->path);
    if (!check_version(header.version, checkpoint->path, failure))
        return false;
    struct checkpoint_section section;
    for (uint64_t offset = sizeof header;
         checkpoint_read_section(file, offset, (uint64_t)status.st_size, &section);
         offset += sizeof section + section.size_bytes)
        if (!add_section(checkpoint, &section, offset + sizeof section))
            return failure_set(failure, "%s is damaged: it claims more than a node could hold",
                               checkpoint->path);
    return checkpoint->found.count || failure_set(failure, "%s is truncated", checkpoint->path);
}

/*
 * A job may have more nodes than we have descriptors, so half of the descriptors always stay free.
 */
static bool hold_checkpoint(struct spool_inputs *inputs, int file)
{
    return file >= 0 && file < sysconf(_SC_OPEN_MAX) / 2 && ARRAY_PUSH(inputs->held_files, file);
}

void spool_inputs_add_checkpoint(struct spool_inputs *inputs, const char *path, int owner_pid)
{
    struct checkpoint checkpoint = {.path = path};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        failure_set(&inputs->first_refusal, "cannot read %s: %s", path, strerror(errno));
    inputs->refused += file < 0 || !read_sections(&checkpoint, file, &inputs->first_refusal);
    bool is_held = hold_checkpoint(inputs, file);
    FOR_EACH (input, checkpoint.found) {
        if (!input->state_bytes)
            continue;
        input->has_held_checkpoint = is_held;
        input->held_checkpoint = file;
        input->state_path = strdup(path);
        input->events_path = strdup(path);
        struct failure ignored = {""};
        if (input->state_path && read_header(input, &ignored))
            note_folded_children(inputs, input);
    }
    if (file >= 0 && !is_held)
        close(file);
    FOR_EACH (input, checkpoint.found)
        add_input(inputs, input, owner_pid);
    free(checkpoint.found.items);
    map_free(&checkpoint.by_process);
}

static void add_files(struct spool_inputs *inputs, const char *folder, const char *name)
{
    char state[PATH_MAX];
    char events[PATH_MAX];
    TEXT_SET(state, "%s/%s", folder, name);
    TEXT_SET(events, "%s/%.*s" SPOOL_EVENTS_SUFFIX, folder,
             (int)(strlen(name) - strlen(SPOOL_STATE_SUFFIX)), name);
    add_input(inputs,
              &(struct spool_input){.state_path = strdup(state), .events_path = strdup(events)}, 0);
}

static void hold_off_keeper(struct spool_inputs *inputs, const char *folder)
{
    if (inputs->is_for_keeper)
        return;
    int cause = errno;
    int lock = keeper_lock_open(folder, O_RDONLY);
    if (lock >= 0 && keeper_lock_holder(lock) && ARRAY_PUSH(inputs->held_files, lock)) {
        while (!keeper_lock_set(lock, F_OFD_SETLKW, F_RDLCK, KEEPER_LOCK_FOLDING) && errno == EINTR)
            continue;
    } else if (lock >= 0) {
        close(lock);
    }
    errno = cause;
}

bool spool_inputs_add_folder(struct spool_inputs *inputs, const char *folder, int owner_pid,
                             struct failure *failure)
{
    hold_off_keeper(inputs, folder);
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return failure_set(failure, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (text_ends_with(name, SPOOL_STATE_SUFFIX) &&
            (!owner_pid || strtol(name, NULL, 10) == owner_pid))
            add_files(inputs, folder, name);
        char path[PATH_MAX];
        struct stat status;
        if (text_ends_with(name, CHECKPOINT_SUFFIX) && TEXT_SET(path, "%s/%s", folder, name) &&
            stat(path, &status) == 0 && S_ISREG(status.st_mode))
            spool_inputs_add_checkpoint(inputs, path, owner_pid);
        free(entries[i]);
    }
    free(entries);
    return true;
}

const struct spool_input *spool_inputs_next(const struct spool_inputs *inputs,
                                            const struct spool_input *owner,
                                            const struct spool_input *previous)
{
    const struct spool_input *list = inputs->list.items;
    size_t last = map_get(&inputs->last_of_owner, process_key(&owner->header, owner->header.pid));
    if (!last || previous == &list[last - 1])
        return NULL;
    if (!previous)
        previous = &list[last - 1];
    return &list[previous->next_of_owner];
}

bool spool_inputs_are_launchers(const char *folder)
{
    bool found = false;
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        found |= text_ends_with(entry->d_name, SPOOL_LAUNCHED_SUFFIX);
    if (listing)
        closedir(listing);
    return found;
}

void spool_inputs_free(struct spool_inputs *inputs)
{
    FOR_EACH (file, inputs->held_files)
        close(*file);
    free(inputs->held_files.items);
    FOR_EACH (input, inputs->list)
        spool_input_free(input);
    free(inputs->list.items);
    map_free(&inputs->seen);
    map_free(&inputs->last_of_owner);
}
