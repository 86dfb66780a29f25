#include "sources/memory/family_memory.h"

#include "common/array.h"
#include "common/file.h"
#include "lib/process/clock.h"
#include "lib/process/descendants.h"
#include "lib/spool/spool.h"

#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

/* Looks get half of a hundredth of one core, and walks get what they leave of that hundredth. */
enum { TIME_PER_COST = 100, TIME_PER_LOOK_COST = 200, FIRST_CREDIT_NS = 50000000 };
enum {
    WALKED_BYTES_PER_NS = 200,
    SHORTEST_WALK_GAP_NS = 20000000,
    LONGEST_WALK_GAP_NS = 2000000000
};
enum { LOOKS_PER_SEARCH = 8 };

/* These come from /proc/PID/status. */
struct sizes {
    int64_t mapped_bytes; /* 0 if the process has ended */
    int64_t anonymous_bytes;
    int64_t file_bytes;
    int64_t shared_memory_bytes;
    int64_t peak_bytes;
};

struct member {
    int pid;
    int parent;
    bool is_counted; /* false while it is new, or still runs in its parent's memory after vfork */
    struct sizes sizes;
    /*
     * A member adds its anonymous memory and this correction to the family's figure. The correction
     * may be below 0.
     */
    int64_t correction_bytes;
    int64_t walked_correction_bytes; /* from a walk that is not yet known to be sound */
};

static struct family {
    ARRAY(struct member) members; /* the rank is first, and a parent comes before its children */
    int64_t file_shares_bytes;    /* at the last walk */
    int64_t shared_memory_bytes;  /* the most shared memory that the corrections can include */
    int64_t doubted_drop_bytes;   /* by which the last walk was lower, if it was ignored for that */
    bool has_changed;             /* a member has come or gone since the last look */
    bool is_given_up;
    unsigned looks;
    int64_t looked_ns;
    int64_t look_due_ns;
    int64_t look_cost_ns;
    int64_t changed_ns;
    int64_t walked_ns;
    int64_t walk_due_ns;
    int64_t credit_ns;

    bool has_started;
    struct rusage ended_at_start;
} family;

/* Returns -1 if the text has no such line. */
static int64_t bytes_after(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    if (!line)
        return -1;
    return 1024 * strtoll(line + strlen(label), NULL, 10);
}

/* Our own commands, such as the keeper, read as if they had ended. */
static struct sizes read_sizes(int pid)
{
    char path[64];
    char text[16384]; /* The list of a user's groups comes before the sizes. */
    TEXT_SET(path, "/proc/%d/status", pid);
    file_read_text(path, text, sizeof text);
    if (text_starts_with(text, "Name:\tmpyprof-") || !strstr(text, "\nRssAnon:"))
        return (struct sizes){0};
    return (struct sizes){.mapped_bytes = bytes_after(text, "\nVmSize:"),
                          .anonymous_bytes = bytes_after(text, "\nRssAnon:"),
                          .file_bytes = bytes_after(text, "\nRssFile:"),
                          .shared_memory_bytes = bytes_after(text, "\nRssShmem:"),
                          .peak_bytes = bytes_after(text, "\nVmHWM:")};
}

static const struct member *member_of(int pid)
{
    FOR_EACH (member, family.members)
        if (member->pid == pid)
            return member;
    return NULL;
}

static bool adopt(int pid, int parent)
{
    struct member member = {.pid = pid, .parent = parent};
    return member_of(parent) && !member_of(pid) && ARRAY_PUSH(family.members, member);
}

/* A fork leaves out the pages of files, so a forked child's sizes differ from its parent's. */
static bool may_be_one_memory(const struct sizes *child, const struct sizes *parent)
{
    /* Another of the parent's threads may change one size between the two readings. */
    return child->file_bytes == parent->file_bytes &&
           (child->mapped_bytes == parent->mapped_bytes ||
            child->anonymous_bytes == parent->anonymous_bytes);
}

/*
 * Until a walk tells better, a child is taken to share as much anonymous memory as its parent has
 * ever had.
 */
