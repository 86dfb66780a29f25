#include "lib/counters/emulated_events.h"

#include "config.h"
#include "format/emulator_request.h"

#ifdef HAVE_EMULATOR
#include <valgrind.h>
#else
#define VALGRIND_DO_CLIENT_REQUEST_EXPR(otherwise, request, a, b, c, d, e) \
    ((void)(a), (void)(b), otherwise)
#endif

bool emulated_events_read(bool all_threads, long long values[2])
{
    return VALGRIND_DO_CLIENT_REQUEST_EXPR(0, EMULATOR_REQUEST, values, all_threads, 0, 0, 0);
}

bool emulated_events_choose(struct event_list *events)
{
    if (!emulated_events_read(false, (long long[2]){0}))
        return false;
    *events = (struct event_list){.count = 2,
                                  .names = {"emulated double", "emulated single"},
                                  .roles = {COUNTER_DOUBLE, COUNTER_SINGLE}};
    return true;
}
