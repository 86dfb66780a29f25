#include "lib/record/source.h"

#include "lib/process/guard.h"

#include <stddef.h>

const struct source *const *source_table = (const struct source *const[]){NULL};

void sources_notify(enum source_event event)
{
    GUARD_SCOPE();
    for (const struct source *const *source = source_table; *source; source++)
        if ((*source)->on[event])
            (*source)->on[event]();
}
