#include "collector/ended_children.h"

#include "collector/endings.h"
#include "collector/fold_endings.h"
#include "collector/fold_timeline.h"
#include "collector/unwatched_kernels.h"
#include "common/file.h"
#include "format/spool_process.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    /* A child with a longer timeline gains little from folding, and would hold the round up. */
    MOST_EVENTS_BYTES = 4 << 20,
    LEAST_ROOM_BYTES = 8 << 20,
    LONGEST_STATUS_DELAY_S = 1,
};

/* One round of folding, for the children of one owner. */
struct round {
    const char *folder;
    const struct spool_header *owner;
    ARRAY(const struct spool_input *) children; /* that have ended; NULL once found unfit */
    size_t next_child;
    int64_t freed_bytes;
};

static bool is_alive(const struct spool_input *input)
{
    SCOPED_FILE file = open(input->state_path, O_RDONLY | O_CLOEXEC);
    return file < 0 || spool_process_is_alive(file, &input->header);
}

/* The keeper or the parent may be about to note a signal, which the fold would then miss. */
static bool is_end_known(const struct spool_input *child)
{
    const struct spool_header *header = &child->header;
    if (header->wait_status || header->is_replaced || header->end_ticks)
        return true;
    if (!header->seen_dead_unix_ns)
        return false;
    time_t dead_for_s = time(NULL) - header->seen_dead_unix_ns / 1000000000;
    return dead_for_s > LONGEST_STATUS_DELAY_S;
}

static int64_t size_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    return status.st_size;
}

/* A fold has no place for messages, nor for the work of a device. */
static bool is_fit(const struct process *child, const struct spool_header *owner)
{
    FOR_EACH (track, child->tracks)
        if (track->data.role == TRACK_ASYNC)
            return false;
    return !child->communicators.count && !child->traffic.count &&
           child->header->mode == owner->mode;
}

static bool has_long_timeline(const struct spool_input *child)
{
    return child->header.rare_ticks || size_of(child->events_path) > MOST_EVENTS_BYTES;
}

/* The children's files are about to go, and leave as much room as the timeline takes. */
static bool has_room_for_timeline(const struct round *round)
{
    return file_system_free_bytes(round->folder) + round->freed_bytes >= round->owner->spared_bytes;
}

enum outcome { CHILD_FOLDED, CHILD_UNFIT, FOLD_FULL, FOLD_FAILED };

static enum outcome fold_loaded_child(struct round *round, struct fold *fold,
                                      struct fold_timeline *timeline, struct process *child)
{
    if (!is_fit(child, round->owner) || !process_time_counted_calls(child) ||
        !unwatched_kernels_add(child))
        return CHILD_UNFIT;
    endings_prepare(child);
    if (!fold_totals_make_room(fold, child))
        return fold->children.count ? FOLD_FULL : CHILD_UNFIT;
    struct fold_places places;
    bool added = fold_totals_add(fold, child, &places) &&
                 fold_timeline_add(timeline, fold, child, &places, has_room_for_timeline(round));
    if (added)
        fold_endings_add(fold, child, &places);
    fold_places_free(&places);
    return added ? CHILD_FOLDED : FOLD_FAILED;
}

/* Folds children until they run out, or the fold is full or has failed. */
static enum outcome fold_children(struct round *round, struct fold *fold,
                                  struct fold_timeline *timeline)
{
    for (; round->next_child < round->children.count; round->next_child++) {
        const struct spool_input **input = &round->children.items[round->next_child];
        struct process child;
        struct failure ignored = {""};
        enum outcome outcome = CHILD_UNFIT;
        if (process_load(&child, *input, &ignored))
            outcome = fold_loaded_child(round, fold, timeline, &child);
        process_free(&child);
        if (outcome == FOLD_FULL || outcome == FOLD_FAILED)
            return outcome;
        if (outcome == CHILD_UNFIT)
            *input = NULL;
        else
            round->freed_bytes += size_of((*input)->state_path);
    }
    return CHILD_FOLDED;
}

static bool publish(struct fold *fold, const struct fold_timeline *timeline, const char *state_path)
{
    char partial[PATH_MAX];
    TEXT_SET(partial, "%s.new", state_path);
    SCOPED_FILE file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file >= 0 && fold_save(fold, file, timeline->tails.items) &&
        rename(partial, state_path) == 0)
        return true;
    unlink(partial);
    return false;
}

