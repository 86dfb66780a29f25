/*
 * This header joins the parts of the OTF2 export. A rank's place among the chosen ranks is its rank
 * in the archive.
 */
#pragma once

#include "analysis/replay/inference.h"
#include "tools/export/export.h"

#include <otf2/otf2.h>

struct otf2_location {
    struct thread thread;
    size_t position;
    OTF2_LocationRef id; /* of a rank's main thread, its position */
    uint64_t events;
};

struct otf2_member {
    uint32_t communicator;
    int64_t remote_leader; /* in an intercommunicator whose making was seen; otherwise PEER_NONE */
    int64_t rank_there;
    int64_t position;
};

struct otf2 {
    struct export *export;
    OTF2_Archive *archive;
    struct map position_by_rank;   /* + 1 */
    struct map communicator_by_id; /* + 1 */
    ARRAY(char *) communicator_names;
    ARRAY(struct otf2_member) members;
    ARRAY(struct otf2_location) locations;
    OTF2_RegionRef *region_by_function; /* + 1 */
    ARRAY(const struct function_profile *) regions;
    int64_t zero_ns;
    int64_t last_ns;
    struct inference inference;
};

/* This is a timeline_writer. */
bool otf2_write_events(void *otf2, struct rank_timeline *timeline, size_t position);
void otf2_write_definitions(struct otf2 *otf2);

struct otf2_collective {
    const char *name;
    OTF2_CollectiveOp operation;
    OTF2_RegionRole role;
};

/*
 * Returns NULL unless OTF2 has a number for the collective that this function begins, or sets up.
 */
const struct otf2_collective *otf2_collective(const struct function_profile *function);