static void begin_to_count(struct member *member)
{
    int64_t inherited_bytes = member->sizes.anonymous_bytes;
    if (member != family.members.items) {
        struct sizes parent = read_sizes(member->parent);
        if (may_be_one_memory(&member->sizes, &parent))
            return;
        if (parent.mapped_bytes)
            inherited_bytes = MIN(inherited_bytes, parent.peak_bytes - parent.file_bytes);
        member->correction_bytes = -inherited_bytes;
    } else {
        member->correction_bytes = member->sizes.shared_memory_bytes;
        family.shared_memory_bytes = member->sizes.shared_memory_bytes;
    }
    member->is_counted = true;
    family.has_changed = true;
}

static void read_members(void)
{
    size_t kept = 0;
    FOR_EACH (member, family.members) {
        member->sizes = read_sizes(member->pid);
        if (!member->sizes.mapped_bytes && member != family.members.items) {
            family.has_changed |= member->is_counted;
            family.file_shares_bytes = 0;
            continue;
        }
        if (!member->is_counted)
            begin_to_count(member);
        /* The member may have let go of what it inherited, as by exec. */
        member->correction_bytes = MAX(member->correction_bytes, -member->sizes.anonymous_bytes);
        family.members.items[kept++] = *member;
    }
    family.members.count = kept;
}

/*
 * The kernel divides each page among the processes that have it. Returns the member's share of the
 * pages of files. A member whose pages we may not see keeps its correction.
 */
static int64_t walk_member(struct member *member)
{
    char path[64];
    char text[2048];
    TEXT_SET(path, "/proc/%d/smaps_rollup", member->pid);
    member->walked_correction_bytes = member->correction_bytes;
    if (!member->is_counted || !file_read_text(path, text, sizeof text))
        return 0;
    int64_t share_bytes = bytes_after(text, "\nPss:");
    int64_t file_share_bytes = bytes_after(text, "\nPss_File:");
    /* Before Linux 5.3 the share is not broken down. */
    if (file_share_bytes < 0)
        file_share_bytes = member->sizes.file_bytes / (int64_t)family.members.count;
    member->walked_correction_bytes =
        share_bytes - file_share_bytes - bytes_after(text, "\nAnonymous:");
    return file_share_bytes;
}

/*
 * A child takes its share of each page during its fork, before /proc lists it. Members never come
 * to share more anonymous memory than they did, so a walk that says so may have met such a child.
 * It is believed once the next walk of the same members drops no further.
 */
static bool doubt_walk(void)
{
    int64_t drop_bytes = 0;
    FOR_EACH (member, family.members)
        drop_bytes += member->correction_bytes - member->walked_correction_bytes;
    bool is_doubted = drop_bytes > MAX(family.shared_memory_bytes, family.doubted_drop_bytes);
    family.doubted_drop_bytes = is_doubted ? drop_bytes : 0;
    return is_doubted;
}

/* The shares of a page add up to the page only if no member comes or goes during the walk. */
static void walk(void)
{
    int64_t file_shares_bytes = 0;
    FOR_EACH (member, family.members)
        file_shares_bytes += walk_member(member);
    descendants_search(false, adopt);
    read_members();
    if (family.has_changed)
        return;
    family.file_shares_bytes = file_shares_bytes;
    if (doubt_walk())
        return;
    family.shared_memory_bytes = 0;
    FOR_EACH (member, family.members) {
        member->correction_bytes = member->walked_correction_bytes;
        family.shared_memory_bytes += member->sizes.shared_memory_bytes;
    }
}

static int64_t resident_bytes_of(const struct sizes *sizes)
{
    return sizes->anonymous_bytes + sizes->file_bytes + sizes->shared_memory_bytes;
}

/* Once members have stopped coming and going, walks are frequent at first and then ever rarer. */
static void walk_if_due(int64_t now_ns)
{
    if (family.has_changed) {
        family.changed_ns = now_ns;
        family.doubted_drop_bytes = 0;
        family.walk_due_ns =
            MIN(now_ns + SHORTEST_WALK_GAP_NS, family.walked_ns + LONGEST_WALK_GAP_NS);
        family.has_changed = false;
    }
    int64_t cost_ns = 0;
    FOR_EACH (member, family.members)
        cost_ns += resident_bytes_of(&member->sizes) / WALKED_BYTES_PER_NS;
    if (now_ns < family.walk_due_ns || family.credit_ns < cost_ns)
        return;
    walk();
    family.walked_ns = now_ns;
    int64_t gap_ns = MAX(now_ns - family.changed_ns, SHORTEST_WALK_GAP_NS);
    family.walk_due_ns = now_ns + MIN(gap_ns, LONGEST_WALK_GAP_NS);
}

