/* Which thread has which lane. The recorder must have started. All functions keep errno. */
#pragma once

#include "lib/record/track.h"

/* Set while this thread records. A pause clears it, from whatever thread. */
extern HIDDEN THREAD_LOCAL struct lane *_Atomic recorder_current_lane;
/* Set also during a pause. */
extern HIDDEN THREAD_LOCAL struct lane *lanes_own_lane;

/* `at_thread_end` ends the calls on a lane whose thread ends. */
bool lanes_start(void (*at_thread_end)(struct lane *));
/* In the child of a fork. */
void lanes_leave_parent(void);

/* This thread's lane, taken now if need be. NULL if there is no room, or the thread is muted. */
struct lane *lanes_own(void);
/* A second lane of this thread's, for calls that have to be followed but not recorded. */
struct lane *lanes_shadow(void);
/* A further lane, for a role other than these two. */
struct lane *lanes_take(enum lane_role role);
/* NULL if the thread has none. Of another thread's lane, only `shared` may be read. */
struct lane *lanes_of_thread(int thread_id);
/* Whether it is this thread's own lane or its shadow. After a fork, neither of the parent's is. */
bool lanes_is_mine(const struct lane *lane);
/* Keeps this thread out of the trace from now on. */
void lanes_mute(void);

/* The lane whose time is the rank's: the first, until another is given. */
struct lane *lanes_main(void);
void lanes_set_main(struct lane *lane);

void lanes_lock(void);
void lanes_unlock(void);
/* With the lock held: the start of the list of all lanes. */
struct lane *lanes_first(void);
