#include "collector/fold_endings.h"

#include "collector/endings.h"

#include <string.h>

/* Past this many records, new endings are told apart only by their status or signal. */
enum { MOST_DETAILED = 256 };

static bool are_alike(const struct process_ending *a, const struct process_ending *b)
{
    return a->state == b->state && a->code == b->code && a->function == b->function &&
           a->site == b->site && strcmp(a->exception.type, b->exception.type) == 0;
}

/*
 * Returns the record of the same ending, or NULL. `count` gets the number of records passed over.
 */
static struct process_ending *find_alike(const struct fold *fold,
                                         const struct process_ending *ending, size_t *count)
{
    *count = 0;
    for (uint32_t offset = fold_header(fold)->folded_endings; offset; (*count)++) {
        struct process_ending *kept = fold_at(fold, offset);
        if (are_alike(kept, ending))
            return kept;
        offset = kept->next;
    }
    return NULL;
}

void fold_endings_add(struct fold *fold, const struct process *child,
                      const struct fold_places *places)
{
    struct process_ending ending = endings_of(child, true);
    ending.function = places->functions[ending.function];
    ending.site = places->functions[ending.site];
    size_t count;
    struct process_ending *kept = find_alike(fold, &ending, &count);
    if (!kept && count >= MOST_DETAILED) {
        ending = (struct process_ending){.pid = ending.pid,
                                         .count = 1,
                                         .state = ending.state,
                                         .code = ending.code,
                                         .end_ticks = ending.end_ticks};
        kept = find_alike(fold, &ending, &count);
    }
    if (kept) {
        ending.count += kept->count;
        ending.next = kept->next;
        *kept = ending;
        return;
    }
    uint32_t offset = fold_add(fold, CHUNK_REFERENCED, 0, sizeof ending);
    ending.next = fold_header(fold)->folded_endings;
    memcpy(fold_at(fold, offset), &ending, sizeof ending);
    fold_header(fold)->folded_endings = offset;
}
