/*
 * This file does the work of mpyprof-run --check. It profiles a trial job, and says what is missing
 * and how to get it.
 */
#include "tools/run_modes.h"

#include "common/file.h"
#include "common/text.h"
#include "format/vocabulary.h"
#include "lib/loader/installation.h"
#include "lib/settings/settings.h"
#include "tools/check_facts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct trial {
    struct check_facts facts; /* empty unless the job wrote a trace */
    char complaint[512];      /* the last line that the job wrote */
};

/* Runs a command, and keeps the start of all that it writes. Returns whether it succeeded. */
static bool capture(const char *const *arguments, char *output, size_t size)
{
    output[0] = '\0';
    FILE *log = tmpfile();
    if (!log)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        dup2(fileno(log), STDOUT_FILENO);
        dup2(fileno(log), STDERR_FILENO);
        execvp(arguments[0], (char *const *)arguments);
        dprintf(STDERR_FILENO, "cannot run %s: %s\n", arguments[0], strerror(errno));
        _exit(1);
    }
    int status = 1;
    if (pid > 0 && waitpid(pid, &status, 0) == pid) {
        rewind(log);
        output[fread(output, 1, size - 1, log)] = '\0';
    }
    fclose(log);
    return status == 0;
}

static void run_trial(struct trial *trial, const char *python, const char *folder)
{
    static char output[16384];
    char trace[PATH_MAX];
    char summary[PATH_MAX] = "mpyprof-summary";
    TEXT_SET(trace, "%s/trace.h5", folder);
    setenv("MPYPROF_OUTPUT", trace, 1);
    setenv("MPYPROF_QUIET", "1", 1);
    unsetenv("MPYPROF_SUMMARY");
    unsetenv("MPYPROF_COLLECT");
    capture((const char *[]){python, "-c", "from mpi4py import MPI", NULL}, output, sizeof output);
    char *rest = NULL;
    for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        text_printable(trial->complaint, sizeof trial->complaint, line);
    unsetenv("LD_PRELOAD");
    installation_find(summary, sizeof summary, INSTALLED_COMMAND, "mpyprof-summary");
    if (capture((const char *[]){summary, CHECK_FACTS_OPTION, trace, NULL}, output, sizeof output))
        check_facts_parse(&trial->facts, output);
    unlink(trace);
}

/*
 * Prints a line about one part, and its fix if it needs one. Returns whether there was nothing to
 * fix.
 */
static bool report(const char *part, const char *finding, const char *fix)
{
    printf("%-10s%s\n", part, finding);
    if (fix)
        printf("%-10sfix: %s\n", "", fix);
    return !fix;
}

/* Reports a part that the trial did not get to, in the trial's own last words if it had any. */
static bool report_failure(const struct trial *trial, const char *part, const char *finding,
                           const char *fix)
{
    if (trial->complaint[0])
        finding = trial->complaint;
    return report(part, finding, fix);
}

static bool report_python(const struct check_facts *facts)
{
    const char *fix = NULL;
    if (facts->shortfalls & SHORTFALL_PYTHON_UNKNOWN)
        fix = "this version is not known; use a later mpyprof";
    return report("Python", facts->python, fix);
}

static void report_launcher(const char *mpi)
{
    char version[512];
    if (!capture((const char *[]){"mpirun", "--version", NULL}, version, sizeof version)) {
        report("mpirun", "not found",
               "put this MPI's bin folder on PATH, or use the batch system's launcher");
        return;
    }
    bool is_of_open_mpi = strstr(version, "Open MPI") || strstr(version, "OpenRTE");
    bool runs_open_mpi = text_starts_with(mpi, "Open MPI");
    const char *fix = NULL;
    if (is_of_open_mpi && !runs_open_mpi)
        fix = "its ranks would each be alone; use mpirun.mpich, or the mpirun of this MPI";
    else if (!is_of_open_mpi && runs_open_mpi)
        fix = "its ranks would each be alone; use mpirun.openmpi, or the mpirun of this MPI";
    report("mpirun", is_of_open_mpi ? "Open MPI's" : "MPICH's", fix);
}

static bool report_mpi(const struct trial *trial)
{
    const struct check_facts *facts = &trial->facts;
    if (!facts->mpi_library[0])
        return report_failure(
            trial, "MPI", "not started",
            "install mpi4py and an MPI for this Python: pip install mpi4py mpich");
    report("MPI", facts->mpi_library, NULL);
    report_launcher(facts->mpi_library);
    if (facts->shortfalls & SHORTFALL_NO_BACK_END)
        return report("back end", "none for this MPI",
                      "install mpyprof's wheel, or configure with MPICC=/path/to/this/MPI's/mpicc");
    report("back end", "found", NULL);
    if (strcmp(facts->writer, "parallel") == 0)
        report("HDF5", "parallel", NULL);
    else
        report("HDF5", "serial: one process writes the trace",
               "for large jobs, install a parallel HDF5 for this MPI (libhdf5-mpich-dev, "
               "libhdf5-openmpi-dev) and configure again");
    return true;
}

static const char *fix_for_counters(const char *note)
{
    static const char *const fixes[][2] = {
        {"paranoid", "sysctl kernel.perf_event_paranoid=2, as root"},
        {"forbids", "allow perf_event_open in the container"},
        {"no hardware", "use a machine, or a kind of virtual machine, that exposes its counters"},
        {"--without-papi", "install libpapi-dev and configure again"},
        {"cannot load", "install PAPI, or name a libpapi.so in MPYPROF_PAPI_LIBRARY"},
        {"", "find an event with papi_native_avail, and set MPYPROF_COUNTERS=flops=EVENT"},
    };
    size_t i = 0;
    while (!strstr(note, fixes[i][0]))
        i++;
    return fixes[i][1];
}

static void report_counters(const struct check_facts *facts)
{
    if (facts->flops_note[0])
        report("counters", facts->flops_note, fix_for_counters(facts->flops_note));
    else
        report("counters", "floating-point operations are counted", NULL);
}

bool run_check(const char *library, const char *python)
{
    report("library", library, NULL);
    settings_read(&settings, environ);
    settings_say_warnings(&settings);
    char folder[PATH_MAX];
    TEXT_SET(folder, "%s/mpyprof.check-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(folder))
        return report("TMPDIR", strerror(errno), "set TMPDIR to a folder that you can write to");
    struct trial trial = {0};
    run_trial(&trial, python, folder);
    rmdir(folder);
    if (!trial.facts.python[0])
        return report_failure(&trial, "Python", "not recorded",
                              "name a CPython 3.9 or later: mpyprof-run --check /path/to/python");
    bool records_python = report_python(&trial.facts);
    bool records_mpi = report_mpi(&trial);
    report_counters(&trial.facts);
    return records_python && records_mpi;
}
