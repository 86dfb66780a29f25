/*
 * `skip-stretches TRACE FROM_NS UNTIL_NS...` replays a trace without those times. It prints each
 * message that it matches: the sender, when it began, the receiver and when that ended.
 */
#include "analysis/replay/replay.h"

#include <inttypes.h>
#include <stdio.h>

static void print_message(void *context, const struct flow_event *flow)
{
    (void)context;
    printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", flow->sent.rank, flow->sent.ns,
           flow->received.rank, flow->received.ns);
}

int main(int argc, char **argv)
{
    struct trace trace;
    struct profile profile = {0};
    struct replay replay = {0};
    bool well =
        trace_open(&trace, argv[1]) && profile_compute(&profile, &trace, (struct profile_scope){0});
    for (int i = 2; i + 1 < argc && well; i += 2)
        well = stretches_set(&replay.sample.stretches, strtoll(argv[i], NULL, 10),
                             strtoll(argv[i + 1], NULL, 10), STRETCH_SKIPPED);
    well = well && replay_run(&replay, &profile, &process_group_alone,
                              &(struct replay_observer){.on_message = print_message});
    fputs(trace.failure.text, stderr);
    replay_sample_free(&replay.sample);
    replay_free(&replay);
    profile_free(&profile);
    trace_close(&trace);
    return !well;
}
