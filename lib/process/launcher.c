#include "lib/process/launcher.h"

#include "common/file.h"
#include "common/hash.h"
#include "common/text.h"

#include <stdlib.h>
#include <sys/socket.h>

struct launcher {
    const char *name, *rank_variable, *size_variable, *local_size_variable;
    const char *key_variables[2];
};

/* An mpirun inside an allocation inherits the batch system's variables, so it is asked first. */
static const struct launcher launchers[] = {
    {"Open MPI's mpirun",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"MPICH's mpirun", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {NULL, NULL}},
    {"PALS", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", {"PALS_APID", NULL}},
    {"srun",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_TASKS_PER_NODE",
     {"SLURM_STEP_ID", "SLURM_JOB_ID"}},
};

static const char *const job_id_variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID",
                                               "FLUX_JOB_ID"};

static int number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value ? (int)strtol(value, NULL, 10) : -1;
}

/* Hydra puts no job name in the environment; its proxy's command line has one. */
static void ask_hydra(struct launch *launch)
{
    struct ucred proxy;
    socklen_t size = sizeof proxy;
    if (getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0)
        return;
    char path[64], words[4096];
    TEXT_SET(path, "/proc/%d/cmdline", (int)proxy.pid);
    const char *end = words + file_read_text(path, words, sizeof words);
    const char *previous = "";
    for (const char *word = words; word < end; previous = word, word += strlen(word) + 1) {
        if (strcmp(previous, "--control-port") == 0 || strcmp(previous, "--pgid") == 0) {
            launch->job_key = hash_text(launch->job_key, word);
            launch->proxy_pid = proxy.pid;
        }
    }
}

struct launch launcher_describe(void)
{
    struct launch launch = {.rank = -1, .ranks = -1, .local_ranks = -1};
    for (size_t i = 0; i < COUNT_OF(job_id_variables) && !launch.job_id; i++)
        launch.job_id = getenv(job_id_variables[i]);
    for (size_t i = 0; i < COUNT_OF(launchers) && !launch.job_key; i++) {
        const struct launcher *launcher = &launchers[i];
        const char *const *keys = launcher->key_variables;
        if (!getenv(launcher->rank_variable) || (keys[0] && !getenv(keys[0])))
            continue;
        launch.name = launcher->name;
        launch.rank_variable = launcher->rank_variable;
        launch.rank = number_in(launcher->rank_variable);
        launch.ranks = number_in(launcher->size_variable);
        /* Slurm gives a list, of which the first is taken. */
        launch.local_ranks = number_in(launcher->local_size_variable);
        if (keys[0])
            launch.job_key =
                hash_text(hash_text(0, getenv(keys[0])), keys[1] ? getenv(keys[1]) : NULL);
        else
            ask_hydra(&launch);
    }
    return launch;
}
