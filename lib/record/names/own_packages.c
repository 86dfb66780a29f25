#include "lib/record/names/own_packages.h"

#include "common/hash.h"
#include "common/python_paths.h"
#include "common/text.h"
#include "lib/record/names/distributions.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

#include <errno.h>
#include <string.h>

enum { MOST_FOLDERS = 32, NAME_BYTES = 128, FOUND_BYTES = 4096 };

/* A list of packages, as python_paths.h has it, that threads add to without a lock. */
struct package_list {
    char text[FOUND_BYTES];
    _Atomic size_t used_bytes;
};

static struct package_list installed; /* by the user's own distributions */
static struct package_list running;   /* a private copy of the spool's, for a forked child */
static _Atomic uint64_t searched_folders[MOST_FOLDERS];

/* Returns false if `size_bytes` leaves no room for the name. */
static bool add_package(struct package_list *list, size_t size_bytes, const char *name,
                        size_t length)
{
    if (!length)
        return false;
    size_t at = atomic_fetch_add(&list->used_bytes, length + 1);
    if (at + length + 1 >= size_bytes)
        return false;
    /* The first letter replaces the terminator, so a reader sees all of the entry or none. */
    memcpy(list->text + at + 1, name + 1, length - 1);
    list->text[at + length] = ' ';
    atomic_thread_fence(memory_order_release);
    list->text[at] = name[0];
    return true;
}

static void copy_to_spool(void)
{
    size_t used_bytes = running.used_bytes;
    for (size_t i = 0; spool && i < used_bytes && i + 1 < sizeof spool->own_packages; i++)
        if (running.text[i])
            spool->own_packages[i] = running.text[i];
}

/* Users mix up the spellings of a distribution, a module and a path. */
static char plain_letter(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return (char)(letter - 'A' + 'a');
    if (letter == '-' || letter == '.' || letter == '/')
        return '_';
    return letter;
}

/* A star in the pattern stands for any letters. Neither text need be terminated. */
static bool spells(const char *pattern, size_t pattern_length, const char *name, size_t length)
{
    for (; pattern_length && *pattern != '*'; pattern++, pattern_length--, name++, length--)
        if (!length || plain_letter(*pattern) != plain_letter(*name))
            return false;
    if (!pattern_length)
        return !length;
    for (size_t skipped = 0; skipped <= length; skipped++)
        if (spells(pattern + 1, pattern_length - 1, name + skipped, length - skipped))
            return true;
    return false;
}

static bool pattern_names(const char *pattern, const char *name, size_t length)
{
    static const char *const endings[] = {".*", "/*", "/", ".py"};
    const char *part = python_path_module_part(pattern);
    if (part)
        pattern = part;
    size_t pattern_length = strlen(pattern);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(pattern, endings[i]))
            pattern_length = strlen(pattern) - strlen(endings[i]);
    return spells(pattern, pattern_length, name, length);
}

/* Tries every pattern, so that each gets the credit for what it matches. */
static bool setting_names(const char *name, size_t length)
{
    bool is_named = false;
    for (const char *rest = filter_skip_separators(settings.own); *rest;
         rest = filter_skip_separators(rest)) {
        char pattern[2 * NAME_BYTES];
        size_t pattern_length = strcspn(rest, FILTER_SEPARATORS);
        bool fits = TEXT_SET(pattern, "%.*s", (int)pattern_length, rest);
        rest += pattern_length;
        if (!fits || !pattern_names(pattern, name, length))
            continue;
        is_named = true;
        if (filter_on_match)
            filter_on_match(settings.own, pattern, NULL);
    }
    return is_named;
}

/* The length of the outermost package or module in `part` that the setting names, or 0. */
static size_t named_length(const char *part)
{
    size_t outermost = 0;
    for (size_t length = strcspn(part, "/."); part[length];
         length += 1 + strcspn(part + length + 1, "/."))
        if (setting_names(part, length) && !outermost)
            outermost = length;
    return outermost;
}

/* A package outside the installed ones is the user's anyway, and naming it is no mistake. */
static void credit_patterns(const char *file)
{
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        named_length(slash + 1);
}

static bool is_users_distribution(const struct distribution *distribution)
{
    /* These two are often built from a checkout, to suit the machine's MPI. */
    static const char *const tools[] = {"mpi4py", "mpyprof"};
    if (setting_names(distribution->name, distribution->name_length))
        return true;
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (spells(tools[i], strlen(tools[i]), distribution->name, distribution->name_length))
            return false;
    return distribution_is_local(distribution);
}

static void add_installed(const char *python_file)
{
    if (!python_part_package_length(python_file, installed.text))
        add_package(&installed, sizeof installed.text, python_file, strcspn(python_file, "/."));
}

static void consider(const struct distribution *distribution)
{
    if (is_users_distribution(distribution))
        distribution_list_files(distribution, add_installed);
}

/* Two threads may search the same folder at once, which does no harm. */
static void search_once(const char *folder, size_t length)
{
    uint64_t key = hash_bytes(0, folder, length) | 1;
    size_t slot = 0;
    for (; slot < MOST_FOLDERS && searched_folders[slot]; slot++)
        if (searched_folders[slot] == key)
            return;
    if (slot == MOST_FOLDERS)
        return;
    int saved_errno = errno;
    distributions_list(folder, length, consider);
    errno = saved_errno;
    searched_folders[slot] = key;
}

/* Lists the file's package as running, if it is the user's. */
static bool is_own_installed(const char *file)
{
    const char *part = python_path_module_part(file);
    size_t length = 0;
    if (settings.own[0])
        length = named_length(part);
    if (python_part_package_length(part, running.text))
        return true;
    /* Installers' own hooks, such as _distutils_hack, run in every process as it starts. */
    if (!length && part[0] != '_')
        search_once(file, (size_t)(part - file));
    if (!length)
        length = python_part_package_length(part, installed.text);
    if (length && add_package(&running, sizeof spool->own_packages, part, length))
        copy_to_spool();
    return length > 0;
}

bool own_packages_include(const char *file, const char *module)
{
    enum python_origin origin = python_path_origin(file);
    if (origin == PYTHON_INSTALLED)
        return is_own_installed(file);
    if (origin == PYTHON_PROGRAM && settings.own[0])
        credit_patterns(file);
    return python_code_is_own(file, module, "");
}

static bool includes_file(const char *file)
{
    return own_packages_include(file, "");
}

void own_packages_start(void)
{
    filter_is_users_file = includes_file;
    copy_to_spool();
}
