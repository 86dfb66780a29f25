#include "lib/process/process_facts.h"

#include "common/file.h"
#include "common/rank_list.h"
#include "common/secrets.h"
#include "common/special_file.h"
#include "lib/process/guard.h"
#include "lib/process/launcher.h"
#include "lib/process/placement.h"
#include "lib/process/proc_stat.h"
#include "lib/settings/settings.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char output[PATH_MAX];
static char output_folder[PATH_MAX];
static bool discarded;
/* What the process with this pid had used before its recording began. */
static struct earlier_use {
    int pid;
    int64_t peak_bytes;
    int64_t system_ns;
    int64_t page_faults;
} earlier;

static void append_pattern(char *path, size_t size, char pattern)
{
    char value[128] = "";
    const char *job_id = NULL;
    if (pattern == 'j')
        job_id = launcher_describe().job_id;
    time_t now = time(NULL);
    struct tm calendar;
    if (job_id)
        TEXT_SET(value, "%s", job_id);
    else if (pattern == 'j' || pattern == 'p')
        TEXT_SET(value, "%d", (int)getpid());
    else if (pattern == 'h')
        gethostname(value, sizeof value - 1);
    else if (pattern == 't')
        strftime(value, sizeof value, "%Y%m%d-%H%M%S", localtime_r(&now, &calendar));
    else
        TEXT_SET(value, "%%");
    for (char *slash = strchr(value, '/'); slash; slash = strchr(slash, '/'))
        *slash = '_';
    text_append(path, size, "%s", value);
}

void process_facts_start(void)
{
    char path[PATH_MAX] = "";
    const char *cursor = settings.output;
    const char *home = getenv("HOME");
    if (text_starts_with(cursor, "~/") && home) {
        TEXT_SET(path, "%s", home);
        cursor++;
    }
    for (; *cursor; cursor++) {
        if (cursor[0] == '%' && cursor[1] && strchr("jhpt%", cursor[1]))
            append_pattern(path, sizeof path, *++cursor);
        else
            TEXT_ADD(path, "%c", *cursor);
    }
    path_absolute(output, sizeof output, path);
    struct stat status;
    if (text_ends_with(output, "/"))
        TEXT_ADD(output, "trace.h5");
    else if (stat(output, &status) == 0 && S_ISDIR(status.st_mode))
        TEXT_ADD(output, "/trace.h5");
    struct stat null;
    discarded = stat(output, &status) == 0 && S_ISCHR(status.st_mode) &&
                stat("/dev/null", &null) == 0 && status.st_rdev == null.st_rdev;
    if (special_file_check(output, &(struct failure){""}) ||
        !getcwd(output_folder, sizeof output_folder))
        path_folder(output_folder, sizeof output_folder, output);
}

bool process_facts_output_is_discarded(void)
{
    return discarded;
}

const char *process_facts_output_folder(void)
{
    return output_folder;
}

const char *process_facts_output(void)
{
    return output;
}

/* access() would pass root everywhere, and knows nothing of quotas on files. */
bool process_facts_check_output(struct failure *failure)
{
    if (discarded)
        return true;
    if (!special_file_check(output, failure))
        return false;
    char probe[PATH_MAX];
    TEXT_SET(probe, "%s", output_folder);
    errno = ENAMETOOLONG;
    int file = -1;
    if (TEXT_ADD(probe, "/.mpyprof-XXXXXX"))
        file = mkstemp(probe);
    if (file < 0)
        return failure_set(failure, "cannot write %s: %s", output, strerror(errno));
    unlink(probe);
    close(file);
    return true;
}

/* More is read than is kept, so that a secret is recognised even where the cut falls within it. */
static void describe_command(struct spool_header *header)
{
    char words[8 * sizeof header->command];
    secrets_mask_command(words, file_read_text("/proc/self/cmdline", words, sizeof words));
    TEXT_SET(header->command, "%s", words);
}

void process_facts_describe(struct spool_header *header)
{
    const char *job_id = launcher_describe().job_id;
    TEXT_SET(header->job_id, "%s", job_id ? job_id : "");
    TEXT_SET(header->output, "%s", output);
    gethostname(header->host, sizeof header->host - 1);
    describe_command(header);
    process_facts_measure(header);
}

int process_facts_parent(int pid)
{
    return (int)proc_stat_read(pid, STAT_PARENT);
}

/* getrusage would report the launcher's peak if that was higher before the exec. */
int64_t process_facts_peak_memory(int pid)
{
    char path[64];
    char status[4096];
    TEXT_SET(path, "/proc/%d/status", pid);
    file_read_text(path, status, sizeof status);
    const char *peak = strstr(status, "VmHWM:");
    if (!peak)
        return 0;
    return 1024 * strtoll(peak + strlen("VmHWM:"), NULL, 10);
}

void process_facts_measure(struct spool_header *header)
{
    GUARD_SCOPE();
    int64_t peak_bytes = process_facts_peak_memory(getpid());
    if (earlier.pid != getpid() || peak_bytes > earlier.peak_bytes)
        header->peak_memory_bytes = peak_bytes;
    if (header->pid == header->owner_pid)
        placement_measure(&header->placement);

    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) {
        bool included[CPU_SETSIZE];
        for (size_t i = 0; i < CPU_SETSIZE; i++)
            included[i] = CPU_ISSET(i, &allowed);
        rank_list_format(header->cpus, sizeof header->cpus, included, CPU_SETSIZE);
        header->cpu_count = (uint32_t)CPU_COUNT(&allowed);
    }
}

static bool read_kernel_use(int64_t *system_ns, int64_t *page_faults)
{
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) != 0)
        return false;
    *system_ns = usage.ru_stime.tv_sec * INT64_C(1000000000) + usage.ru_stime.tv_usec * 1000;
    *page_faults = usage.ru_minflt + usage.ru_majflt;
    return true;
}

void process_facts_measure_kernel(struct spool_header *header)
{
    if (!read_kernel_use(&header->system_ns, &header->page_faults))
        return;
    header->page_bytes = (uint32_t)getpagesize();
    if (earlier.pid == getpid()) {
        header->system_ns -= earlier.system_ns;
        header->page_faults -= earlier.page_faults;
    }
}

void process_facts_leave_out_earlier_use(void)
{
    earlier.pid = getpid();
    earlier.peak_bytes = process_facts_peak_memory(earlier.pid);
    read_kernel_use(&earlier.system_ns, &earlier.page_faults);
}
