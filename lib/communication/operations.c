#include "lib/communication/operations.h"

#include "lib/communication/communicators.h"
#include "lib/communication/skipped.h"

void operations_publish(struct track *track, int64_t end_ticks, struct envelope envelope,
                        uint32_t request)
{
    /* Calibration uses a scratch track too, but no communicator. */
    bool tells_skipped;
    if (track->shared->role == TRACK_SCRATCH)
        tells_skipped = envelope.communicator != 0;
    else
        tells_skipped = subscriptions_want(TOPIC_SKIPPING);
    if (tells_skipped)
        skipped_note(track, &envelope);
    if (subscriptions_want(TOPIC_COMMUNICATION))
        subscriptions_publish(track,
                              &(struct subscription_record){
                                  .topic = TOPIC_COMMUNICATION,
                                  .function = track->top->function & SPOOL_FUNCTION_MASK,
                                  .within_call = !request,
                                  .start_ticks = track->top->start_ticks,
                                  .end_ticks = end_ticks,
                                  .envelope = envelope,
                                  .communicator = communicators_name_of(envelope.communicator)});
}
