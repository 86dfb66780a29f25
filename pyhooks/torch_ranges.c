/*
 * This file makes a region of each `with torch.profiler.record_function(name)`, PyTorch's own
 * included.
 */
#include "common/python_paths.h"
#include "lib/record/names/functions.h"
#include "lib/record/regions.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/frames.h"
#include "pyhooks/hooks.h"

static const char block;

/* A library's range has that library's file, so that its time is charged as a library's is. */
static uint32_t number_of(const char *name, py_object *method)
{
    struct place caller;
    bool found = frames_innermost(&caller) && (caller.code != method || frames_caller(&caller));
    if (!found || !call_sites_is_library(caller.code))
        return regions_number(name);
    char file[SPOOL_NAME_BYTES];
    frames_copy_file(caller.code, file, sizeof file);
    if (!python_path_module_part(file) || python_path_is_stdlib(file))
        return regions_number(name);
    return functions_intern(FUNCTION_REGION, name, file, frames_first_line(caller.code), "");
}

void torch_ranges_open(py_object *method, py_object *range)
{
    char name[SPOOL_NAME_BYTES];
    struct cpython_error error = cpython_set_error_aside();
    cpython_text_attribute(range, "name", name, sizeof name);
    /* torch.profiler numbers its steps, which would make a region of each. */
    if (text_starts_with(name, "ProfilerStep#"))
        *strchr(name, '#') = '\0';
    regions_open(number_of(name, method), (uintptr_t)&block);
    cpython_put_error_back(error);
}

static void describe(const struct region_caller *caller, char *place, size_t size)
{
    (void)caller;
    text_format(place, size, "record_function");
}

void torch_ranges_close(struct track *track)
{
    const struct open_region *region = track_find_region(track, 0, (uintptr_t)&block);
    if (region && region->block == (uintptr_t)&block)
        regions_close(region->function, region->block, &(struct region_caller){describe});
}
