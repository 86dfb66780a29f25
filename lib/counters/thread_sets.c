#include "lib/counters/thread_sets.h"

#include "common/thread_id.h"
#include "lib/process/guard.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct thread_set {
    struct thread_set *next;
    int thread_id;
    int event_set;
    bool running;
    bool for_track;
    bool for_blocks;
    enum event_scope scope;
    struct event_list events;
    long long earlier[MOST_EVENTS]; /* up to the last restart */
};

/* A thread reads its own set under the shared lock. All else takes the exclusive one. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static struct thread_set *sets;
static THREAD_LOCAL struct thread_set *track_set;
static THREAD_LOCAL volatile bool reading_own;
static const struct event_list *track_events;
static bool inheriting; /* new threads are counted in the set of the thread that starts them */
static bool missed_thread;

static void leave_parent(void)
{
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    sets = track_set = NULL;
    inheriting = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, leave_parent);
}

static void lock_all(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_rwlock_wrlock(&lock);
}

static struct thread_set *find(int thread_id)
{
    struct thread_set *set = sets;
    while (set && set->thread_id != thread_id)
        set = set->next;
    return set;
}

static struct thread_set *find_or_add(int thread_id)
{
    struct thread_set *set = find(thread_id);
    if (set)
        return set;
    set = malloc(sizeof *set);
    if (!set)
        return NULL;
    *set = (struct thread_set){.next = sets, .thread_id = thread_id};
    sets = set;
    return set;
}

static bool add_totals(const struct thread_set *set, long long *values)
{
    long long recent[MOST_EVENTS] = {0};
    if (set->running && !papi_events_read(set->event_set, recent))
        return false;
    for (int i = 0; i < MOST_EVENTS; i++)
        values[i] += set->earlier[i] + recent[i];
    return true;
}

static bool start(struct thread_set *set, const struct event_list *events, enum event_scope scope)
{
    if (!papi_events_start(events, scope, set->thread_id, &set->event_set))
        return false;
    set->events = *events;
    set->scope = scope;
    return set->running = true;
}

static void stop(struct thread_set *set)
{
    long long totals[MOST_EVENTS] = {0};
    if (!set->running)
        return;
    if (add_totals(set, totals))
        memcpy(set->earlier, totals, sizeof totals);
    papi_events_stop(set->event_set);
    set->running = false;
}

/* The set is attached where that works, so that a block on another thread can take it over. */
static bool start_for_track(struct thread_set *set)
{
    if (set->running || inheriting)
        return true;
    if (start(set, track_events, EVENTS_ATTACHED))
        return true;
    return set->thread_id == thread_id_own() && start(set, track_events, EVENTS_OWN);
}

static void remove_unused(void)
{
    struct thread_set **link = &sets;
    while (*link) {
        struct thread_set *set = *link;
        if (set->for_track || set->for_blocks) {
            link = &set->next;
            continue;
        }
        stop(set);
        *link = set->next;
        free(set);
    }
}

bool thread_sets_join(const struct event_list *events)
{
    lock_all();
    track_events = events;
    struct thread_set *set = find_or_add(thread_id_own());
    if (set && start_for_track(set)) {
        set->for_track = true;
        track_set = set;
    } else {
        remove_unused();
    }
    pthread_rwlock_unlock(&lock);
    return track_set;
}

bool thread_sets_read_own(long long values[MOST_EVENTS])
{
    long long totals[MOST_EVENTS] = {0};
    if (reading_own)
        return false;
    pthread_rwlock_rdlock(&lock);
    reading_own = true;
    bool read = track_set && add_totals(track_set, totals);
    reading_own = false;
    pthread_rwlock_unlock(&lock);
    if (read)
        memcpy(values, totals, sizeof totals);
    return read;
}

void thread_sets_leave(void)
{
    if (!track_set)
        return;
    /* The thread was cancelled in a read, or a signal's handler called exit() there. */
    if (reading_own)
        pthread_rwlock_unlock(&lock);
    lock_all();
    bool still_needed = track_set->for_blocks;
    track_set->for_track = false;
    track_set = NULL;
    remove_unused();
    if (!still_needed)
        papi_events_end_thread();
    pthread_rwlock_unlock(&lock);
}

