#include "lib/settings/setting_types.h"

#include "common/rank_list.h"
#include "common/text.h"
#include "format/spool_format.h"
#include "format/vocabulary.h"
#include "lib/settings/filter.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#define YES "1 yes y true on"
#define NO "0 no n false off none"
#define WORDS(...) ((const struct setting_word[]){__VA_ARGS__, {NULL, 0}})

static bool spelt_as(const char *spellings, const char *value)
{
    while (*spellings) {
        size_t length = strcspn(spellings, " ");
        if (length == strlen(value) && strncasecmp(spellings, value, length) == 0)
            return true;
        spellings += length + (spellings[length] == ' ');
    }
    return false;
}

static const struct setting_word *find_word(const struct setting_word *words, const char *value)
{
    for (; words->spellings; words++)
        if (spelt_as(words->spellings, value))
            return words;
    return NULL;
}

static bool parse_choice(const struct setting_type *type, const char *value, void *field)
{
    const struct setting_word *word = find_word(type->words, value);
    if (word)
        *(int *)field = (int)word->value;
    return word;
}

static bool parse_path(const struct setting_type *type, const char *value, void *field)
{
    (void)type;
    return text_format(field, PATH_MAX, "%s", value);
}

static bool parse_ranks(const struct setting_type *type, const char *value, void *field)
{
    if (spelt_as("all *", value))
        return text_format(field, PATH_MAX, "0-%d", INT_MAX - 1);
    if (spelt_as("none", value))
        return parse_path(type, "", field);
    return rank_list_highest(value) >= 0 && parse_path(type, value, field);
}

static bool parse_events(const struct setting_type *type, const char *value, void *field)
{
    if (spelt_as(NO, value))
        value = "none";
    else if (spelt_as("auto " YES, value))
        value = "auto";
    return parse_path(type, value, field);
}

/* Python's list syntax and quotes, which people bring along, mean nothing in a name. */
static bool parse_list(const struct setting_type *type, const char *value, void *field)
{
    char list[PATH_MAX];
    char kept[PATH_MAX] = "";
    char *rest = NULL;
    bool bracketed = value[0] == '[' && text_ends_with(value, "]");
    TEXT_SET(list, "%.*s", (int)strlen(value) - 2 * bracketed, value + bracketed);
    if (find_word(type->words, value))
        list[0] = '\0';
    for (char *word = strtok_r(list, FILTER_SEPARATORS "\"'", &rest); word;
         word = strtok_r(NULL, FILTER_SEPARATORS "\"'", &rest)) {
        bool names_group =
            type == &setting_groups || (word[0] == '@' && strcmp(word, "@profile") != 0);
        if (names_group && !filter_is_group(word + (word[0] == '@')))
            return false;
        TEXT_ADD(kept, "%s%s", kept[0] ? "," : "", word);
    }
    return parse_path(type, kept, field);
}

/* strtod would follow the program's locale, and take "inf" and hexadecimal. */
static bool take_number(const char **cursor, double *number)
{
    const char *text = *cursor;
    int digits = 0;
    int exponent = 0;
    bool past_point = false;
    for (*number = 0; (*text >= '0' && *text <= '9') || (*text == '.' && !past_point); text++) {
        if (*text == '.') {
            past_point = true;
        } else {
            *number = *number * 10 + (*text - '0');
            exponent -= past_point;
            digits++;
        }
    }
    if (*text == 'e' || *text == 'E') {
        int sign = text[1] == '-' ? -1 : 1;
        int power = 0;
        text += 1 + (text[1] == '-' || text[1] == '+');
        if (*text < '0' || *text > '9')
            return false;
        for (; *text >= '0' && *text <= '9' && power < 100; text++)
            power = power * 10 + (*text - '0');
        exponent += sign * power;
    }
    for (; exponent > 0; exponent--)
        *number *= 10;
    for (; exponent < 0; exponent++)
        *number /= 10;
    *cursor = text + strspn(text, " ");
    return digits > 0;
}

static bool parse_quantity(const char *value, const struct setting_word *units, int64_t bare_unit,
                           int64_t *field)
{
    double number;
    if (!take_number(&value, &number))
        return false;
    const struct setting_word *unit = find_word(units, value);
    if (*value && !unit)
        return false;
    if (!*value && !bare_unit && number != 0)
        return false;
    number *= (double)(unit ? unit->value : bare_unit);
    if (!(number < 1e18))
        return false;
    *field = (int64_t)(number + 0.5);
    return true;
}

/* A bare number could mean any unit, so only 0 may go without one. */
static bool parse_duration(const struct setting_type *type, const char *value, void *field)
{
    if (spelt_as(NO, value))
        value = "0";
    return parse_quantity(value, type->words, 0, field);
}

static bool parse_size(const struct setting_type *type, const char *value, void *field)
{
    if (spelt_as("auto", value)) {
        *(int64_t *)field = SETTING_AUTOMATIC_SIZE;
        return true;
    }
    return parse_quantity(value, type->words, 1, field);
}

