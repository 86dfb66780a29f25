/* The functions of mpyprof.h. */
#include "lib/record/recorder.h"
#include "lib/record/regions.h"

#define MPYPROF_API EXPORTED
#include "lib/mpyprof.h"

static void describe(const struct region_caller *caller, char *place, size_t size)
{
    if (caller->file)
        text_format(place, size, "%s:%d", caller->file, caller->line);
    else
        text_format(place, size, "mpyprof_pop");
}

void mpyprof_push(const char *name)
{
    regions_open(regions_number(name ? name : ""), 0);
}

void mpyprof_pop_at(const char *name, const char *file, int line)
{
    regions_close(name ? regions_number(name) : 0, 0,
                  &(struct region_caller){describe, file, line});
}

void mpyprof_pop(const char *name)
{
    mpyprof_pop_at(name, NULL, 0);
}

void mpyprof_mark(const char *name)
{
    regions_mark(name ? name : "");
}

void mpyprof_pause(void)
{
    recorder_set_paused(true);
}

void mpyprof_resume(void)
{
    recorder_set_paused(false);
}
