#include "analysis/totals/rank_sample.h"

#include "common/hash.h"

#include <sys/param.h>

static bool is_admitted(const struct rank_request *request, const struct rank_profile *rank)
{
    return rank && rank->state != RANK_MISSING && (!request->admits || request->admits(rank));
}

/* A rank comes from no fixed place in its stretch, since the ranks' parts often repeat. */
static void add_stretches(rank_sample *sample, const rank_profiles *ranks, const bool *is_open,
                          size_t open, size_t stretches)
{
    size_t position = 0;
    size_t stretch = 0;
    for (size_t i = 0; i < ranks->count && stretch < stretches; i++) {
        if (!is_open[i])
            continue;
        size_t first = stretch * open / stretches;
        size_t size = (stretch + 1) * open / stretches - first;
        bool is_chosen = position == first + (hash_add(1, stretch) >> 33) % size;
        position++;
        if (!is_chosen)
            continue;
        sample->items[sample->count++] =
            (struct sampled_rank){.rank = &ranks->items[i], .weight = (double)size};
        stretch++;
    }
}

/* The ranks from `first` on also stand for those that were not admitted. */
static void stretch_weights(rank_sample *sample, size_t first, double ranks)
{
    double sum = 0;
    for (size_t i = first; i < sample->count; i++)
        sum += sample->items[i].weight;
    for (size_t i = first; i < sample->count; i++)
        sample->items[i].weight *= (ranks - (double)first) / sum;
}

bool rank_sample_choose(rank_sample *sample, const rank_profiles *ranks,
                        struct rank_request request)
{
    bool *is_open = calloc(ranks->count + 1, sizeof *is_open);
    if (!is_open || !ARRAY_RESERVE(*sample, MIN(request.most_ranks, ranks->count) + 1)) {
        free(is_open);
        return false;
    }
    size_t open = 0;
    size_t present = 0;
    for (size_t i = 0; i < ranks->count; i++) {
        is_open[i] = is_admitted(&request, &ranks->items[i]);
        open += is_open[i];
        present += ranks->items[i].state != RANK_MISSING;
    }
    size_t places = MIN(request.most_ranks, open);
    size_t most_suspects = places;
    if (places != open)
        most_suspects = (places + 1) / 2;
    for (size_t i = 0; i < request.suspect_count && sample->count < most_suspects; i++) {
        const struct rank_profile *suspect = request.suspects[i];
        if (!suspect || !is_open[suspect - ranks->items])
            continue;
        is_open[suspect - ranks->items] = false;
        sample->items[sample->count++] = (struct sampled_rank){.rank = suspect, .weight = 1};
    }
    size_t suspects = sample->count;
    add_stretches(sample, ranks, is_open, open - suspects, places - suspects);
    stretch_weights(sample, sample->count > suspects ? suspects : 0, (double)present);
    free(is_open);
    return true;
}
