#include "analysis/replay/history.h"

enum { MOST_DISTINCT = 48, KEPT_RECENT = HISTORY_ENTRIES / 4, KEPT_OLD = HISTORY_ENTRIES / 4 };

static bool are_alike(const struct history_interval *a, const struct history_interval *b)
{
    return a->activity == b->activity && a->key == b->key;
}

static void absorb(struct history_interval *into, const struct history_interval *later)
{
    into->start_ns = MIN(later->start_ns, into->start_ns);
    into->end_ns = MAX(later->end_ns, into->end_ns);
    into->ns += later->ns;
}

struct history *history_make(int room)
{
    struct history *history =
        malloc(sizeof *history + (size_t)room * sizeof(struct history_interval));
    if (history)
        *history = (struct history){.references = 1, .synced_ns = INT64_MIN};
    return history;
}

/* The merged intervals all end together, to keep the list in order. The shortest are dropped. */
bool history_merge_old(struct history **own)
{
    struct history *history = (*own)->references > 1 ? history_make(HISTORY_ENTRIES) : *own;
    if (!history)
        return false;
    if (history != *own) {
        memcpy(history->intervals, (*own)->intervals,
               HISTORY_ENTRIES * sizeof(struct history_interval));
        history->synced_ns = (*own)->synced_ns;
        (*own)->references--;
        *own = history;
    }
    struct history_interval *intervals = history->intervals;
    int old = HISTORY_ENTRIES - KEPT_RECENT;
    int kept = 0;
    int64_t end_ns = intervals[old - 1].end_ns;
    for (int i = 0; i < old; i++) {
        /*
         * If these intervals were merged with later ones, they would blur the window that matters.
         */
        if (intervals[i].end_ns <= history->synced_ns)
            continue;
        int alike = 0;
        int shortest = 0;
        for (; alike < kept && !are_alike(&intervals[alike], &intervals[i]); alike++) {
            if (intervals[alike].ns < intervals[shortest].ns)
                shortest = alike;
        }
        if (alike < kept)
            absorb(&intervals[alike], &intervals[i]);
        else if (kept < KEPT_OLD)
            intervals[kept++] = intervals[i];
        else if (intervals[shortest].ns < intervals[i].ns)
            intervals[shortest] = intervals[i];
    }
    for (int i = 0; i < kept; i++)
        intervals[i].end_ns = end_ns;
    memmove(intervals + kept, intervals + old, KEPT_RECENT * sizeof *intervals);
    history->count = kept + KEPT_RECENT;
    return true;
}

/* A balance says, by call path, how much longer the latecomer spent there than the waiter. */
struct balance {
    int count;
    struct excess {
        uint64_t key;
        int64_t activity;
        int64_t function;
        double ns;
    } excesses[MOST_DISTINCT];
};

ALWAYS_INLINE void weigh(struct balance *balance, struct history_window window, bool is_late)
{
    const struct history_interval *intervals = window.intervals;
    for (int i = window.count; i-- > 0 && intervals[i].end_ns > window.from_ns;) {
        const struct history_interval *interval = &intervals[i];
        int64_t from_ns = MAX(interval->start_ns, window.from_ns);
        int64_t to_ns = MIN(interval->end_ns, window.to_ns);
        if (to_ns <= from_ns)
            continue;
        double ns = (double)interval->ns * (double)(to_ns - from_ns) /
                    (double)(interval->end_ns - interval->start_ns);
        uint64_t key = interval->key;
        int place = 0;
        while (place < balance->count && balance->excesses[place].key != key)
            place++;
        if (place < balance->count)
            balance->excesses[place].ns += is_late ? ns : -ns;
        else if (is_late && place < MOST_DISTINCT)
            balance->excesses[balance->count++] = (struct excess){.key = key,
                                                                  .activity = interval->activity,
                                                                  .function = interval->function,
                                                                  .ns = ns};
    }
}

int history_blame(struct paths *paths, struct history_window late, struct history_window waiter,
                  int64_t wait_ns, double scale, struct history_interval causes[CAUSES_PASSED_ON])
{
    struct balance balance;
    balance.count = 0;
    weigh(&balance, late, true);
    weigh(&balance, waiter, false);
    double total_ns = 0;
    double passed_ns = 0;
    double shares[CAUSES_PASSED_ON];
    for (int i = 0; i < balance.count; i++) {
        if (balance.excesses[i].ns > 0)
            total_ns += balance.excesses[i].ns;
    }
    int found = 0;
    for (const struct excess *excess = balance.excesses; excess < balance.excesses + balance.count;
         excess++) {
        if (!(excess->ns > 0))
            continue;
        if (scale)
            paths_blame(paths, excess->activity,
                        (int64_t)(scale * (double)wait_ns * excess->ns / total_ns));
        int place = -1;
        if (found < CAUSES_PASSED_ON)
            place = found++;
        for (int i = 0; place < 0 && i < CAUSES_PASSED_ON; i++) {
            bool is_least = shares[i] <= shares[(i + 1) % CAUSES_PASSED_ON] &&
                            shares[i] <= shares[(i + 2) % CAUSES_PASSED_ON];
            if (shares[i] < excess->ns && is_least)
                place = i;
        }
        if (place >= 0) {
            shares[place] = excess->ns;
            causes[place].activity = excess->activity;
            causes[place].function = excess->function;
        }
    }
    for (int i = 0; i < found; i++)
        passed_ns += shares[i];
    for (int i = 0; i < found; i++)
        causes[i].ns = (int64_t)((double)wait_ns * shares[i] / passed_ns);
    return found;
}
