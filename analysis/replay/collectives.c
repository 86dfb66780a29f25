#include "analysis/replay/collectives.h"

#include "analysis/replay/letters.h"

struct place_news {
    uint64_t id;
    int64_t members, recorded;
};

struct news {
    uint64_t place;
    int64_t number, entered, ideal_ns;
    enum part part;
    int32_t has_gaps;
};

static struct meeting_place *place_at(const struct collectives *collectives, uint64_t id)
{
    return (struct meeting_place *)(uintptr_t)map_get(&collectives->places, id);
}

/* An intercommunicator's size is that of one of its sides. */
static void add_members(struct meeting_place *place, int64_t size, int64_t recorded)
{
    place->recorded += recorded;
    place->members = size > place->members ? size : place->members;
    place->members = place->recorded > place->members ? place->recorded : place->members;
    place->absent = place->members - place->recorded;
}

struct meeting_place *collectives_join(struct collectives *collectives, uint64_t id, int64_t size)
{
    struct meeting_place *place = map_find_or_make(&collectives->places, id, sizeof *place);
    if (!place) {
        collectives->out_of_memory = true;
        return NULL;
    }
    place->id = id;
    add_members(place, size, 1);
    return place;
}

void collectives_share_places(struct collectives *collectives)
{
    struct post *post = collectives->post;
    for (size_t i = 0; i < collectives->places.capacity; i++) {
        const struct meeting_place *place = (void *)(uintptr_t)collectives->places.entries[i].value;
        if (place)
            POST_SEND(post, POST_OTHERS, 0,
                      ((struct place_news){place->id, place->members, place->recorded}));
    }
    post_deliver(post);
    for (const struct letter *letter; (letter = post_read(post));) {
        const struct place_news *news = (const struct place_news *)(letter + 1);
        struct meeting_place *place = place_at(collectives, news->id);
        if (!place)
            continue;
        add_members(place, news->members, news->recorded);
        place->counted_elsewhere |= letter->from < post->team->member;
        collectives->out_of_memory |= !ARRAY_PUSH(place->sharers, letter->from);
    }
}

static void tell_sharers(struct collectives *collectives, const struct meeting_place *place,
                         enum letter_kind kind, struct news news, const struct arrival *arrival)
{
    size_t sharers = place->sharers.count;
    bool to_all = sharers && sharers + 1 == (size_t)collectives->post->team->size;
    for (size_t i = 0; i < (to_all ? 1 : sharers); i++)
        arrival_send(collectives->post, collectives->trails,
                     to_all ? POST_OTHERS : place->sharers.items[i], kind, &news, sizeof news,
                     arrival);
}

static struct collective *open_at(struct collectives *collectives, struct meeting_place *place,
                                  int64_t number)
{
    struct collective *collective = (void *)(uintptr_t)map_get(&place->open, (uint64_t)number);
    if (collective)
        return collective;
    if (!(collective = malloc(sizeof *collective)) ||
        !map_put(&place->open, (uint64_t)number, (uintptr_t)collective)) {
        free(collective);
        collectives->out_of_memory = true;
        return NULL;
    }
    collectives->open++;
    *collective = (struct collective){place, number, place->absent, .has_gaps = place->absent};
    return collective;
}

static void end(struct collectives *collectives, struct collective *collective)
{
    const struct meeting_place *place = collective->place;
    bool whole = !collective->has_gaps && collective->entered >= place->members;
    collectives->matched += whole && !place->counted_elsewhere;
    collectives->unmatched += !whole && collective->latest.history && !place->counted_elsewhere;
    collectives->open--;
    arrival_release(&collective->root);
    arrival_release(&collective->latest);
    for (size_t i = 0; i < collective->all.count; i++)
        arrival_release(&collective->all.items[i]);
    free(collective->all.items);
    free(collective);
}

static void settle(struct collectives *collectives, struct collective *collective)
{
    bool is_complete = collective->entered >= collective->place->members;
    if (is_complete || collective->has_gaps)
        schedule_wake(collectives->schedule, &collective->sleepers);
    if (!is_complete || collective->inside || collective->untold)
        return;
    map_remove(&collective->place->open, (uint64_t)collective->number);
    end(collectives, collective);
}

static void add_arrival(struct collectives *collectives, struct collective *collective,
                        const struct arrival *arrival, enum part part)
{
    if (!arrival->history)
        return;
    if (part == PART_ROOT && !collective->root.history)
        collective->root = arrival_keep(*arrival);
    if (part == PART_KEPT_APART)
        collectives->out_of_memory |= !ARRAY_PUSH(collective->all, arrival_keep(*arrival));
    if (arrival->ideal_ns > collective->ideal_ns)
        collective->ideal_ns = arrival->ideal_ns;
    bool is_later = arrival_is_later(arrival, &collective->latest);
    arrival_release(is_later ? &collective->latest : arrival);
    if (is_later)
        collective->latest = *arrival;
}

