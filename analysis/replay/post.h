/* Letters between the processes of a replay. They are written at any time, and delivered together.
 */
#ifndef MPYPROF_POST_H
#define MPYPROF_POST_H

#include "common/team.h"

enum { POST_OTHERS = -1 };

/* Its contents follow it. */
struct letter {
    int32_t from, to, kind;
    uint32_t size_bytes; /* of the contents; a multiple of eight */
};

/* Zero-initialise all but the team. */
struct post {
    const struct team *team;
    parcel written, leaving, delivered;
    size_t read_bytes;
    bool out_of_memory;
};

/* Returns where to put the contents, at once; or NULL. `to` may be this member too. */
void *post_write(struct post *post, int to, int kind, size_t size_bytes);

#define POST_SEND(post, to, kind, contents) post_send(post, to, kind, &(contents), sizeof(contents))
void post_send(struct post *post, int to, int kind, const void *contents, size_t size_bytes);

/* Collective. One member's letters to another keep their order. */
void post_deliver(struct post *post);
/* The next of those delivered last, or NULL. */
const struct letter *post_read(struct post *post);
void post_free(struct post *post);

#endif
