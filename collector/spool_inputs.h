/* This module finds the spools of processes, and reads their headers. */
#pragma once

#include "collector/spill.h"
#include "common/array.h"
#include "common/map.h"
#include "common/text.h"
#include "format/spool_format.h"

struct byte_range {
    uint64_t offset;
    uint64_t end;
};

/* Where one process's bytes are. */
struct spool_input {
    struct spill *spill; /* for its copy, or NULL */
    char *state_path;
    char *events_path;
    uint64_t state_offset;
    uint64_t state_bytes;
    ARRAY(struct byte_range) events; /* in a checkpoint */
    /* Whether the checkpoint is kept open, since the keeper may put a new file in its place. */
    bool has_held_checkpoint;
    int held_checkpoint;
    struct spool_header header;
    size_t next_of_owner; /* an index in the list; the last leads back to the first */
};

struct spool_inputs {
    ARRAY(struct spool_input) list;
    struct map seen;          /* a process may be in a spool, a checkpoint and a fold */
    ARRAY(int) held_files;    /* checkpoints, and locks that keep children from being folded */
    bool is_for_keeper;       /* the keeper holds the folder's lock already */
    struct map last_of_owner; /* its index + 1 */
    int refused;
    struct failure first_refusal;
};

/*
 * Adds the spools and checkpoints that lie directly in `folder`. With an `owner_pid`, it adds only
 * those of that rank's processes. Damaged ones are counted as refused.
 */
bool spool_inputs_add_folder(struct spool_inputs *inputs, const char *folder, int owner_pid,
                             struct failure *failure);
void spool_inputs_add_checkpoint(struct spool_inputs *inputs, const char *path, int owner_pid);
/*
 * Goes through the owner's process and its children in the list's order. Begin with NULL as
 * `previous`. The result is NULL after the last one.
 */
const struct spool_input *spool_inputs_next(const struct spool_inputs *inputs,
                                            const struct spool_input *owner,
                                            const struct spool_input *previous);
/* Whether the folder is that of a process that only launches jobs, such as torchrun. */
bool spool_inputs_are_launchers(const char *folder);
void spool_inputs_free(struct spool_inputs *inputs);

/* Each of these returns a descriptor for the caller to close, or -1. */
int spool_input_open_state(const struct spool_input *input);
int spool_input_open_events(const struct spool_input *input);

/* Copies and checks the header of any version, from bytes that may hold anything. */
bool spool_header_take(struct spool_header *header, const void *bytes, size_t size_bytes,
                       const char *path, struct failure *failure);
