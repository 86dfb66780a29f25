/*
 * This file is the PyTorch source. The preload exports none of libtorch's names: once libtorch is
 * loaded, its references to the functions in our tables are rebound. So an unknown version is left
 * as it is.
 */
#include "lib/loader/loaded_objects.h"
#include "lib/record/episode.h"
#include "lib/record/source.h"
#include "sources/torch/gloo_calls.h"
#include "sources/torch/groups.h"
#include "sources/torch/tensors.h"
#include "sources/torch/work.h"

#include <dlfcn.h>

extern HIDDEN char torch_stubs[TORCH_STUBS][TORCH_STUB_BYTES];

static struct binding {
    const struct torch_hook *hook;
    void *target; /* NULL if no library refers to it */
} bindings[TORCH_STUBS];
static int binding_count;

HIDDEN uintptr_t torch_dispatch(const struct torch_arguments *arguments, int index)
{
    struct torch_call call = {
        .hook = bindings[index].hook, .arguments = arguments, .target = bindings[index].target};
    span_prepare(&call.span);
    return call.hook->handler(&call);
}

struct search {
    struct link_map *python; /* which depends on all the others */
    bool is_in_python;
    bool binds;
    int count; /* of the bindings that are looked for */
};

static bool choose(struct import *import, void *context)
{
    const struct search *search = context;
    /* Of what lies outside c10d, only the Python bindings' uses are wanted. */
    if (strncmp(import->name, "_ZN4c10d", 8) != 0 && !search->is_in_python)
        return false;
    for (int i = 0; i < search->count; i++) {
        struct binding *binding = &bindings[i];
        if (strcmp(import->name, binding->hook->symbol) != 0)
            continue;
        if (!binding->target)
            binding->target = dlsym(RTLD_DEFAULT, import->name);
        if (!binding->target)
            binding->target = dlsym(search->python, import->name);
        import->address = torch_stubs[i];
        return search->binds && binding->target;
    }
    return false;
}

static void search_libraries(struct link_map *python, struct link_map *cpu, int count, bool binds)
{
    loaded_objects_rebind_all(
        cpu, choose,
        &(struct search){.python = python, .is_in_python = false, .binds = binds, .count = count});
    loaded_objects_rebind(
        python, choose,
        &(struct search){.python = python, .is_in_python = true, .binds = binds, .count = count});
}

static int add_hooks(const struct torch_hook *hooks)
{
    for (; hooks->symbol && binding_count < TORCH_STUBS; hooks++)
        bindings[binding_count++].hook = hooks;
    return binding_count;
}

/* Returns the name of the first needed function that this PyTorch lacks, or NULL. */
static const char *find_missing(struct link_map *cpu, int count)
{
    for (int i = 0; i < count; i++)
        if (!bindings[i].target && bindings[i].hook->needed_as)
            return bindings[i].hook->needed_as;
    const char *missing = groups_find_functions(cpu);
    if (!missing)
        missing = tensors_find_functions(cpu);
    if (!missing)
        missing = gloo_calls_find_functions(cpu);
    return missing;
}

static void bind_torch(void)
{
    static atomic_bool is_bound;
    /* A process group outlives an episode, and would keep numbers from its spool. */
    if (episode_is_used || is_bound)
        return;
    struct link_map *python = loaded_objects_open("libtorch_python.so");
    if (!python)
        return;
    struct link_map *cpu = loaded_objects_open("libtorch_cpu.so");
    if (!cpu || atomic_exchange(&is_bound, true))
        return;
    int64_t start_ticks = clock_ticks();
    int of_groups = add_hooks(groups_hooks);
    int all = add_hooks(gloo_calls_hooks);
    search_libraries(python, cpu, all, false);
    const char *missing = find_missing(cpu, all);
    search_libraries(python, cpu, missing ? of_groups : all, true);
    groups_set_missing(missing);
    dlerror();
    spool_add_overhead(start_ticks);
}

static void leave_parent(void)
{
    groups_leave_parent();
    work_leave_parent();
}

const struct source torch_source = {{[ON_LIBRARY_LOADED] = bind_torch,
                                     [ON_INTERPRETER_READY] = groups_follow_torchrun,
                                     [ON_FORK] = leave_parent,
                                     [ON_STOP] = groups_end_job}};
