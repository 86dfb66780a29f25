/*
 * This file is the CUDA source. The driver, NVTX and NCCL each ask a variable for the path of a
 * tool as they start. Where the user has set none, our getenv answers with this library. So the
 * environment stays as it is, and nothing happens in a program that uses none of them.
 */
#include "lib/process/guard.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"
#include "sources/cuda/cupti_session.h"
#include "sources/cuda/nccl_operations.h"

#include <dlfcn.h>
#include <stdlib.h>

enum variable { CUDA_TOOL, NVTX_TOOL, NCCL_PLUGIN, NCCL_TOPOLOGY, VARIABLE_COUNT };

/*
 * Every NCCL asks for the last variable as it makes a communicator, even an NCCL that is too old
 * for plugins.
 */
static const char *const variables[VARIABLE_COUNT] = {
    [CUDA_TOOL] = "CUDA_INJECTION64_PATH",
    [NVTX_TOOL] = "NVTX_INJECTION64_PATH",
    [NCCL_PLUGIN] = "NCCL_PROFILER_PLUGIN",
    [NCCL_TOPOLOGY] = "NCCL_TOPO_FILE",
};

static atomic_bool is_injected;
static atomic_bool is_nccl_in_use;

static void note_if_nccl_is_unseen(void)
{
    bool sees_kernels = is_injected && !(spool->shortfalls & SHORTFALL_GPU_UNSEEN);
    if (is_nccl_in_use && !sees_kernels && !nccl_operations_are_heard())
        spool_note(SHORTFALL_NCCL_UNSEEN);
}

/* Returns NULL if we are not to be loaded as a tool, or cannot be. */
static const char *own_path(void)
{
    Dl_info own;
    if (!settings.gpu || !dladdr(variables, &own) || !strstr(own.dli_fname, ".so"))
        return NULL;
    return own.dli_fname;
}

static COLD char *answer(enum variable variable, char *given)
{
    if (guard.in_recorder)
        return given;
    GUARD_SCOPE();
    /* A program in C may start CUDA before MPI. */
    if (!(spool || dlsym(RTLD_DEFAULT, "PMPI_Init")) || !recorder_start())
        return given;
    const char *own = own_path();
    bool is_taken = own && given && strcmp(given, own) != 0;
    if (variable == NCCL_PLUGIN || variable == NCCL_TOPOLOGY) {
        is_nccl_in_use = true;
        /* While NCCL may yet load our plugin, the question stays open until recording stops. */
        if (!own || (variable == NCCL_PLUGIN && is_taken))
            note_if_nccl_is_unseen();
    }
    if (variable == CUDA_TOOL && is_taken && !(spool->shortfalls & SHORTFALL_GPU_UNSEEN)) {
        spool_note(SHORTFALL_GPU_UNSEEN);
        if (spool->rank <= 0)
            text_say("%s gives CUPTI to another tool, so GPU work is not recorded",
                     variables[variable]);
    }
    if (given || variable == NCCL_TOPOLOGY)
        return given;
    return (char *)own;
}

/* secure_getenv differs only in a setuid program, and looking the next getenv up would allocate. */
EXPORTED char *getenv(const char *name)
{
    char *value = secure_getenv(name);
    for (enum variable i = 0; i < VARIABLE_COUNT; i++)
        if (UNLIKELY(name[0] == variables[i][0]) && strcmp(name, variables[i]) == 0)
            return answer(i, value);
    return value;
}

/* The driver calls this within cuInit. Returning 0 would make cuInit fail. */
EXPORTED int InitializeInjection(void)
{
    if (recorder_start()) {
        is_injected = true;
        cupti_session_start();
    }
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
    note_if_nccl_is_unseen();
}

static void leave_parent(void)
{
    cupti_session_leave_parent();
    nccl_operations_leave_parent();
    is_nccl_in_use = false;
}

const struct source cuda_source = {
    {[ON_FORK] = leave_parent, [ON_FLUSH] = flush, [ON_STOP] = stop}};
