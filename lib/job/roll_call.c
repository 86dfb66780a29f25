#include "lib/job/roll_call.h"

#include "lib/job/checkpoint_client.h"
#include "lib/job/local_ranks.h"
#include "lib/job/node_marks.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

/*
 * A rank that may owe messages waits only this share of the time, so the ranks that are owed one
 * can then wait their whole time as well.
 */
enum { OWING_RANKS_SHARE = 3 };

static struct {
    int ranks;
    bool is_on_one_node;
    bool may_owe_messages;
    int64_t interval_ns;
    int64_t next_ns;
} roll;

void roll_call_start(int ranks, bool is_on_one_node, bool may_owe_messages)
{
    roll.ranks = ranks;
    roll.is_on_one_node = is_on_one_node;
    roll.may_owe_messages = may_owe_messages;
    roll.interval_ns = settings.finalize_wait_ns;
    if (may_owe_messages)
        roll.interval_ns /= OWING_RANKS_SHARE;
    roll.next_ns = roll.interval_ns;
}

bool roll_call_keeps_waiting(int64_t waited_ns)
{
    if (local_ranks_is_claimed(spool_place()->folder, NODE_MARK_GAVE_UP))
        return false;
    if (waited_ns < roll.next_ns - roll.interval_ns)
        roll.next_ns = roll.interval_ns; /* The transport has begun another wait. */
    if (!roll.interval_ns || waited_ns < roll.next_ns)
        return true;
    roll.next_ns = waited_ns + roll.interval_ns;
    const char *checkpoints = checkpoint_client_folder();
    if (roll.may_owe_messages || node_marks_count(checkpoints, NODE_MARK_GAVE_UP))
        return false;
    return roll.is_on_one_node || node_marks_count(checkpoints, NODE_MARK_PRESENT) >= roll.ranks;
}

void roll_call_give_up(void)
{
    const char *folder = spool_place()->folder;
    if (local_ranks_claim(folder, NODE_MARK_GAVE_UP))
        node_marks_set(checkpoint_client_folder(), folder, NODE_MARK_GAVE_UP, 1);
}
