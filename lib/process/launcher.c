#include "lib/process/launcher.h"

#include "common/file.h"
#include "common/hash.h"
#include "common/text.h"
#include "lib/process/proc_stat.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_GENERATIONS = 16 };

/* Slurm numbers salloc's shell, the batch script and its other special steps from here. */
#define SLURM_FIRST_SPECIAL_STEP 0xfffffff0UL

static int number_in(const char *variable)
{
    if (!variable)
        return -1;
    const char *value = getenv(variable);
    if (!value)
        return -1;
    return (int)strtol(value, NULL, 10);
}

/* MPICH's Hydra puts no job name in the environment; its proxy's command line has one. */
static bool read_hydra_proxy(struct launch *launch, int pid)
{
    char path[64];
    char words[4096];
    TEXT_SET(path, "/proc/%d/cmdline", pid);
    const char *end = words + file_read_text(path, words, sizeof words);
    if (!strstr(path_base(words), "pmi_proxy"))
        return false;
    launch->proxy_pid = pid;
    const char *previous = "";
    for (const char *word = words; word < end; previous = word, word += strlen(word) + 1)
        if (strcmp(previous, "--control-port") == 0 || strcmp(previous, "--pgid") == 0)
            launch->job_key = hash_text(launch->job_key, word);
    return true;
}

/* There is no PMI_FD with -pmi-port, nor after MPI_Finalize, but the proxy is still an ancestor. */
static bool complete_hydra(struct launch *launch)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        read_hydra_proxy(launch, peer.pid))
        return true;
    int pid = getppid();
    for (int i = 0; i < MAX_GENERATIONS && pid > 0 && !read_hydra_proxy(launch, pid); i++)
        pid = (int)proc_stat_read(pid, STAT_PARENT);
    return true;
}

static bool complete_flux(struct launch *launch)
{
    if (number_in("FLUX_JOB_NNODES") == 1)
        launch->local_ranks = launch->ranks;
    return true;
}

/*
 * A command that is typed into the shell of salloc or srun --pty has a task's variables, but is no
 * task. Unlike a task on a terminal, it is in a process group that the shell made for it.
 */
static bool complete_srun(struct launch *launch)
{
    (void)launch;
    const char *step = getenv("SLURM_STEP_ID");
    bool typed = getpgrp() != getsid(0) && proc_stat_read(getpid(), STAT_TERMINAL);
    return step && strtoul(step, NULL, 10) < SLURM_FIRST_SPECIAL_STEP && !typed;
}

uint64_t launcher_local_key(uint64_t key)
{
    char host[72] = "";
    struct stat network = {0};
    gethostname(host, sizeof host - 1);
    stat("/proc/self/ns/net", &network);
    return hash_add(hash_text(key, host), network.st_ino);
}

/*
 * Children inherit torchrun's variables, and users leave them set, so the parent must be torchrun
 * itself.
 */
static bool complete_torchrun(struct launch *launch)
{
    char path[64];
    char words[4096];
    launch->proxy_pid = getppid();
    TEXT_SET(path, "/proc/%d/cmdline", launch->proxy_pid);
    const char *end = words + file_read_text(path, words, sizeof words);
    for (const char *word = words; word < end; word += strlen(word) + 1)
        launch->is_torchrun |= strcmp(path_base(word), "torchrun") == 0 ||
                               text_ends_with(word, "torch.distributed.run") ||
                               text_ends_with(word, "torch.distributed.launch");
    /* On one node, the master's address is usually the loopback. */
    if (launch->local_ranks == launch->ranks)
        launch->job_key = launcher_local_key(launch->job_key);
    return launch->is_torchrun && launch->rank >= 0 && launch->rank < launch->ranks;
}

struct launcher {
    const char *name;
    const char *rank_variable;
    const char *size_variable;
    const char *local_size_variable;
    const char *marks[2]; /* variables that must be set too, since launchers share rank variables */
    const char *key_variables[4];
    /*
     * Adds what the variables do not tell. It returns false if the process is not the launcher's
     * after all.
     */
    bool (*complete)(struct launch *);
};

/*
 * An mpirun inside an allocation inherits the batch system's variables, so it is asked first. Its
 * key leaves them out, because ssh does not carry them to the other nodes.
 */
