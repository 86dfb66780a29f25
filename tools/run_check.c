#include "tools/run_modes.h"

#include "common/file.h"
#include "common/text.h"
#include "format/vocabulary.h"
#include "lib/loader/installation.h"
#include "lib/settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct findings {
    char python[64], mpi[160], writer[16], flops_note[256];
    char complaint[512]; /* the last line that the trial wrote */
    long shortfalls;
    bool traced;
};

/* Returns whether it succeeded, and the start of all that it wrote. */
static bool capture(const char *const *arguments, char *output, size_t size)
{
    output[0] = '\0';
    FILE *log = tmpfile();
    pid_t pid = log ? fork() : -1;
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
    if (log)
        fclose(log);
    return status == 0;
}

/* Enough of a reader for mpyprof-summary's own JSON. A null gives the empty text. */
static void json_value(const char *json, const char *key, char *value, size_t size)
{
    char quoted[64];
    TEXT_SET(quoted, "\"%s\": ", key);
    const char *start = strstr(json, quoted);
    start = start ? start + strlen(quoted) : "null";
    bool is_text = *start == '"';
    text_format(value, size, "%.*s",
                *start == 'n' ? 0 : (int)strcspn(start + is_text, is_text ? "\"" : ",}"),
                start + is_text);
}

static void run_trial(struct findings *found, const char *python, const char *folder)
{
    static char output[16384];
    char trace[PATH_MAX];
    char summary[PATH_MAX] = "mpyprof-summary";
    char shortfalls[32];
    TEXT_SET(trace, "%s/trace.h5", folder);
    setenv("MPYPROF_OUTPUT", trace, 1);
    setenv("MPYPROF_QUIET", "1", 1);
    unsetenv("MPYPROF_SUMMARY");
    unsetenv("MPYPROF_COLLECT");
    capture((const char *[]){python, "-c", "from mpi4py import MPI", NULL}, output, sizeof output);
    char *rest = NULL;
    for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        text_printable(found->complaint, sizeof found->complaint, line);
    unsetenv("LD_PRELOAD");
    installation_find(summary, sizeof summary, INSTALLED_COMMAND, "mpyprof-summary");
    found->traced =
        capture((const char *[]){summary, "--json", "--top=1", trace, NULL}, output, sizeof output);
    unlink(trace);
    json_value(output, "python", found->python, sizeof found->python);
    json_value(output, "mpi_library", found->mpi, sizeof found->mpi);
    json_value(output, "writer", found->writer, sizeof found->writer);
    json_value(output, "flops_note", found->flops_note, sizeof found->flops_note);
    json_value(output, "shortfalls", shortfalls, sizeof shortfalls);
    found->shortfalls = strtol(shortfalls, NULL, 10);
}

/* Returns whether there was nothing to fix. */
static bool report(const char *part, const char *finding, const char *fix)
{
    printf("%-10s%s\n", part, finding);
    if (fix)
        printf("%-10sfix: %s\n", "", fix);
    return !fix;
}

static void report_launcher(const char *mpi)
{
    char version[512];
    if (!capture((const char *[]){"mpirun", "--version", NULL}, version, sizeof version)) {
        report("mpirun", "not found",
               "put this MPI's bin folder on PATH, or use the batch system's launcher");
        return;
    }
    bool open_mpi = strstr(version, "Open MPI") || strstr(version, "OpenRTE");
    report("mpirun", open_mpi ? "Open MPI's" : "MPICH's",
           open_mpi == text_starts_with(mpi, "Open MPI") ? NULL
           : open_mpi
               ? "its ranks would each be alone; use mpirun.mpich, or the mpirun of this MPI"
               : "its ranks would each be alone; use mpirun.openmpi, or the mpirun of this MPI");
}

static bool report_mpi(const struct findings *found)
{
    if (!found->mpi[0])
        return report("MPI", found->complaint[0] ? found->complaint : "not started",
                      "install mpi4py and an MPI for this Python: pip install mpi4py mpich");
    report("MPI", found->mpi, NULL);
    report_launcher(found->mpi);
    if (found->shortfalls & SHORTFALL_NO_BACK_END)
        return report("back end", "none for this MPI",
                      "install mpyprof's wheel, or configure with MPICC=/path/to/this/MPI's/mpicc");
    report("back end", "found", NULL);
    bool parallel = strcmp(found->writer, "parallel") == 0;
    report("HDF5", parallel ? "parallel" : "serial: one process writes the trace",
           parallel ? NULL
                    : "for large jobs, install a parallel HDF5 for this MPI (libhdf5-mpich-dev, "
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

bool run_check(const char *library, const char *python)
{
    report("library", library, NULL);
    settings_read(&settings, environ);
    settings_say_warnings(&settings);
    char folder[PATH_MAX];
    TEXT_SET(folder, "%s/mpyprof.check-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(folder))
        return report("TMPDIR", strerror(errno), "set TMPDIR to a folder that you can write to");
    struct findings found = {0};
    run_trial(&found, python, folder);
    rmdir(folder);
    if (!found.traced || !found.python[0])
        return report("Python", found.complaint[0] ? found.complaint : "not recorded",
                      "name a CPython 3.9 or later: mpyprof-run --check /path/to/python");
    bool usable = report("Python", found.python,
                         found.shortfalls & SHORTFALL_PYTHON_UNKNOWN
                             ? "this version is not known; use a later mpyprof"
                             : NULL);
    usable &= report_mpi(&found);
    report("counters",
           found.flops_note[0] ? found.flops_note : "floating-point operations are counted",
           found.flops_note[0] ? fix_for_counters(found.flops_note) : NULL);
    return usable;
}
