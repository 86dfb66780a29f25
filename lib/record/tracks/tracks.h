/*
 * This module knows which thread has which track. The recorder must have started. All functions
 * keep errno.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* So many tracks take half of the largest spool, and leave the rest for totals. */
enum { TRACKS_MOST = 2000 };

/* This is set while this thread records. A pause clears it, from whatever thread. */
extern HIDDEN THREAD_LOCAL struct track *_Atomic recorder_current_track;
/* This is the thread's track too, but it stays set during a pause. */
extern HIDDEN THREAD_LOCAL struct track *tracks_own_track;

/* `at_thread_end` ends the calls on a track whose thread ends. */
bool tracks_start(void (*at_thread_end)(struct track *));
/* This is called in the child of a fork. */
void tracks_leave_parent(void);

/*
 * Returns this thread's track, which is taken now if need be. It is NULL if there is no room, or
 * the thread is muted.
 */
struct track *tracks_own(void);
/* Whether tracks_own would get by without libc allocating on its behalf. */
bool tracks_can_take_without_libc(void);
/* A second track of this thread's, for calls that have to be followed but not recorded. */
struct track *tracks_scratch(void);
/* Takes a further track, for a role other than a thread's own or scratch track. */
struct track *tracks_take(enum track_role role);
/* Returns NULL if the thread has no track. Of another thread's track, only `shared` may be read. */
struct track *tracks_of_thread(int thread_id);
/* Whether it is this thread's own or scratch track. After a fork, the parent's are not. */
bool tracks_is_mine(const struct track *track);
/* Keeps this thread out of the trace from now on. */
void tracks_mute(void);
bool tracks_is_muted(void);

/* The track whose time is the rank's: the first, until another is given. */
struct track *tracks_main(void);
void tracks_set_main(struct track *track);

void tracks_lock(void);
bool tracks_try_lock(void);
void tracks_unlock(void);
/* Returns the start of the list of all tracks. The caller holds the lock. */
struct track *tracks_first(void);

/* Once an episode has stopped, takes every thread's track away for good. */
void tracks_withdraw(void);
/* Before an episode, keeps another thread out of it. */
void tracks_leave_out(int thread_id);
bool tracks_is_left_out(int thread_id);
