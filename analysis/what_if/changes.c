#include "analysis/what_if/changes.h"

#include "common/duration.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#define LARGEST_FACTOR 1e6
enum { MOST_WORKERS = 1000000 };

static void copy_trimmed(char *copy, size_t size, const char *from, const char *end)
{
    while (from < end && isspace((unsigned char)*from))
        from++;
    while (end > from && isspace((unsigned char)end[-1]))
        end--;
    text_format(copy, size, "%.*s", (int)(end - from), from);
}

static bool read_whole_number(const char *text, int64_t *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return isdigit((unsigned char)text[strspn(text, " ")]) && !*end;
}

/* Reads a factor such as 0.5 or 50%. */
static bool read_factor(const char *text, double *factor)
{
    char *end;
    *factor = strtod(text, &end);
    bool is_percentage = strcmp(end + strspn(end, " "), "%") == 0;
    if (is_percentage)
        *factor /= 100;
    return (isdigit((unsigned char)text[0]) || text[0] == '.') && end > text &&
           (!*end || is_percentage) && *factor <= LARGEST_FACTOR;
}

static bool parse_latency(struct change *change, const char *value, struct failure *failure)
{
    change->kind = CHANGE_LATENCY;
    return (value[0] == '+' && duration_parse(value + 1, &change->latency_ns) &&
            change->latency_ns >= 0) ||
           failure_set(failure, "latency takes the time to add, such as +10us, not '%s'", value);
}

static bool parse_rank(struct change *change, const char *value, struct failure *failure)
{
    change->kind = CHANGE_RANK;
    change->factor = NAN;
    return strcasecmp(value, "mean") == 0 || read_factor(value, &change->factor) ||
           failure_set(failure, "a rank takes 'mean' or a factor such as 0.5, not '%s'", value);
}

static bool parse_target(struct change *change, const char *value, struct failure *failure)
{
    char *colon = strrchr(change->name, ':');
    if (colon && colon > change->name && read_whole_number(colon + 1, &change->line) &&
        change->line > 0)
        *colon = '\0';
    else
        change->line = 0;
    change->kind = strcasecmp(value, "balanced") == 0 ? CHANGE_BALANCE : CHANGE_SCALE;
    if (change->kind == CHANGE_BALANCE || read_factor(value, &change->factor))
        return true;
    return failure_set(failure,
                       "a function, region or line takes a factor such as 0.5, or 'balanced', "
                       "not '%s'",
                       value);
}

bool change_parse(struct change *change, const char *text, struct failure *failure)
{
    *change = (struct change){0};
    const char *equals = strrchr(text, '=');
    char value[64] = "";
    if (equals) {
        copy_trimmed(change->name, sizeof change->name, text, equals);
        copy_trimmed(value, sizeof value, equals + 1, equals + strlen(equals));
    }
    if (!change->name[0])
        return failure_set(failure, "a change looks like relax=0.5 or app.py:27=0, not '%s'", text);
    double factor;
    /* A function of the program's may have one of these names, and is then given a factor. */
    bool has_factor = read_factor(value, &factor) || strcasecmp(value, "balanced") == 0;
    if (strcasecmp(change->name, "latency") == 0 && !has_factor)
        return parse_latency(change, value, failure);
    if (strcasecmp(change->name, "network") == 0 && !has_factor) {
        change->kind = CHANGE_IDEAL_NETWORK;
        return strcasecmp(value, "ideal") == 0 ||
               failure_set(failure, "network takes 'ideal', not '%s'", value);
    }
    if (strncasecmp(change->name, "rank:", strlen("rank:")) == 0 &&
        read_whole_number(change->name + strlen("rank:"), &change->rank))
        return parse_rank(change, value, failure);
    return parse_target(change, value, failure);
}

bool change_parse_workers(int64_t *workers, const char *text, struct failure *failure)
{
    const char *equals = strrchr(text, '=');
    char name[16] = "";
    char value[64] = "";
    if (equals) {
        copy_trimmed(name, sizeof name, text, equals);
        copy_trimmed(value, sizeof value, equals + 1, equals + strlen(equals));
    }
    /* A function of the program's may have this name, and is then given another kind of factor. */
    if (strcasecmp(name, "workers") != 0 || strpbrk(value, ".%") ||
        strcasecmp(value, "balanced") == 0)
        return false;
    if (!read_whole_number(value, workers) || *workers < 1 || *workers > MOST_WORKERS) {
        *workers = 0;
        failure_set(failure, "workers takes a number from 1 to %d, not '%s'", MOST_WORKERS, value);
    }
    return true;
}

/* Returns whether `whole` is `part`, or ends with it after a `separator`. */
static bool ends_with_part(const char *whole, const char *part, char separator)
{
    if (!text_ends_with(whole, part))
        return false;
    size_t before = strlen(whole) - strlen(part);
    return !before || whole[before - 1] == separator;
}

bool change_names_function(const struct change *change, const struct function_profile *function)
{
    if (change->kind == CHANGE_RELIEVE || change->kind == CHANGE_EXCESS)
        return function->id == change->function;
    if (change->line || (function->traits & TRAIT_PLACE))
        return false;
    if (function->kind != FUNCTION_PYTHON)
        return strcmp(function->name, change->name) == 0;
    if (!text_ends_with(change->name, function->name) &&
        !text_ends_with(function->name, change->name))
        return false;
    char qualified[2 * TRACE_MAX_TEXT_BYTES];
    TEXT_SET(qualified, "%s.%s", function->module, function->name);
    return ends_with_part(qualified, change->name, '.');
}

bool change_names_line(const struct change *change, const struct function_profile *site)
{
    const char *name = change->name;
    if (text_starts_with(name, "./"))
        name += strlen("./");
    return change->line && site && site->line == change->line &&
           (strcmp(site->file, change->name) == 0 || ends_with_part(site->file, name, '/'));
}
