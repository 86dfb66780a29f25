/*
 * This module finds the anchors, which are the moments at which a thinned timeline's stretches
 * begin. All processes find the same ones from the calendar clock, without a message.
 *
 * Time is cut into cells of 2^level ns, and each cell has one anchor at a random place, so that the
 * anchors cannot beat against the program's rhythm. A cell's anchor is also the anchor of one of
 * its halves. So a process that has gone to a higher level keeps a subset of what the others keep.
 */
#pragma once

#include "format/spool_format.h"

enum { MOST_ANCHORS = 512 };

/* Zero-initialise it. An anchor is converted to ticks only once, so it never moves. */
struct anchors {
    int level;
    size_t count;
    struct anchor {
        int64_t unix_ns;
        int64_t ticks;
    } list[MOST_ANCHORS];
    int64_t known_until_unix_ns;
};

/* Adds the anchors up to the present, and raises the level until there are at most `most`. */
void anchors_update(struct anchors *anchors, const struct spool_header *header, size_t most);
/* The first anchor that is later than `ticks`, or INT64_MAX if none is known yet. */
int64_t anchors_after(const struct anchors *anchors, int64_t ticks);
