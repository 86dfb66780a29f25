/*
 * The CUDA source. The driver, NVTX and NCCL each ask a variable for the path of a tool as they
 * start. Where the user has set none, our getenv answers with this library. So the environment
 * stays as it is, and nothing happens in a program that uses none of them.
 */
#include "lib/process/guard.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"
#include "sources/cuda/cupti_session.h"
#include "sources/cuda/nccl_operations.h"

#include <dlfcn.h>
#include <stdlib.h>

static const char *const variables[] = {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH",
                                        "NCCL_PROFILER_PLUGIN"};

/* A program in C may start CUDA before MPI. */
static bool is_wanted(void)
{
    return (spool || dlsym(RTLD_DEFAULT, "PMPI_Init")) && recorder_start() && settings.gpu;
}

static COLD char *answer(const char *variable, char *given)
{
    if (guard.in_recorder)
        return given;
    GUARD_SCOPE();
    Dl_info own;
    if (!is_wanted() || !dladdr(variables, &own) || !strstr(own.dli_fname, ".so"))
        return given;
    if (!given)
        return (char *)own.dli_fname;
    if (variable == variables[0] && !(spool->shortfalls & SHORTFALL_GPU_UNSEEN) &&
        strcmp(given, own.dli_fname) != 0) {
        spool_note(SHORTFALL_GPU_UNSEEN);
        if (spool->rank <= 0)
            text_say("%s gives CUPTI to another tool, so GPU work is not recorded", variable);
    }
    return given;
}

/* secure_getenv differs only in a setuid program, and looking the next getenv up would allocate. */
EXPORTED char *getenv(const char *name)
{
    char *value = secure_getenv(name);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (UNLIKELY(name[0] == variables[i][0]) && strcmp(name, variables[i]) == 0)
            return answer(variables[i], value);
    return value;
}

/* The driver calls it within cuInit. Returning 0 would make that fail. */
EXPORTED int InitializeInjection(void)
{
    if (recorder_start())
        cupti_session_start();
    return 1;
}

static void flush(void)
{
    cupti_session_flush();
    nccl_operations_flush(false);
}

static void stop(void)
{
    cupti_session_stop();
    nccl_operations_flush(true);
}

static void leave_parent(void)
{
    cupti_session_leave_parent();
    nccl_operations_leave_parent();
}

const struct source cuda_source = {
    {[ON_FORK] = leave_parent, [ON_FLUSH] = flush, [ON_STOP] = stop}};
