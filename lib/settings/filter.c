#include "lib/settings/filter.h"

#include "common/file.h"
#include "common/python_paths.h"
#include "common/text.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

enum { TEXT_BYTES = 1400 };

bool (*filter_is_users_file)(const char *file);

/* Generated code, such as a dataclass's methods, is told by its module alone. */
static bool is_users(const char *file)
{
    if (filter_is_users_file)
        return filter_is_users_file(file);
    return python_code_is_own(file, "", "");
}

static const struct group {
    const char *name;
    const char *modules;
    bool (*holds_file)(const char *file);
} groups[] = {
    {"user", "__main__", is_users},
    {"stdlib", "", python_path_is_stdlib},
    {"numpy", "numpy"},
    {"scipy", "scipy"},
    {"mpi4py", "mpi4py"},
    {"io", "io _io _pyio os posix pathlib shutil tempfile glob pickle _pickle json _json csv _csv "
           "gzip bz2 lzma zipfile tarfile h5py netCDF4 zarr tables scipy.io pandas.io "
           "numpy.lib.*npyio* numpy.lib.*format*"},
    {"imports", "importlib _frozen_importlib _frozen_importlib_external zipimport _imp"},
    {"torch", "torch"},
};

static const struct group *group_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (strcasecmp(groups[i].name, name) == 0)
            return &groups[i];
    return NULL;
}

bool filter_is_group(const char *name)
{
    return group_named(name);
}

/* A name also stands for all that lies within it. */
static bool covers(const char *pattern, const char *name)
{
    char within[TEXT_BYTES];
    TEXT_SET(within, "%s.*", pattern);
    return fnmatch(pattern, name, 0) == 0 || fnmatch(within, name, 0) == 0;
}

typedef bool pattern_test(const char *pattern, const struct filter_subject *subject);

void (*filter_on_match)(const char *, const char *, const struct filter_subject *);

/* Tries every pattern, so that each gets the credit for what it matches. */
static bool any_of(const char *list, pattern_test *test, const struct filter_subject *subject)
{
    bool any = false;
    for (const char *rest = filter_skip_separators(list); *rest;
         rest = filter_skip_separators(rest)) {
        char pattern[TEXT_BYTES];
        size_t length = strcspn(rest, FILTER_SEPARATORS);
        TEXT_SET(pattern, "%.*s", (int)length, rest);
        rest += length;
        if (!test(pattern, subject))
            continue;
        any = true;
        if (filter_on_match)
            filter_on_match(list, pattern, subject);
    }
    return any;
}

static bool is_script(const struct filter_subject *subject)
{
    return strcmp(subject->module, "__main__") == 0 || strcmp(subject->module, "__mp_main__") == 0;
}

static const char *module_of(const struct filter_subject *subject)
{
    if (is_script(subject))
        return "__main__";
    return subject->module;
}

static bool covers_module(const char *pattern, const struct filter_subject *subject)
{
    return covers(pattern, module_of(subject));
}

static bool in_group(const char *name, const struct filter_subject *subject)
{
    const struct group *group = group_named(name + (name[0] == '@'));
    return group && (any_of(group->modules, covers_module, subject) ||
                     (group->holds_file && group->holds_file(subject->file)));
}

static bool matches_file(const char *pattern, const char *file)
{
    char anywhere[TEXT_BYTES];
    if (text_starts_with(pattern, "./"))
        pattern += 2;
    const char *before = pattern[0] == '/' ? "" : "*/";
    const char *after = text_ends_with(pattern, "/") ? "*" : "";
    TEXT_SET(anywhere, "%s%s%s", before, pattern, after);
    return fnmatch(pattern, file, 0) == 0 || fnmatch(anywhere, file, 0) == 0;
}

/* Matches "module.name", or with no `name` the module. A script also goes by its file's stem. */
static bool covers_path(const char *pattern, const struct filter_subject *subject, const char *name)
{
    char path[TEXT_BYTES];
    const char *base = path_base(subject->file);
    const char *dot = name[0] ? "." : "";
    TEXT_SET(path, "%s%s%s", module_of(subject), dot, name);
    if (covers(pattern, path))
        return true;
    bool names_file = strchr(pattern, '/') || text_ends_with(pattern, ".py");
    if (names_file && matches_file(pattern, subject->file))
        return true;
    TEXT_SET(path, "%.*s%s%s", (int)strcspn(base, "."), base, dot, name);
    return is_script(subject) && covers(pattern, path);
}

static bool matches(const char *pattern, const struct filter_subject *subject)
{
    if (pattern[0] == '@')
        return in_group(pattern, subject);
    const char *colon = strchr(pattern, ':');
    if (!colon)
        return covers_path(pattern, subject, subject->name) || covers(pattern, subject->name);
    char module[TEXT_BYTES];
    TEXT_SET(module, "%.*s", (int)(colon - pattern), pattern);
    const char *name = colon + strspn(colon, ":");
    return (!module[0] || covers_path(module, subject, "")) &&
           (!name[0] || covers(name, subject->name));
}

/* One function is wanted here, so a method may go by its own name. */
static bool matches_for_lines(const char *pattern, const struct filter_subject *subject)
{
    const char *last_dot = strrchr(subject->name, '.');
    return matches(pattern, subject) || (last_dot && strcmp(last_dot + 1, pattern) == 0);
}

bool filter_matches(const char *patterns, const struct filter_subject *subject)
{
    return any_of(patterns, matches, subject);
}

bool filter_matches_method(const char *patterns, const struct filter_subject *subject)
{
    return any_of(patterns, matches_for_lines, subject);
}

bool filter_in_groups(const char *names, const struct filter_subject *subject)
{
    return any_of(names, in_group, subject);
}
