#include "lib/record/span.h"

uint32_t (*span_native_site)(uint32_t python_site, uintptr_t return_address);

bool span_check_guard(uintptr_t frame, enum time_class time_class)
{
    uintptr_t under_way = guard.frames[time_class];
    if (guard.in_recorder || frame < under_way)
        return false;
    /* The other span cannot still be running, since it lies no further out on the stack. */
    struct lane *lane = lanes_own_lane;
    if (lane && lane->top->key == under_way)
        call_tree_pop(lane, lane->shared->last_ticks);
    return true;
}

struct lane *span_find_lane(enum time_class time_class)
{
    struct lane *lane = recorder_lane();
    return lane || time_class != CLASS_COMMUNICATION || !recorder_start() ? lane : lanes_shadow();
}

struct origin origin_here(void)
{
    struct lane *lane = recorder_lane();
    if (!lane)
        return (struct origin){0};
    uint32_t sampled = interpreter.caller_node ? interpreter.caller_node(lane) : 0;
    return (struct origin){sampled ? sampled : lane->top->node, span_site()};
}
