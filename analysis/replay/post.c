#include "analysis/replay/post.h"

#include <stdlib.h>
#include <string.h>

void *post_write(struct post *post, int to, int kind, size_t size_bytes)
{
    struct letter head = {post->team->member, to, kind, (uint32_t)(size_bytes + 7) / 8 * 8};
    if (!ARRAY_RESERVE(post->written, sizeof head + head.size_bytes) || !post->written.items) {
        post->out_of_memory = true;
        return NULL;
    }
    struct letter *letter = (struct letter *)(post->written.items + post->written.count);
    post->written.count += sizeof head + head.size_bytes;
    *letter = head;
    return letter + 1;
}

void post_send(struct post *post, int to, int kind, const void *contents, size_t size_bytes)
{
    void *place = post_write(post, to, kind, size_bytes);
    if (place)
        memcpy(place, contents, size_bytes);
}

/* A letter to all is copied in each step, until there is one for each member. */
static void pass_on(struct post *post, int distance)
{
    const struct team *team = post->team;
    parcel *held = &post->delivered;
    size_t kept_bytes = post->leaving.count = 0;
    for (size_t at = 0, size; at < held->count; at += size) {
        const struct letter *letter = (const struct letter *)(held->items + at);
        size = sizeof *letter + letter->size_bytes;
        bool to_all = letter->to == POST_OTHERS,
             leaves = to_all
                          ? team_distance(team, letter->from, team->member) + distance < team->size
                          : team_distance(team, team->member, letter->to) & distance;
        post->out_of_memory |= leaves && !parcel_add(&post->leaving, letter, size);
        if (to_all || !leaves) {
            memmove(held->items + kept_bytes, letter, size);
            kept_bytes += size;
        }
    }
    held->count = kept_bytes;
    if (!team_pass(team, distance, &post->leaving, held)) {
        post->out_of_memory = true;
        held->count = 0;
    }
}

void post_deliver(struct post *post)
{
    parcel read = post->delivered;
    post->delivered = post->written;
    post->written = read;
    post->written.count = post->read_bytes = 0;
    for (int distance = 1; distance < post->team->size; distance *= 2)
        pass_on(post, distance);
}

const struct letter *post_read(struct post *post)
{
    while (post->read_bytes < post->delivered.count) {
        const struct letter *letter =
            (const struct letter *)(post->delivered.items + post->read_bytes);
        post->read_bytes += sizeof *letter + letter->size_bytes;
        if (letter->to != POST_OTHERS || letter->from != post->team->member)
            return letter;
    }
    return NULL;
}

void post_free(struct post *post)
{
    free(post->written.items);
    free(post->leaving.items);
    free(post->delivered.items);
}
