#include "lib/spool/digest.h"

#include "format/kinds.h"

/* A request that another thread ends stays in the list, which therefore has to be bounded. */
enum { MOST_OPEN_REQUESTS = 1 << 16 };

static void add_count(struct digest *digest, enum operation_kind kind,
                      struct spool_envelope envelope, int64_t count)
{
    if (digest->folds_tags && kind != OPERATION_SKIPPED_COLLECTIVES)
        envelope.tag %= FOLDED_TAGS;
    uint64_t key = hash_add((uint64_t)envelope.communicator << RECORD_KIND_BITS | kind,
                            (uint64_t)(uint32_t)envelope.peer << 32 | (uint32_t)envelope.tag);
    uint64_t place = map_get(&digest->places, key);
    if (!place) {
        struct spool_record record = {
            .head = kind, .operation = {.envelope = envelope, .correlation = DIGEST_CORRELATION}};
        if (!ARRAY_PUSH(digest->records, record) ||
            !map_put(&digest->places, key, digest->records.count)) {
            digest->out_of_memory = true;
            return;
        }
        place = digest->records.count;
    }
    digest->records.items[place - 1].head += (uint64_t)count << RECORD_KIND_BITS;
}

static bool ends_open_request(struct digest *digest, const struct spool_record *operation)
{
    uint32_t request = operation->operation.correlation;
    if (!request || !map_get(&digest->open_requests, request) ||
        !operation_is((uint8_t)operation->head, TRAIT_ENDS_REQUEST))
        return false;
    map_remove(&digest->open_requests, request);
    return true;
}

bool digest_add(struct digest *digest, const struct spool_record *operation, uint32_t node,
                int64_t times)
{
    enum operation_kind kind = (uint8_t)operation->head;
    struct spool_envelope envelope = operation->operation.envelope;
    const struct kind_row *row = operation_kind(kind);
    if (ends_open_request(digest, operation)) {
        digest->out_of_memory |= !ARRAY_PUSH(digest->records, *operation);
    } else if (row->traits & TRAIT_SKIPPED) {
        add_count(digest, kind, envelope, times * (int64_t)(operation->head >> RECORD_KIND_BITS));
    } else if (kind == OPERATION_SEND && envelope.peer >= 0) {
        add_count(digest, OPERATION_SKIPPED_SENDS, envelope, times);
    } else if (kind == OPERATION_RECEIVE && envelope.peer >= 0) {
        add_count(digest, OPERATION_SKIPPED_RECEIVES, envelope, times);
    } else if (row->traits & TRAIT_COLLECTIVE) {
        envelope.peer = PEER_NONE;
        add_count(digest, OPERATION_SKIPPED_COLLECTIVES, envelope, times);
    } else if (row->time_class == CLASS_IO && envelope.communicator) {
        envelope.peer = (int32_t)node;
        add_count(digest, OPERATION_SKIPPED_COLLECTIVES, envelope, times);
    } else {
        return false;
    }
    return true;
}

void digest_note_kept(struct digest *digest, const struct spool_record *operation)
{
    enum operation_kind kind = (uint8_t)operation->head;
    uint32_t request = operation->operation.correlation;
    if (!request || ends_open_request(digest, operation))
        return;
    if (kind == OPERATION_POST_RECEIVE || operation_is(kind, TRAIT_SENDS | TRAIT_COLLECTIVE))
        map_put_in_cache(&digest->open_requests, request, true, MOST_OPEN_REQUESTS);
}

void digest_clear(struct digest *digest)
{
    digest->records.count = 0;
    map_free(&digest->places);
}

void digest_free(struct digest *digest)
{
    free(digest->records.items);
    map_free(&digest->places);
    map_free(&digest->open_requests);
}
