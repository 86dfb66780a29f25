/* This file defines the functions of mpyprof.h, the API for C, C++ and Fortran. */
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
    if (!name)
        name = "";
    regions_open(regions_number(name), 0);
}

void mpyprof_pop_at(const char *name, const char *file, int line)
{
    uint32_t region = 0;
    if (name)
        region = regions_number(name);
    regions_close(region, 0, &(struct region_caller){describe, file, line});
}

void mpyprof_pop(const char *name)
{
    mpyprof_pop_at(name, NULL, 0);
}

void mpyprof_mark(const char *name)
{
    if (!name)
        name = "";
    regions_mark(name);
}

void mpyprof_pause(void)
{
    recorder_set_paused(true);
}

void mpyprof_resume(void)
{
    recorder_set_paused(false);
}
