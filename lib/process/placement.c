#include "lib/process/placement.h"

#include "common/file.h"
#include "common/text.h"
#include "lib/process/launcher.h"
#include "lib/process/proc_stat.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_GENERATIONS = 4, LARGEST_COUNT = 1 << 20 };

/* Returns 0 unless the text begins with a sensible count. OMP_NUM_THREADS may be a list. */
static int32_t count_in(const char *text)
{
    if (!text)
        return 0;
    long count = strtol(text, NULL, 10);
    if (count <= 0 || count >= LARGEST_COUNT)
        return 0;
    return (int32_t)count;
}

static int32_t count_cpus(int pid)
{
    cpu_set_t allowed;
    if (sched_getaffinity(pid, sizeof allowed, &allowed) != 0)
        return 0;
    return CPU_COUNT(&allowed);
}

/* A launcher binds a rank, and keeps the job's CPUs itself. Wrappers may stand between the two. */
static int32_t count_parents_cpus(const struct launch *launch)
{
    if (launch->proxy_pid)
        return count_cpus(launch->proxy_pid);
    int32_t own = count_cpus(getpid());
    int32_t most = 0;
    int pid = getppid();
    for (int i = 0; i < MOST_GENERATIONS && pid > 0 && most <= own; i++) {
        char path[64];
        char name[32];
        most = count_cpus(pid);
        TEXT_SET(path, "/proc/%d/comm", pid);
        if (!launch->name || most > own || !file_read_text(path, name, sizeof name) ||
            !(text_ends_with(name, "sh\n") || strcmp(name, "time\n") == 0))
            break;
        pid = (int)proc_stat_read(pid, STAT_PARENT);
    }
    return most;
}

/* LSF lists each host with its count, as in "node1 4 node2 8". */
static int32_t count_of_lsf(const char *hosts)
{
    char host[72] = "";
    gethostname(host, sizeof host - 1);
    size_t length = strcspn(host, ".");
    const char *word = hosts + strspn(hosts, " ");
    while (*word) {
        const char *end = word + strcspn(word, " ");
        if (strcspn(word, ". ") == length && strncmp(word, host, length) == 0)
            return count_in(end);
        word = end + strspn(end, " ");
    }
    return 0;
}

/* A batch system need not confine a job to the CPUs that it has allocated. */
static int32_t count_allocated_cpus(void)
{
    const char *lsf_hosts = getenv("LSB_MCPU_HOSTS");
    if (getenv("SLURM_JOB_ID"))
        return count_in(getenv("SLURM_CPUS_ON_NODE"));
    if (getenv("PBS_JOBID"))
        return count_in(getenv("PBS_NUM_PPN") ?: getenv("NCPUS"));
    if (lsf_hosts)
        return count_of_lsf(lsf_hosts);
    if (count_in(getenv("NHOSTS")) == 1)
        return count_in(getenv("NSLOTS"));
    return 0;
}

static bool has_hardware_threads(void)
{
    char active[8];
    return file_read_text("/sys/devices/system/cpu/smt/active", active, sizeof active) &&
           active[0] == '1';
}

static void measure_cpus(struct spool_placement *placement)
{
    struct launch launch = launcher_describe();
    placement->first_cpus = count_cpus(getpid());
    placement->parents_cpus = MAX(count_parents_cpus(&launch), placement->first_cpus);
    placement->allocated_cpus = count_allocated_cpus();
    placement->cpus_per_core = has_hardware_threads() ? 2 : 1;
    placement->binder = BINDER_COMMAND;
    if (launch.name && strcmp(launch.name, "srun") == 0)
        placement->binder = BINDER_SRUN;
    else if (launch.name && strstr(launch.name, "mpirun"))
        placement->binder = BINDER_MPIRUN;
    else if (launch.name)
        placement->binder = BINDER_LAUNCHER;
}

void placement_measure(struct spool_placement *placement)
{
    if (!placement->first_cpus)
        measure_cpus(placement);
    for (enum thread_setting setting = 0; setting < THREAD_SETTINGS; setting++)
        placement->settings[setting] = count_in(getenv(thread_setting_name(setting)));
}