static void count_own_entry(struct collectives *collectives, struct collective *collective)
{
    collective->entered++;
    if (collective->place->sharers.count && !collective->untold++)
        collectives->out_of_memory |= !ARRAY_PUSH(collectives->untold, collective);
    settle(collectives, collective);
}

struct collective *collectives_enter(struct collectives *collectives, struct meeting_place *place,
                                     int64_t number, const struct arrival *arrival, enum part part)
{
    struct collective *collective = open_at(collectives, place, number);
    if (!collective) {
        arrival_release(arrival);
        return NULL;
    }
    if (part != PART_PLAIN)
        tell_sharers(collectives, place, LETTER_ENTRIES,
                     (struct news){place->id, number, .part = part}, arrival);
    collective->latest_is_untold |= arrival_is_later(arrival, &collective->latest);
    add_arrival(collectives, collective, arrival, part);
    collective->inside++;
    count_own_entry(collectives, collective);
    return collective;
}

void collectives_leave(struct collectives *collectives, struct collective *collective)
{
    collective->inside--;
    settle(collectives, collective);
}

void collectives_skip(struct collectives *collectives, struct meeting_place *place, int64_t number)
{
    struct collective *collective = open_at(collectives, place, number);
    if (!collective)
        return;
    collective->has_gaps = true;
    count_own_entry(collectives, collective);
}

static void note_absence(struct collectives *collectives, struct meeting_place *place,
                         int64_t number)
{
    place->absent++;
    for (struct collective *collective;
         (collective = (void *)(uintptr_t)map_get(&place->open, (uint64_t)number++));) {
        collective->entered++;
        collective->has_gaps = true;
        settle(collectives, collective);
    }
}

void collectives_quit(struct collectives *collectives, struct meeting_place *place, int64_t number)
{
    collectives_tell(collectives);
    tell_sharers(collectives, place, LETTER_QUIT, (struct news){place->id, number}, NULL);
    note_absence(collectives, place, number);
}

static int earliest_first(const void *left, const void *right)
{
    return arrival_is_later(left, right) - arrival_is_later(right, left);
}

const struct arrival *collective_last_before(struct collective *collective, int64_t ns)
{
    struct arrival *all = collective->all.items;
    size_t count = collective->all.count, earlier = 0;
    for (size_t i = collective->in_order; i < count && collective->in_order != SIZE_MAX; i++)
        if (i && arrival_is_later(&all[i - 1], &all[i]))
            collective->in_order = SIZE_MAX;
    if (collective->in_order == SIZE_MAX) {
        qsort(all, count, sizeof *all, earliest_first);
        collective->in_order = 0;
    }
    for (size_t i = collective->in_order; i < count; i++)
        if (i && all[i - 1].ideal_ns > all[i].ideal_ns)
            all[i].ideal_ns = all[i - 1].ideal_ns;
    collective->in_order = count;
    for (size_t end = count; earlier < end;) {
        size_t middle = earlier + (end - earlier) / 2;
        if (all[middle].ns < ns)
            earlier = middle + 1;
        else
            end = middle;
    }
    return earlier ? &all[earlier - 1] : NULL;
}

void collectives_tell(struct collectives *collectives)
{
    for (size_t i = 0; i < collectives->untold.count; i++) {
        struct collective *collective = collectives->untold.items[i];
        struct news news = {collective->place->id, collective->number, collective->untold,
                            collective->ideal_ns,  PART_PLAIN,         collective->has_gaps};
        tell_sharers(collectives, collective->place, LETTER_ENTRIES, news,
                     collective->latest_is_untold ? &collective->latest : NULL);
        collective->untold = 0;
        collective->latest_is_untold = false;
        settle(collectives, collective);
    }
    collectives->untold.count = 0;
}

void collectives_hear(struct collectives *collectives, const struct letter *letter)
{
    const struct news *news = (const struct news *)(letter + 1);
    struct meeting_place *place = place_at(collectives, news->place);
    if (place && letter->kind == LETTER_QUIT)
        note_absence(collectives, place, news->number);
    struct collective *collective =
        place && letter->kind == LETTER_ENTRIES ? open_at(collectives, place, news->number) : NULL;
    if (!collective)
        return;
    struct arrival arrival = arrival_receive(collectives->trails, letter, sizeof *news);
    add_arrival(collectives, collective, &arrival, news->part);
    collective->entered += news->entered;
    collective->has_gaps |= news->has_gaps;
    collective->ideal_ns =
        news->ideal_ns > collective->ideal_ns ? news->ideal_ns : collective->ideal_ns;
    settle(collectives, collective);
}

void collectives_finish(struct collectives *collectives)
{
    for (size_t i = 0; i < collectives->places.capacity; i++) {
        struct meeting_place *place = (void *)(uintptr_t)collectives->places.entries[i].value;
        if (!place)
            continue;
        for (size_t c = 0; c < place->open.capacity; c++)
            if (place->open.entries[c].value)
                end(collectives, (void *)(uintptr_t)place->open.entries[c].value);
        map_free(&place->open);
        free(place->sharers.items);
        free(place);
    }
    map_free(&collectives->places);
    free(collectives->untold.items);
}