static void remove_children(const struct round *round, size_t first)
{
    for (size_t i = first; i < round->next_child; i++) {
        if (round->children.items[i]) {
            unlink(round->children.items[i]->state_path);
            unlink(round->children.items[i]->events_path);
        }
    }
}

/* Adds children to the fold with this serial number, which is begun if it is not there. */
static enum outcome fill_fold(struct round *round, int serial)
{
    char state_path[PATH_MAX];
    char events_path[PATH_MAX];
    int owner_pid = round->owner->pid;
    TEXT_SET(state_path, "%s/%d.0.%d" SPOOL_STATE_SUFFIX, round->folder, owner_pid, serial);
    TEXT_SET(events_path, "%s/%d.0.%d" SPOOL_EVENTS_SUFFIX, round->folder, owner_pid, serial);
    SCOPED_FILE events = open(events_path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    int64_t old_bytes = size_of(state_path);
    int64_t freed_before = round->freed_bytes;
    size_t first = round->next_child;

    struct fold fold;
    struct fold_timeline timeline = {0};
    bool opened;
    if (old_bytes)
        opened = fold_load(&fold, state_path);
    else
        opened = fold_start(&fold, &round->children.items[first]->header, serial);
    size_t children_before = fold.children.count;
    enum outcome outcome = FOLD_FAILED;
    int64_t room_bytes = MAX(round->owner->timeline_bound_bytes / 2, LEAST_ROOM_BYTES);
    if (opened && fold_timeline_start(&timeline, &fold, events, room_bytes)) {
        int64_t events_bytes = fold_header(&fold)->folded_events_bytes;
        outcome = fold_children(round, &fold, &timeline);
        if (outcome != FOLD_FAILED && fold.children.count > children_before &&
            !publish(&fold, &timeline, state_path))
            outcome = FOLD_FAILED;
        /* A checkpoint must not copy blocks that the next round would write anew. */
        if (outcome == FOLD_FAILED && ftruncate(events, events_bytes) != 0)
            unlink(events_path);
    }
    if (outcome == FOLD_FAILED) {
        round->freed_bytes = freed_before;
    } else {
        remove_children(round, first);
        round->freed_bytes -= size_of(state_path) - old_bytes;
    }
    fold_timeline_free(&timeline);
    fold_free(&fold);
    return outcome;
}

static int by_start(const void *left, const void *right)
{
    const struct spool_input *a = *(const struct spool_input *const *)left;
    const struct spool_input *b = *(const struct spool_input *const *)right;
    return ORDER(a->header.first.ticks, b->header.first.ticks);
}

/*
 * The earliest children with long timelines keep their own spools, as far as those spools together
 * fit their rank's bound.
 */
static void leave_long_timelines_alone(struct round *round)
{
    int64_t room_bytes = MAX(round->owner->timeline_bound_bytes, LEAST_ROOM_BYTES);
    size_t kept = 0;
    FOR_EACH (child, round->children) {
        if (room_bytes > 0 && has_long_timeline(*child))
            room_bytes -= size_of((*child)->events_path);
        else
            round->children.items[kept++] = *child;
    }
    round->children.count = kept;
}

static int64_t fold_for_owner(const char *folder, const struct spool_inputs *inputs,
                              const struct spool_input *owner)
{
    struct round round = {.folder = folder, .owner = &owner->header};
    int serial = 0;
    for (const struct spool_input *input = NULL;
         (input = spool_inputs_next(inputs, owner, input));) {
        if (input->header.folded_count)
            serial = -1 - input->header.pid;
        else if (input->header.pid != owner->header.pid && !is_alive(input) &&
                 is_end_known(input) && !ARRAY_PUSH(round.children, input))
            break;
    }
    SORT(round.children, by_start);
    leave_long_timelines_alone(&round);
    while (round.children.count && fill_fold(&round, serial) == FOLD_FULL)
        serial++;
    free(round.children.items);
    return round.freed_bytes;
}

int64_t ended_children_fold(const char *folder)
{
    struct spool_inputs inputs = {.is_for_keeper = true};
    struct failure ignored = {""};
    spool_inputs_add_folder(&inputs, folder, 0, &ignored);
    int64_t freed_bytes = 0;
    FOR_EACH (input, inputs.list)
        if (input->header.pid == input->header.owner_pid && !input->header.end_ticks &&
            is_alive(input))
            freed_bytes += fold_for_owner(folder, &inputs, input);
    spool_inputs_free(&inputs);
    return freed_bytes;
}
