#include "sources/blas/shortcuts.h"

#include "lib/process/guard.h"
#include "lib/record/tracks/block_counts.h"

enum { REGISTER_ARGUMENTS = 6, MOST_DIMENSIONS = 3, SHORTCUT_BYTES = 32 };

/*
 * A shortcut is picked by whether dimensions come by value, whether they are wide, their first
 * place and their number.
 */
extern HIDDEN char shortcuts_code[2][2][REGISTER_ARGUMENTS][MOST_DIMENSIONS][SHORTCUT_BYTES];

struct shortcuts_thread {
    uintptr_t track; /* at first, no track's address and not NULL either */
    struct countdowns *countdowns;
};

HIDDEN THREAD_LOCAL struct shortcuts_thread shortcuts_thread = {.track = 1};

_Static_assert(offsetof(struct kernel_binding, target) == 8 &&
                   offsetof(struct kernel_binding, gate) == 24 &&
                   offsetof(struct kernel_binding, first_countdown) == 32 &&
                   offsetof(struct shortcuts_thread, countdowns) == 8 &&
                   offsetof(struct guard, frames[CLASS_COMPUTE]) == 8 &&
                   offsetof(struct kernel_totals, wanted) == 0 && TOPIC_KERNELS == 8,
               "shortcut_code.S relies on these");

/* A place of 0 stands for none, so the first countdowns stay unused. */
static bool take_place(struct kernel_binding *binding)
{
    static _Atomic uint64_t places_taken;
    if (places_taken >= SHORTCUTS_MOST)
        return false;
    uint64_t place = ++places_taken;
    uint64_t none = 0;
    if (place <= SHORTCUTS_MOST)
        atomic_compare_exchange_strong(&binding->first_countdown, &none, place * SHORTCUT_CLASSES);
    return binding->first_countdown;
}

int32_t *shortcuts_open(struct kernel_binding *binding, const struct track *track,
                        struct countdowns *countdowns)
{
    const struct routine *routine = &binding->routine;
    int more_dimensions = routine->last_dimension - routine->first_dimension;
    if (routine->type != KERNEL_BLAS || routine->last_dimension >= REGISTER_ARGUMENTS ||
        more_dimensions >= MOST_DIMENSIONS || (!binding->first_countdown && !take_place(binding)))
        return NULL;
    shortcuts_thread.countdowns = countdowns;
    shortcuts_thread.track = (uintptr_t)track;
    void *code =
        shortcuts_code[routine->by_value][routine->wide][routine->first_dimension][more_dimensions];
    /* All threads read this word, so it is written only once. */
    if (binding->forward != code)
        binding->forward = code;
    return &countdowns->left[binding->first_countdown];
}