/* A bare 2 or 0.02 could be a percentage or a share, and a bare 0 could mean no budget. */
static bool parse_overhead(const struct setting_type *type, const char *value, void *field)
{
    if (spelt_as("unlimited inf infinite", value)) {
        *(int64_t *)field = OVERHEAD_UNLIMITED;
        return true;
    }
    return value[strspn(value, "0.")] && parse_quantity(value, type->words, 0, field);
}

static bool parse_rate(const struct setting_type *type, const char *value, void *field)
{
    int64_t rate = 0;
    bool valid = strcmp(value, "0") == 0 ||
                 (parse_quantity(value, type->words, 1, &rate) && rate >= 1 && rate <= 10000);
    if (valid)
        *(int64_t *)field = rate;
    return valid;
}

static bool parse_modes(const struct setting_type *type, const char *value, void *field)
{
    char list[PATH_MAX];
    char *rest = NULL;
    int mode = -1;
    TEXT_SET(list, "%s", value);
    for (char *name = strtok_r(list, ", +", &rest); name; name = strtok_r(NULL, ", +", &rest)) {
        const struct setting_word *word = find_word(type->words, name);
        if (!word)
            return false;
        if (mode < 0)
            mode = 0;
        mode |= (int)word->value;
    }
    if (mode >= 0)
        *(int *)field = mode;
    return mode >= 0;
}

const struct setting_type setting_rate = {parse_rate, WORDS({"hz /s", 1}, {"k khz", 1000}),
                                          "a number a second, from 1 to 10000, or 0"};
const struct setting_type setting_path = {parse_path, NULL, "a path"};
const struct setting_type setting_ranks = {parse_ranks, NULL,
                                           "ranks such as 0-3,64, or all or none"};
const struct setting_type setting_events = {parse_events, NULL, "PAPI event names, auto or none"};

#define PATTERNS "modules or functions, or after an @ one of " FILTER_GROUP_NAMES
const struct setting_type setting_selection = {parse_list, WORDS({"all", 0}), PATTERNS};
const struct setting_type setting_groups = {parse_list, WORDS({"all", 0}),
                                            "some of " FILTER_GROUP_NAMES};
const struct setting_type setting_patterns = {parse_list, WORDS({NO, 0}), PATTERNS};

const struct setting_type setting_duration = {
    parse_duration,
    WORDS({"ns nsec nanosecond nanoseconds", 1},
          {"us \u00b5s \u03bcs usec microsecond microseconds", 1000},
          {"ms msec millisecond milliseconds", 1000000}, {"s sec secs second seconds", 1000000000},
          {"m min mins minute minutes", 60000000000}, {"h hr hour hours", 3600000000000}),
    "a time with its unit, such as 50us, 2ms or 1s"};

const struct setting_type setting_size = {parse_size,
                                          WORDS({"b byte bytes", 1}, {"k kb kib", 1 << 10},
                                                {"m mb mib", 1 << 20}, {"g gb gib", 1 << 30},
                                                {"t tb tib", INT64_C(1) << 40}),
                                          "a size such as 64M or 1G"};

const struct setting_type setting_overhead = {parse_overhead, WORDS({"% percent", 10000}),
                                              "a percentage such as 2%, or unlimited"};

const struct setting_type setting_switch = {parse_choice, WORDS({YES, 1}, {NO, 0}), "1 or 0"};
const struct setting_type setting_compression = {
    parse_choice, WORDS({"auto", COMPRESSION_AUTO}, {YES, COMPRESSION_ON}, {NO, COMPRESSION_OFF}),
    "auto, 1 or 0"};
const struct setting_type setting_mode = {
    parse_modes,
    WORDS({"trace tracing", MODE_TRACE}, {"sample sampling", MODE_SAMPLE},
          {"both", MODE_TRACE | MODE_SAMPLE}, {"mpi", MODE_MPI}),
    "trace, sample, trace,sample or mpi"};
const struct setting_type setting_collect = {
    parse_choice, WORDS({"finalize finalise", COLLECT_AT_FINALIZE}, {"later", COLLECT_LATER}),
    "finalize or later"};
const struct setting_type setting_writer = {
    parse_choice,
    WORDS({"auto", WRITER_AUTO}, {"serial", WRITER_SERIAL}, {"parallel", WRITER_PARALLEL}),
    "auto, serial or parallel"};
const struct setting_type setting_clock = {
    parse_choice, WORDS({"auto", CLOCK_CHOICE_AUTO}, {"system", CLOCK_CHOICE_SYSTEM}),
    "auto or system"};
const struct setting_type setting_timing = {
    parse_choice, WORDS({"auto", TIMING_AUTO}, {"all", TIMING_ALL}), "auto or all"};
const struct setting_type setting_start = {
    parse_choice, WORDS({YES, START_ON}, {"paused pause " NO, START_PAUSED}), "on or paused"};
const struct setting_type setting_flops = {
    parse_choice,
    WORDS({"auto " YES, FLOPS_AUTO}, {"hardware", FLOPS_HARDWARE}, {"model", FLOPS_MODEL},
          {"emulated", FLOPS_EMULATED}, {NO, FLOPS_NONE}),
    "auto, hardware, model, emulated or none"};
