/* This module records what a communication call did, such as sending a message. */
#pragma once

#include "lib/communication/traffic.h"
#include "lib/record/span.h"
#include "lib/record/subscriptions.h"

ALWAYS_INLINE bool envelope_is_sent(const struct envelope *envelope)
{
    return (envelope->kind == OPERATION_SEND || envelope->kind == OPERATION_PARTITIONED_SEND) &&
           envelope->peer >= 0;
}

/* Tells the program's monitors, and keeps count of what is not recorded. */
COLD void operations_publish(struct track *track, int64_t end_ticks, struct envelope envelope,
                             uint32_t request);

ALWAYS_INLINE bool operations_have_readers(void)
{
    return subscriptions_want(TOPIC_COMMUNICATION | TOPIC_SKIPPING);
}

/* Puts an operation on the timeline and into the totals, between the span's stop and its end. */
ALWAYS_INLINE void operations_record(struct span *span, const struct envelope *envelope,
                                     uint32_t request)
{
    if (envelope_is_sent(envelope))
        traffic_add(span->track, envelope->peer, 1, envelope->bytes);
    if (envelope->kind != OPERATION_PROBE && envelope->kind != OPERATION_POST_RECEIVE)
        span->bytes += envelope->bytes;
    if (UNLIKELY(operations_have_readers() || span->track != tracks_own_track))
        operations_publish(span->track, span->end_ticks, *envelope, request);
    span_note(span, envelope, request);
}
