#include "sources/memory/thread_growth.h"

#include "common/thread_id.h"
#include "lib/process/proc_stat.h"

#include <sys/param.h>
#include <sys/resource.h>

enum { SLOTS = 256, LOOK_GAP_NS = 500000, LEAST_WEIGHT_BYTES = 64 << 10 };
/* A thread that grows slowly is seen allocating only now and then, so its claim outlasts a tick. */
enum { LASTING_CLAIM_BYTES = 512 << 10 };

struct grower {
    int thread_id;
    bool has_run; /* since growth was last shared out */
    bool was_seen_running;
    struct origin line;
    int64_t faults;        /* the kernel's count, as last read */
    int64_t faulted_bytes; /* since growth was last shared out */
    int64_t block_bytes;   /* allocated in blocks since growth was last shared out */
    struct origin allocating;
    int64_t claimed_bytes; /* for `allocating` */
};

/* Two threads seldom share a slot, and then take turns in it. */
static struct grower growers[SLOTS];
static int64_t known_faults; /* those of the process that have been put down to some thread */

static THREAD_LOCAL struct {
    int thread_id;
    int64_t due_ticks;
    int64_t faults;
    int64_t allocated_bytes; /* since the last look */
    struct origin allocating;
    int64_t reusing_bytes; /* of its small allocations, those that may have reused memory */
} own;

static struct grower *grower_of(int thread_id)
{
    struct grower *grower = &growers[thread_id % SLOTS];
    if (grower->thread_id != thread_id)
        *grower = (struct grower){.thread_id = thread_id};
    return grower;
}

static struct grower *own_grower(void)
{
    if (!own.thread_id)
        own.thread_id = thread_id_own();
    return grower_of(own.thread_id);
}

static void count_faults(struct grower *grower, int64_t faults)
{
    if (faults <= grower->faults)
        return;
    grower->faulted_bytes += (faults - grower->faults) * getpagesize();
    known_faults += faults - grower->faults;
    grower->faults = faults;
}

bool thread_growth_is_due(int64_t bytes)
{
    own.allocated_bytes += bytes;
    own.reusing_bytes += bytes;
    return clock_ticks() >= own.due_ticks;
}

void thread_growth_note_allocating(struct origin origin)
{
    struct rusage usage = {.ru_minflt = own.faults};
    getrusage(RUSAGE_THREAD, &usage);
    int64_t grown_bytes = MIN((usage.ru_minflt - own.faults) * getpagesize(), own.allocated_bytes);
    own.due_ticks = clock_ticks() + clock_ticks_in(LOOK_GAP_NS);
    own.faults = usage.ru_minflt;
    own.allocated_bytes = 0;
    own.allocating = origin;
    own.reusing_bytes = MAX(own.reusing_bytes - grown_bytes, 0);
    if (grown_bytes <= 0 || !(origin.node || origin.site))
        return;
    struct grower *grower = own_grower();
    count_faults(grower, own.faults);
    grower->has_run = true;
    grower->allocating = origin;
    grower->claimed_bytes += grown_bytes;
    thread_growth_note_line(own.thread_id, origin, true);
}

int64_t thread_growth_explain_reuse(int64_t bytes,
                                    void (*give)(struct origin origin, int64_t bytes))
{
    bytes = MIN(bytes, own.reusing_bytes);
    own.reusing_bytes -= bytes;
    give(own.allocating, bytes);
    return bytes;
}

void thread_growth_note_block(int64_t bytes)
{
    struct grower *grower = own_grower();
    grower->block_bytes += bytes;
    grower->has_run = true;
}

void thread_growth_note_run(int thread_id)
{
    grower_of(thread_id)->has_run = true;
}

void thread_growth_note_line(int thread_id, struct origin origin, bool is_running)
{
    struct grower *grower = grower_of(thread_id);
    if (is_running || !grower->was_seen_running)
        grower->line = origin;
    grower->was_seen_running |= is_running;
}

/* Returns the bytes that have been faulted in by threads that the sampler does not follow. */
static int64_t read_faults(void)
{
    int64_t unfilled_bytes = 0;
    for (struct grower *grower = growers; grower < growers + SLOTS; grower++) {
        if (!grower->has_run)
            continue;
        grower->has_run = false;
        count_faults(grower, proc_stat_read_thread(grower->thread_id, STAT_MINOR_FAULTS));
        unfilled_bytes += MAX(grower->block_bytes - grower->faulted_bytes, 0);
    }
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) != 0)
        return 0;
    int64_t other_bytes = (usage.ru_minflt - known_faults) * getpagesize();
    known_faults = usage.ru_minflt;
    /* A pool's workers fill the blocks that the program's threads allocate. */
    return MAX(other_bytes - unfilled_bytes, 0);
}

static int64_t claim_of(const struct grower *grower)
{
    return MIN(grower->claimed_bytes, grower->faulted_bytes);
}

static int64_t part_of(int64_t bytes, int64_t part, int64_t whole)
{
    return (int64_t)((double)bytes * (double)part / (double)whole);
}

/* Returns the bytes that are left. */
static int64_t meet_claims(int64_t bytes, void (*give)(struct origin origin, int64_t bytes))
{
    int64_t claims_bytes = 0;
    for (const struct grower *grower = growers; grower < growers + SLOTS; grower++)
        claims_bytes += claim_of(grower);
    int64_t met_bytes = MIN(bytes, claims_bytes);
    for (struct grower *grower = growers; grower < growers + SLOTS; grower++) {
        int64_t claim_bytes = claim_of(grower);
        if (!claim_bytes)
            continue;
        give(grower->allocating, part_of(met_bytes, claim_bytes, claims_bytes));
        grower->faulted_bytes -= claim_bytes;
        grower->claimed_bytes = MIN(grower->claimed_bytes - claim_bytes, LASTING_CLAIM_BYTES);
    }
    return bytes - met_bytes;
}

/* A thread whose blocks explain all its faults still comes before those that have had none. */
static void discount_blocks(struct grower *grower)
{
    if (!grower->block_bytes)
        return;
    int64_t least_bytes = MIN(grower->faulted_bytes, LEAST_WEIGHT_BYTES);
    grower->faulted_bytes = MAX(grower->faulted_bytes - grower->block_bytes, least_bytes);
    grower->block_bytes = 0;
}

void thread_growth_share_out(int64_t bytes, struct origin running,
                             void (*give)(struct origin origin, int64_t bytes))
{
    int64_t all_faulted_bytes = read_faults();
    int64_t unclaimed_bytes = meet_claims(bytes, give);
    for (struct grower *grower = growers; grower < growers + SLOTS; grower++) {
        discount_blocks(grower);
        all_faulted_bytes += grower->faulted_bytes;
    }
    int64_t left_bytes = unclaimed_bytes;
    for (struct grower *grower = growers; grower < growers + SLOTS; grower++) {
        if (!grower->faulted_bytes)
            continue;
        if (grower->line.node || grower->line.site) {
            int64_t share_bytes =
                part_of(unclaimed_bytes, grower->faulted_bytes, all_faulted_bytes);
            give(grower->line, share_bytes);
            left_bytes -= share_bytes;
        }
        grower->faulted_bytes = 0;
    }
    /* Less than a page is what rounding has left. */
    if (left_bytes >= getpagesize())
        give(running, left_bytes);
}

/* Slots that were never used are left untouched, so that a fork copies no page for them. */
void thread_growth_leave_parent(void)
{
    for (struct grower *grower = growers; grower < growers + SLOTS; grower++)
        if (grower->thread_id)
            *grower = (struct grower){0};
    known_faults = 0;
    memset(&own, 0, sizeof own);
}