static const struct launcher launchers[] = {
    {.name = "torchrun",
     .rank_variable = "RANK",
     .size_variable = "WORLD_SIZE",
     .local_size_variable = "LOCAL_WORLD_SIZE",
     .marks = {"TORCHELASTIC_RUN_ID"},
     .key_variables = {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"},
     .complete = complete_torchrun},
    {.name = "Open MPI's mpirun",
     .rank_variable = "OMPI_COMM_WORLD_RANK",
     .size_variable = "OMPI_COMM_WORLD_SIZE",
     .local_size_variable = "OMPI_COMM_WORLD_LOCAL_SIZE",
     .marks = {"PMIX_NAMESPACE"},
     .key_variables = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {.name = "Intel MPI's mpirun",
     .rank_variable = "PMI_RANK",
     .size_variable = "PMI_SIZE",
     .local_size_variable = "MPI_LOCALNRANKS",
     .marks = {"I_MPI_HYDRA_UUID", "MPI_LOCALNRANKS"},
     .key_variables = {"I_MPI_HYDRA_UUID", "HYDRA_BSTRAP_PGID"},
     .complete = complete_hydra},
    {.name = "MPICH's mpirun",
     .rank_variable = "PMI_ID",
     .size_variable = NULL,
     .local_size_variable = "MPI_LOCALNRANKS",
     .marks = {"PMI_PORT", "MPI_LOCALNRANKS"},
     .complete = complete_hydra},
    {.name = "MPICH's mpirun",
     .rank_variable = "PMI_RANK",
     .size_variable = "PMI_SIZE",
     .local_size_variable = "MPI_LOCALNRANKS",
     .marks = {"MPI_LOCALNRANKS"},
     .complete = complete_hydra},
    /* A job's id is unique within one Flux instance; the path also names the enclosing ones. */
    {.name = "Flux",
     .rank_variable = "FLUX_TASK_RANK",
     .size_variable = "FLUX_JOB_SIZE",
     .marks = {"FLUX_JOB_ID"},
     .key_variables = {"FLUX_JOB_ID", "FLUX_JOB_ID_PATH"},
     .complete = complete_flux},
    /* On HPE Cray EX, srun sets PALS_RANKID and PALS_APID too, but not PALS_LOCAL_SIZE. */
    {.name = "PALS",
     .rank_variable = "PALS_RANKID",
     .size_variable = "PMI_SIZE",
     .local_size_variable = "PALS_LOCAL_SIZE",
     .marks = {"PALS_APID", "PALS_LOCAL_SIZE"},
     .key_variables = {"PALS_APID"}},
    /* Slurm lists each node's number of tasks, of which the first is taken. */
    {.name = "srun",
     .rank_variable = "SLURM_PROCID",
     .size_variable = "SLURM_STEP_NUM_TASKS",
     .local_size_variable = "SLURM_STEP_TASKS_PER_NODE",
     .key_variables = {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT",
                       "SLURM_STEP_ID"},
     .complete = complete_srun},
};

/* These stand in for a launcher that the table lacks. Slurm sets their variables too. */
static const struct launcher outside_slurm[] = {
    {.name = "PALS",
     .rank_variable = "PALS_RANKID",
     .size_variable = "PMI_SIZE",
     .marks = {"PALS_APID"},
     .key_variables = {"PALS_APID"}},
    {.name = "the launcher", .rank_variable = "PMI_RANK", .size_variable = "PMI_SIZE"},
};

/* The first launcher that fits places the process. If it has no key, an enclosing one's serves. */
static void ask(const struct launcher *launcher, struct launch *launch)
{
    if (launch->job_key || !getenv(launcher->rank_variable))
        return;
    for (size_t i = 0; i < COUNT_OF(launcher->marks); i++)
        if (launcher->marks[i] && !getenv(launcher->marks[i]))
            return;
    struct launch told = {.rank = number_in(launcher->rank_variable),
                          .ranks = number_in(launcher->size_variable),
                          .local_ranks = number_in(launcher->local_size_variable),
                          .name = launcher->name,
                          .rank_variable = launcher->rank_variable};
    for (size_t i = 0; i < COUNT_OF(launcher->key_variables) && launcher->key_variables[i]; i++)
        told.job_key = hash_text(told.job_key, getenv(launcher->key_variables[i]));
    if (launcher->complete && !launcher->complete(&told))
        return;
    if (launch->name)
        launch->job_key = told.job_key;
    else
        *launch = told;
}

static const char *batch_job_id(void)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID",
                                            "FLUX_JOB_ID"};
    static char element[64];
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *id = getenv(variables[i]);
        if (!id)
            continue;
        /* Only LSF gives all elements of an array one id. Outside an array the index is 0. */
        int index = 0;
        if (strcmp(variables[i], "LSB_JOBID") == 0)
            index = number_in("LSB_JOBINDEX");
        if (index > 0 && TEXT_SET(element, "%s_%d", id, index))
            return element;
        return id;
    }
    return NULL;
}

struct launch launcher_describe(void)
{
    struct launch launch = {.rank = -1, .ranks = -1, .local_ranks = -1};
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        ask(&launchers[i], &launch);
    for (size_t i = 0; i < COUNT_OF(outside_slurm) && !getenv("SLURM_STEP_ID"); i++)
        ask(&outside_slurm[i], &launch);
    launch.job_id = batch_job_id();
    return launch;
}
