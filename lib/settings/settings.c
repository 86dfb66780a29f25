#include "lib/settings/settings.h"

#include "common/text.h"

#include <string.h>
#include <strings.h>

#define PREFIX "MPYPROF_"
#define FIELD(name) offsetof(struct settings, name)

struct settings settings;

const struct setting setting_table[] = {
    {"OUTPUT", "trace.h5", &setting_path, FIELD(output),
     "the trace; %j job id, %h host, %p pid, %t time"},
    {"MODE", "trace", &setting_mode, FIELD(mode), "trace, sample, both, or mpi for MPI calls only"},
    {"SAMPLE_RATE", "100", &setting_rate, FIELD(sample_rate), "samples a second; 0 for none"},
    {"OVERHEAD", "2%", &setting_overhead, FIELD(overhead_ppm),
     "what recording may cost; unlimited counts every call"},
    {"TIMING", "auto", &setting_timing, FIELD(timing), "all times even tiny, hot calls"},
    {"C_CALLS", "0", &setting_switch, FIELD(c_calls), "also time C, Cython and ufunc callables"},
    {"IO", "1", &setting_switch, FIELD(io), "record file I/O"},
    {"MEMORY", "0", &setting_switch, FIELD(memory), "sample allocations"},
    {"GPU", "1", &setting_switch, FIELD(gpu),
     "record device activity, in a program that uses CUDA"},
    {"NCCL_CHANNELS", "0", &setting_switch, FIELD(nccl_channels),
     "time NCCL without CUPTI, which slows NCCL"},
    {"MODULES", "all", &setting_selection, FIELD(modules), "modules or functions to trace"},
    {"GROUPS", "all", &setting_groups, FIELD(groups), "groups to trace, such as user,numpy"},
    {"EXCLUDE", "none", &setting_patterns, FIELD(exclude), "modules or functions to leave out"},
    {"LINES", "none", &setting_patterns, FIELD(lines), "modules or functions to time by line"},
    {"OWN", "none", &setting_patterns, FIELD(own), "installed packages that are your own code"},
    {"START", "on", &setting_start, FIELD(start), "paused waits for the program to resume"},
    {"MIN_DURATION", "50us", &setting_duration, FIELD(min_duration_ns),
     "shorter Python calls count in totals only"},
    {"MAX_TIMELINE", "auto", &setting_size, FIELD(max_timeline_bytes), "timeline kept per rank"},
    {"TIMELINE_RANKS", "all", &setting_ranks, FIELD(timeline_ranks), "ranks that keep a timeline"},
    {"COMPRESS", "auto", &setting_compression, FIELD(compression), "compress the trace"},
    {"COUNTERS", "auto", &setting_events, FIELD(counters), "PAPI event names, or none"},
    {"FLOPS", "auto", &setting_flops, FIELD(flops), "hardware, model, emulated or none"},
    {"ROOFLINE", "0", &setting_switch, FIELD(roofline),
     "measure the machine's ceilings at the end"},
    {"PAPI_LIBRARY", "", &setting_path, FIELD(papi_library), "another libpapi.so to load"},
    {"SPOOL", "", &setting_path, FIELD(spool), "where the spool is made; $TMPDIR, else /tmp"},
    {"CHECKPOINT", "60s", &setting_duration, FIELD(checkpoint_ns),
     "how often spools are copied beside the trace"},
    {"FINALIZE_WAIT", "15s", &setting_duration, FIELD(finalize_wait_ns),
     "how long to wait for ranks that may lack the preload"},
    {"COLLECT", "finalize", &setting_collect, FIELD(collect),
     "later leaves the work to mpyprof-recover"},
    {"WRITER", "auto", &setting_writer, FIELD(writer),
     "serial or parallel: the HDF5 that writes the trace"},
    {"CLOCK", "auto", &setting_clock, FIELD(clock), "system does without the cycle counter"},
    {"SUMMARY", "0", &setting_switch, FIELD(summary), "print the summary when the job ends"},
    {"QUIET", "0", &setting_switch, FIELD(quiet), "do not say where the trace went"},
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
    return length < sizeof trimmed && TEXT_SET(trimmed, "%.*s", (int)length, value) &&
           setting->type->parse(setting->type, length ? trimmed : setting->fallback,
                                (char *)result + setting->offset);
}

enum { LONGEST_NAME = 48, USUAL_SAMPLE_RATE = 100 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Edits that turn one name into the other, whatever their case. */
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
