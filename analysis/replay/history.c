#include "analysis/replay/history.h"

enum { MOST_DISTINCT = 48, KEPT_RECENT = HISTORY_ENTRIES / 4, KEPT_OLD = HISTORY_ENTRIES / 4 };

static bool are_alike(const struct spell *a, const struct spell *b)
{
    return a->activity == b->activity && a->key == b->key;
}

static void absorb(struct spell *into, const struct spell *later)
{
    into->start_ns = later->start_ns < into->start_ns ? later->start_ns : into->start_ns;
    into->end_ns = later->end_ns > into->end_ns ? later->end_ns : into->end_ns;
    into->ns += later->ns;
}

struct history *history_make(int room)
{
    struct history *history = malloc(sizeof *history + (size_t)room * sizeof(struct spell));
    if (history)
        *history = (struct history){.references = 1};
    return history;
}

/* The merged spells all end together, so that the list stays in order. The shortest give way. */
bool history_merge_old(struct history **own)
{
    struct history *history = (*own)->references > 1 ? history_make(HISTORY_ENTRIES) : *own;
    if (!history)
        return false;
    if (history != *own) {
        memcpy(history->spells, (*own)->spells, HISTORY_ENTRIES * sizeof(struct spell));
        (*own)->references--;
        *own = history;
    }
    struct spell *spells = history->spells;
    int old = HISTORY_ENTRIES - KEPT_RECENT, kept = 0;
    int64_t end_ns = spells[old - 1].end_ns;
    for (int i = 0; i < old; i++) {
        int alike = 0, shortest = 0;
        for (; alike < kept && !are_alike(&spells[alike], &spells[i]); alike++)
            shortest = spells[alike].ns < spells[shortest].ns ? alike : shortest;
        if (alike < kept)
            absorb(&spells[alike], &spells[i]);
        else if (kept < KEPT_OLD)
            spells[kept++] = spells[i];
        else if (spells[shortest].ns < spells[i].ns)
            spells[shortest] = spells[i];
    }
    for (int i = 0; i < kept; i++)
        spells[i].end_ns = end_ns;
    memmove(spells + kept, spells + old, KEPT_RECENT * sizeof *spells);
    history->count = kept + KEPT_RECENT;
    return true;
}

struct balance {
    int count;
    struct excess {
        uint64_t key;
        int64_t activity;
        double ns;
    } excesses[MOST_DISTINCT];
};

ALWAYS_INLINE void weigh(struct balance *balance, struct stretch_of stretch, bool is_late)
{
    const struct spell *spells = stretch.spells;
    for (int i = stretch.count; i-- > 0 && spells[i].end_ns > stretch.from_ns;) {
        const struct spell *spell = &spells[i];
        int64_t from_ns = spell->start_ns > stretch.from_ns ? spell->start_ns : stretch.from_ns;
        int64_t to_ns = spell->end_ns < stretch.to_ns ? spell->end_ns : stretch.to_ns;
        if (to_ns <= from_ns)
            continue;
        double ns = (double)spell->ns * (double)(to_ns - from_ns) /
                    (double)(spell->end_ns - spell->start_ns);
        uint64_t key = spell->key;
        int place = 0;
        while (place < balance->count && balance->excesses[place].key != key)
            place++;
        if (place < balance->count)
            balance->excesses[place].ns += is_late ? ns : -ns;
        else if (is_late && place < MOST_DISTINCT)
            balance->excesses[balance->count++] = (struct excess){key, spell->activity, ns};
    }
}

int history_blame(struct paths *paths, struct stretch_of late, struct stretch_of waiter,
                  int64_t wait_ns, bool counts, struct spell causes[CAUSES_PASSED_ON])
{
    struct balance balance;
    balance.count = 0;
    weigh(&balance, late, true);
    weigh(&balance, waiter, false);
    double total_ns = 0, passed_ns = 0, shares[CAUSES_PASSED_ON];
    for (int i = 0; i < balance.count; i++)
        total_ns += balance.excesses[i].ns > 0 ? balance.excesses[i].ns : 0;
    int found = 0;
    for (const struct excess *excess = balance.excesses; excess < balance.excesses + balance.count;
         excess++) {
        if (!(excess->ns > 0))
            continue;
        if (counts)
            paths_blame(paths, excess->activity,
                        (int64_t)((double)wait_ns * excess->ns / total_ns));
        int place = found < CAUSES_PASSED_ON ? found++ : -1;
        for (int i = 0; place < 0 && i < CAUSES_PASSED_ON; i++)
            place = shares[i] < excess->ns && shares[i] <= shares[(i + 1) % CAUSES_PASSED_ON] &&
                            shares[i] <= shares[(i + 2) % CAUSES_PASSED_ON]
                        ? i
                        : -1;
        if (place >= 0) {
            shares[place] = excess->ns;
            causes[place].activity = excess->activity;
        }
    }
    for (int i = 0; i < found; i++)
        passed_ns += shares[i];
    for (int i = 0; i < found; i++)
        causes[i].ns = (int64_t)((double)wait_ns * shares[i] / passed_ns);
    return found;
}
