/*
 * This module locks two bytes of a file in a spool folder. The node's keeper holds the first byte
 * for as long as it lives, which tells other processes its pid. It holds the second byte while it
 * folds ended children. Readers of the folder share the second byte, so that no file goes from
 * under them.
 */
#pragma once

#include "common/file.h"
#include "common/text.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

enum keeper_lock_byte { KEEPER_LOCK_ALIVE, KEEPER_LOCK_FOLDING };

/* This signal wakes the keeper. Any other process ignores it by default. */
#define KEEPER_WAKE_SIGNAL SIGURG

static inline int keeper_lock_open(const char *folder, int flags)
{
    char path[PATH_MAX];
    TEXT_SET(path, "%s/keeper.lock", folder);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

static inline bool keeper_lock_set(int file, int command, short type, enum keeper_lock_byte byte)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file, command, &range) == 0;
}

/* Returns the keeper's pid, 0 if there is no keeper, or -1 if it is in another pid namespace. */
static inline int keeper_lock_holder(int file)
{
    struct flock range = {
        .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = KEEPER_LOCK_ALIVE, .l_len = 1};
    if (fcntl(file, F_GETLK, &range) != 0 || range.l_type == F_UNLCK)
        return 0;
    return range.l_pid > 0 ? range.l_pid : -1;
}

/* The keeper must not call this, since closing the file would free its locks. */
static inline int keeper_lock_holder_in(const char *folder)
{
    SCOPED_FILE file = keeper_lock_open(folder, O_RDONLY);
    return keeper_lock_holder(file);
}

/* Makes the keeper look at its folder now. Returns whether there is one to wake. */
static inline bool keeper_wake(int keeper_pid)
{
    return keeper_pid > 0 && kill(keeper_pid, KEEPER_WAKE_SIGNAL) == 0;
}
