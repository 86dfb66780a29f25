#include "lib/communication/skipped.h"

#include "lib/communication/requests.h"
#include "lib/process/guard.h"
#include "lib/record/subscriptions.h"

#include <pthread.h>

enum { MOST_CHANNELS = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct envelope) counts;
static struct map places; /* index + 1 */

static void count(struct envelope skipped)
{
    uint64_t key = envelope_channel(&skipped);
    uint64_t place = map_get(&places, key);
    if (place)
        counts.items[place - 1].bytes++;
    else if (counts.count == MOST_CHANNELS || !ARRAY_PUSH(counts, skipped) ||
             !map_put(&places, key, counts.count))
        spool_note(SHORTFALL_ORDER_LOST);
}

void skipped_note(struct track *track, const struct envelope *envelope)
{
    GUARD_SCOPE();
    enum operation_kind kind = envelope->kind;
    pthread_mutex_lock(&lock);
    if (track->shared->role != TRACK_SCRATCH) {
        for (size_t i = 0; i < counts.count; i++)
            timeline_add_envelope(track, &counts.items[i], 0);
        counts.count = 0;
        map_free(&places);
    } else if (kind == OPERATION_SEND || kind == OPERATION_RECEIVE) {
        struct envelope skipped = {.kind = OPERATION_SKIPPED_RECEIVES,
                                   .communicator = envelope->communicator,
                                   .peer = envelope->peer,
                                   .tag = envelope->tag,
                                   .bytes = 1};
        if (kind == OPERATION_SEND)
            skipped.kind = OPERATION_SKIPPED_SENDS;
        count(skipped);
    } else if (operation_is(kind, TRAIT_COLLECTIVE)) {
        count((struct envelope){.kind = OPERATION_SKIPPED_COLLECTIVES,
                                .communicator = envelope->communicator,
                                .peer = PEER_NONE,
                                .tag = envelope->tag,
                                .bytes = 1});
    }
    subscriptions_set_skipping(counts.count);
    pthread_mutex_unlock(&lock);
}
