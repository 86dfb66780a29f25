#include "sources/sampler/team_captures.h"

#include "common/safe_read.h"
#include "lib/process/clock.h"
#include "lib/spool/spool.h"

#include <sys/mman.h>

_Atomic uintptr_t team_captures_starter_state;
static struct team_capture *_Atomic captures[MOST_SAMPLED_THREADS];

struct team_capture *team_captures_find(const struct sampled_thread *thread)
{
    return captures[thread - sampled_threads];
}

struct team_capture *team_captures_of(const struct sampled_thread *thread)
{
    size_t index = (size_t)(thread - sampled_threads);
    if (!captures[index]) {
        void *memory = mmap(NULL, sizeof(struct team_capture), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory != MAP_FAILED)
            captures[index] = memory;
    }
    return captures[index];
}

void team_captures_copy_stack(struct stack_top *top)
{
    uintptr_t stack = top->registers.values[REGISTER_STACK];
    top->word_count = safe_read_some(top->words, stack, sizeof top->words) / sizeof *top->words;
}

/* The starter runs on, and may free its code at any moment. */
static void copy_starter(struct team_capture *capture, uintptr_t starter_state)
{
    interpreter.unnamed_captures++;
    capture->starter.reads = 0;
    interpreter.read_stack(starter_state, &capture->starter);
    enum team_capture_state under_way = TEAM_CAPTURE_UNDER_WAY;
    if (atomic_compare_exchange_strong(&capture->state, &under_way, TEAM_CAPTURE_TAKEN))
        return;
    interpreter.unnamed_captures--;
    capture->starter.count = 0;
    capture->state = TEAM_CAPTURE_NAMED;
}

void team_captures_take(const struct sampled_thread *thread, const struct registers *registers,
                        bool is_in_call)
{
    struct team_capture *capture = team_captures_find(thread);
    enum team_capture_state wanted = TEAM_CAPTURE_WANTED;
    if (!capture ||
        !atomic_compare_exchange_strong(&capture->state, &wanted, TEAM_CAPTURE_UNDER_WAY))
        return;
    int64_t start_ticks = clock_ticks();
    capture->ticks = start_ticks;
    capture->is_in_call = is_in_call;
    capture->top.registers = *registers;
    team_captures_copy_stack(&capture->top);
    capture->starter.count = 0;
    uintptr_t starter_state = team_captures_starter_state;
    if (capture->is_of_worker)
        capture->processor_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    if (capture->is_of_worker && starter_state)
        copy_starter(capture, starter_state);
    else
        capture->state = TEAM_CAPTURE_NAMED;
    /* Workers are interrupted side by side, so the run loses only what the starter does. */
    if (!capture->is_of_worker)
        spool->overhead_ticks += clock_ticks() - start_ticks;
}

void team_captures_name_all(void)
{
    for (int i = 0; i < sampled_thread_count; i++) {
        struct team_capture *capture = captures[i];
        enum team_capture_state state = TEAM_CAPTURE_UNDER_WAY;
        if (!capture ||
            atomic_compare_exchange_strong(&capture->state, &state, TEAM_CAPTURE_SPOILED) ||
            state != TEAM_CAPTURE_TAKEN)
            continue;
        if (capture->starter.count)
            interpreter.name_stack(&capture->starter);
        capture->state = TEAM_CAPTURE_NAMED;
        interpreter.unnamed_captures--;
    }
}

void team_captures_leave_parent(void)
{
    team_captures_starter_state = 0;
    for (int i = 0; i < MOST_SAMPLED_THREADS; i++)
        if (captures[i])
            captures[i]->state = TEAM_CAPTURE_IDLE;
}
