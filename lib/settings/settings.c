#include "lib/settings/settings.h"

#include "common/text.h"

#include <string.h>
#include <strings.h>

#define PREFIX "MPYPROF_"
#define FIELD(name) offsetof(struct settings, name)

struct settings settings;

const struct setting setting_table[] = {
    {.name = "OUTPUT",
     .fallback = "trace.h5",
     .type = &setting_path,
     .offset = FIELD(output),
     .meaning = "the trace; %j job id, %h host, %p pid, %t time"},
    {.name = "MODE",
     .fallback = "trace",
     .type = &setting_mode,
     .offset = FIELD(mode),
     .meaning = "trace, sample, both, or mpi for MPI calls only"},
    {.name = "SAMPLE_RATE",
     .fallback = "100",
     .type = &setting_rate,
     .offset = FIELD(sample_rate),
     .meaning = "samples a second; 0 for none"},
    {.name = "OVERHEAD",
     .fallback = "2%",
     .type = &setting_overhead,
     .offset = FIELD(overhead_ppm),
     .meaning = "what recording may cost; unlimited counts every call"},
    {.name = "TIMING",
     .fallback = "auto",
     .type = &setting_timing,
     .offset = FIELD(timing),
     .meaning = "all times even tiny, hot calls"},
    {.name = "C_CALLS",
     .fallback = "0",
     .type = &setting_switch,
     .offset = FIELD(c_calls),
     .meaning = "also time C, Cython and ufunc callables"},
    {.name = "IO",
     .fallback = "1",
     .type = &setting_switch,
     .offset = FIELD(io),
     .meaning = "record file I/O"},
    {.name = "MEMORY",
     .fallback = "0",
     .type = &setting_switch,
     .offset = FIELD(memory),
     .meaning = "sample allocations"},
    {.name = "GPU",
     .fallback = "1",
     .type = &setting_switch,
     .offset = FIELD(gpu),
     .meaning = "record device activity, in a program that uses CUDA"},
    {.name = "NCCL_CHANNELS",
     .fallback = "0",
     .type = &setting_switch,
     .offset = FIELD(nccl_channels),
     .meaning = "time NCCL without CUPTI, which slows NCCL"},
    {.name = "MODULES",
     .fallback = "all",
     .type = &setting_selection,
     .offset = FIELD(modules),
     .meaning = "modules or functions to trace"},
    {.name = "GROUPS",
     .fallback = "all",
     .type = &setting_groups,
     .offset = FIELD(groups),
     .meaning = "groups to trace, such as user,numpy"},
    {.name = "EXCLUDE",
     .fallback = "none",
     .type = &setting_patterns,
     .offset = FIELD(exclude),
     .meaning = "modules or functions to leave out"},
    {.name = "LINES",
     .fallback = "none",
     .type = &setting_patterns,
     .offset = FIELD(lines),
     .meaning = "modules or functions to time by line"},
    {.name = "OWN",
     .fallback = "none",
     .type = &setting_patterns,
     .offset = FIELD(own),
     .meaning = "installed packages that are your own code"},
    {.name = "START",
     .fallback = "on",
     .type = &setting_start,
     .offset = FIELD(start),
     .meaning = "paused waits for the program to resume"},
    {.name = "MIN_DURATION",
     .fallback = "50us",
     .type = &setting_duration,
     .offset = FIELD(min_duration_ns),
     .meaning = "shorter Python calls count in totals only"},
    {.name = "MAX_TIMELINE",
     .fallback = "auto",
     .type = &setting_size,
     .offset = FIELD(max_timeline_bytes),
     .meaning = "timeline kept per rank"},
    {.name = "TIMELINE_RANKS",
     .fallback = "all",
     .type = &setting_ranks,
     .offset = FIELD(timeline_ranks),
     .meaning = "ranks that keep a timeline"},
    {.name = "COMPRESS",
     .fallback = "auto",
     .type = &setting_compression,
     .offset = FIELD(compression),
     .meaning = "compress the trace"},
    {.name = "COUNTERS",
     .fallback = "auto",
     .type = &setting_events,
     .offset = FIELD(counters),
     .meaning = "PAPI event names, or none"},
    {.name = "FLOPS",
     .fallback = "auto",
     .type = &setting_flops,
     .offset = FIELD(flops),
     .meaning = "hardware, model, emulated or none"},
    {.name = "ROOFLINE",
     .fallback = "0",
     .type = &setting_switch,
     .offset = FIELD(roofline),
     .meaning = "measure the machine's ceilings at the end"},
    {.name = "PAPI_LIBRARY",
     .fallback = "",
     .type = &setting_path,
     .offset = FIELD(papi_library),
     .meaning = "another libpapi.so to load"},
    {.name = "SPOOL",
     .fallback = "",
     .type = &setting_path,
     .offset = FIELD(spool),
     .meaning = "where the spool is made; $TMPDIR, else /tmp"},
    {.name = "CHECKPOINT",
     .fallback = "60s",
     .type = &setting_duration,
     .offset = FIELD(checkpoint_ns),
     .meaning = "how often spools are copied beside the trace"},
    {.name = "FINALIZE_WAIT",
     .fallback = "15s",
     .type = &setting_duration,
     .offset = FIELD(finalize_wait_ns),
     .meaning = "how long to wait for ranks that may lack the preload"},
    {.name = "COLLECT",
     .fallback = "finalize",
     .type = &setting_collect,
     .offset = FIELD(collect),
     .meaning = "later leaves the work to mpyprof-recover"},
    {.name = "WRITER",
     .fallback = "auto",
     .type = &setting_writer,
     .offset = FIELD(writer),
     .meaning = "serial or parallel: the HDF5 that writes the trace"},
    {.name = "CLOCK",
     .fallback = "auto",
     .type = &setting_clock,
     .offset = FIELD(clock),
     .meaning = "system does without the cycle counter"},
    {.name = "SUMMARY",
     .fallback = "0",
     .type = &setting_switch,
     .offset = FIELD(summary),
     .meaning = "print the summary when the job ends"},
    {.name = "QUIET",
     .fallback = "0",
     .type = &setting_switch,
     .offset = FIELD(quiet),
     .meaning = "do not say where the trace went"},
};
const size_t setting_count = COUNT_OF(setting_table);