/* As in a resident size, libraries count in full, though other programs share them. */
static int64_t family_bytes(void)
{
    int64_t bytes = 0;
    int64_t file_bytes = family.file_shares_bytes;
    FOR_EACH (member, family.members) {
        if (!member->is_counted)
            continue;
        bytes += MAX(member->sizes.anonymous_bytes + member->correction_bytes, 0);
        file_bytes = MAX(file_bytes, member->sizes.file_bytes);
    }
    return bytes + file_bytes;
}

static void raise_peak(int64_t bytes)
{
    spool->peak_with_children_bytes = MAX(spool->peak_with_children_bytes, bytes);
}

/* The collector takes the rank's own peak where that is higher. */
static void mark_as_known(void)
{
    raise_peak(1);
}

/* The ranks of a job that this process has launched measure themselves, and must not be slowed. */
static bool find_members(void)
{
    bool is_due = family.looks++ % LOOKS_PER_SEARCH == 0 || family.members.count < 2;
    struct member rank = {.pid = descendants_own_pid()};
    if (spool_folder_is_driver(spool_place()) || !rank.pid)
        return false;
    if (!family.members.count && !ARRAY_PUSH(family.members, rank))
        return false;
    return descendants_search(is_due, adopt);
}

static void look(int64_t now_ns)
{
    int64_t start_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_found = find_members();
    if (is_found)
        read_members();
    if (!is_found || !family.members.items[0].sizes.mapped_bytes) {
        family.is_given_up = true;
        spool->peak_with_children_bytes = 0;
        spool->with_children_bytes = 0;
        return;
    }
    /* One costly look, such as the first, does not put off the next. */
    int64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    family.look_due_ns = now_ns + MIN(cost_ns, family.look_cost_ns) * TIME_PER_LOOK_COST;
    family.look_cost_ns = cost_ns;
    if (family.members.count > 1) {
        walk_if_due(now_ns);
        spool->with_children_bytes = family_bytes();
        raise_peak(spool->with_children_bytes);
    } else {
        family.members.count = 0;
        spool->with_children_bytes = 0;
    }
}

int64_t family_memory_look(void)
{
    if (!spool_is_owner() || family.is_given_up)
        return 0;
    mark_as_known();
    if (!family.members.count && !descendants_exist())
        return 0;
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    if (now_ns < family.look_due_ns)
        return 0;
    if (family.looked_ns)
        family.credit_ns += (now_ns - family.looked_ns) / TIME_PER_COST;
    else
        family.credit_ns += FIRST_CREDIT_NS;
    family.looked_ns = now_ns;
    int64_t start_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    look(now_ns);
    int64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    family.credit_ns -= cost_ns;
    spool->overhead_ticks += clock_ticks_in(cost_ns);
    return cost_ns;
}

void family_memory_start(void)
{
    if (!family.has_started)
        family.has_started = getrusage(RUSAGE_CHILDREN, &family.ended_at_start) == 0;
}

/* The kernel knows the highest peak of any one ended child, however short that was. */
void family_memory_stop(void)
{
    struct rusage ended;
    if (!family.has_started || family.is_given_up || !spool_is_owner() ||
        getrusage(RUSAGE_CHILDREN, &ended) != 0)
        return;
    bool has_looked = spool->peak_with_children_bytes > 0;
    if (has_looked && ended.ru_maxrss > family.ended_at_start.ru_maxrss)
        raise_peak(ended.ru_maxrss * INT64_C(1024));
    /* Without the sampler, the peak is known only if there has been no child. */
    if (ended.ru_minflt == family.ended_at_start.ru_minflt && !descendants_exist())
        mark_as_known();
}

/* The sampler may have been changing the members, so they are left where they lie. */
void family_memory_leave_parent(void)
{
    family = (struct family){0};
    descendants_leave_parent();
}