static bool counts_exactly(const struct thread_set *set, const struct event_list *events)
{
    bool same = set->running && set->events.count == events->count;
    for (int i = 0; same && i < events->count; i++)
        same = strcmp(set->events.names[i], events->names[i]) == 0;
    return same;
}

/* Another thread's set that is not attached cannot be read from here, so it runs on. */
static void stop_reachable(void)
{
    for (struct thread_set *set = sets; set; set = set->next)
        if (set->scope != EVENTS_OWN || set->thread_id == thread_id_own())
            stop(set);
    inheriting = false;
}

static void resume_tracks(void)
{
    for (struct thread_set *set = sets; set; set = set->next)
        if (set->for_track)
            start_for_track(set);
}

static void start_other_threads(const struct event_list *events)
{
    DIR *threads = opendir("/proc/self/task");
    missed_thread = !threads;
    for (const struct dirent *entry; threads && (entry = readdir(threads));)
        if (entry->d_name[0] != '.' && !find_or_add((int)strtol(entry->d_name, NULL, 10)))
            missed_thread = true;
    if (threads)
        closedir(threads);
    for (struct thread_set *set = sets; set; set = set->next) {
        set->for_blocks = true;
        bool is_counted;
        if (set->running)
            is_counted = set->scope == EVENTS_INHERITED;
        else
            is_counted = start(set, events, EVENTS_INHERITED);
        if (!is_counted)
            missed_thread |= syscall(SYS_tgkill, getpid(), set->thread_id, 0) == 0;
    }
}

static bool start_for_blocks(struct thread_set *own, const struct event_list *events)
{
    inheriting = events->count && start(own, events, EVENTS_INHERITED);
    if (inheriting)
        start_other_threads(events);
    return inheriting || !events->count || start(own, events, EVENTS_OWN);
}

static bool add_named(struct event_list *events, const char *names, struct failure *failure)
{
    char list[1024];
    char *rest = NULL;
    TEXT_SET(list, "%s", names);
    for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        if (!papi_events_add(events, name, &settings, failure))
            return false;
    return true;
}

static bool restart(struct thread_set *own, struct event_list *events, const char *names,
                    struct failure *failure)
{
    /*
     * The sets are stopped first, since an event is tried by starting it, which needs the counters
     * to be free.
     */
    stop_reachable();
    struct event_list wanted = *events;
    bool started = add_named(&wanted, names, failure) &&
                   (start_for_blocks(own, &wanted) ||
                    failure_set(failure, "cannot count %s: PAPI cannot start it on this thread",
                                wanted.names[wanted.count - 1]));
    if (started)
        *events = wanted;
    else
        start_for_blocks(own, events);
    resume_tracks();
    return started;
}

bool thread_sets_widen(struct event_list *events, const char *names, struct failure *failure)
{
    lock_all();
    struct thread_set *own = find_or_add(thread_id_own());
    bool counting = own || failure_set(failure, "cannot count: out of memory");
    if (own) {
        own->for_blocks = true;
        if (names[0] || !(inheriting || (own->scope == EVENTS_OWN && counts_exactly(own, events))))
            counting = restart(own, events, names, failure);
    }
    pthread_rwlock_unlock(&lock);
    return counting;
}

bool thread_sets_read_all(struct event_list *events, long long values[MOST_EVENTS])
{
    lock_all();
    const struct thread_set *own = find(thread_id_own());
    bool read = inheriting || (own && own->running && add_totals(own, values));
    bool all_threads = inheriting && !missed_thread;
    if (read && !inheriting)
        *events = own->events;
    for (const struct thread_set *set = sets; set && inheriting; set = set->next)
        read &= (set->running && set->scope != EVENTS_INHERITED) || add_totals(set, values);
    if (!read)
        events->count = 0;
    pthread_rwlock_unlock(&lock);
    return all_threads;
}

void thread_sets_narrow(void)
{
    lock_all();
    for (struct thread_set *set = sets; set; set = set->next) {
        set->for_blocks = false;
        if (set->scope == EVENTS_INHERITED ||
            (set == track_set && !counts_exactly(set, track_events)))
            stop(set);
    }
    inheriting = false;
    remove_unused();
    resume_tracks();
    pthread_rwlock_unlock(&lock);
}