const char *setting_expects(const struct setting *setting)
{
    return setting->type->expects;
}

bool setting_is_switch(const struct setting *setting)
{
    return setting->type == &setting_switch;
}

bool setting_parse(const struct setting *setting, const char *value, struct settings *result)
{
    static const char blanks[] = " \t\r\n";
    value += strspn(value, blanks);
    size_t length = strlen(value);
    while (length && strchr(blanks, value[length - 1]))
        length--;
    /* Environment files and job scripts often pass the quotes on. */
    if (length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0]) {
        value++;
        length -= 2;
    }
    char trimmed[PATH_MAX];
    if (length >= sizeof trimmed || !TEXT_SET(trimmed, "%.*s", (int)length, value))
        return false;
    const char *text = length ? trimmed : setting->fallback;
    return setting->type->parse(setting->type, text, (char *)result + setting->offset);
}

enum { LONGEST_NAME = 48, USUAL_SAMPLE_RATE = 100 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Counts the edits that turn one name into the other, whatever their case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_NAME];
    size_t b_length = strlen(b);
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t replaced = diagonal + (strncasecmp(a + i, b + j, 1) != 0);
            diagonal = row[j + 1];
            row[j + 1] = least(replaced, least(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}

static void warn_of_near_miss(struct settings *result, const char *name)
{
    bool ours = strncasecmp(name, PREFIX, strlen(PREFIX)) == 0;
    const struct setting *nearest = NULL;
    size_t fewest = ours ? 4 : 3;
    for (size_t i = 0; i < setting_count; i++) {
        char valid[LONGEST_NAME];
        TEXT_SET(valid, PREFIX "%s", setting_table[i].name);
        size_t distance = edit_distance(name, valid);
        if (distance < fewest) {
            fewest = distance;
            nearest = &setting_table[i];
        }
    }
    if (nearest)
        TEXT_ADD(result->warnings, "%s is not a setting; did you mean " PREFIX "%s?\n", name,
                 nearest->name);
    else if (ours)
        TEXT_ADD(result->warnings,
                 "%s is not a setting of this version; mpyprof-run --help lists them\n", name);
}

static void read_variable(struct settings *result, const char *variable)
{
    char name[LONGEST_NAME];
    size_t length = strcspn(variable, "=");
    if (!variable[length] || !TEXT_SET(name, "%.*s", (int)length, variable))
        return;
    const char *value = variable + length + 1;
    for (size_t i = 0; i < setting_count && text_starts_with(name, PREFIX); i++) {
        const struct setting *setting = &setting_table[i];
        if (strcmp(name + strlen(PREFIX), setting->name) != 0)
            continue;
        if (!setting_parse(setting, value, result)) {
            char shown[64];
            text_printable(shown, sizeof shown, value);
            TEXT_ADD(result->warnings, "%s=%s is not valid: expected %s; using %s\n", name, shown,
                     setting_expects(setting),
                     setting->fallback[0] ? setting->fallback : "the default");
        }
        return;
    }
    warn_of_near_miss(result, name);
}

void settings_read(struct settings *result, char *const *environment)
{
    result->warnings[0] = '\0';
    for (size_t i = 0; i < setting_count; i++)
        setting_parse(&setting_table[i], "", result);
    for (; environment && *environment; environment++)
        read_variable(result, *environment);
    if (!result->sample_rate && (result->mode & MODE_SAMPLE)) {
        result->sample_rate = USUAL_SAMPLE_RATE;
        TEXT_ADD(result->warnings,
                 PREFIX "SAMPLE_RATE=0 is not valid when sampling stacks; using %d\n",
                 USUAL_SAMPLE_RATE);
    }
}

void settings_say_warnings(const struct settings *given)
{
    for (const char *line = given->warnings; *line;) {
        size_t length = strcspn(line, "\n");
        text_say("%.*s", (int)length, line);
        line += length + (line[length] != '\0');
    }
}
