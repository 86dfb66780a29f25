#include "analysis/lines/own_code.h"

#include "common/python_paths.h"

bool own_code_package_of(const char *file, char *package, size_t size)
{
    const char *part = python_path_module_part(file);
    if (part)
        text_format(package, size, "%.*s", (int)strcspn(part, "/.>"), part);
    else
        text_format(package, size, "%s", "");
    return part;
}

void own_code_list_packages(const struct rows *ranks, char *packages, size_t size)
{
    packages[0] = '\0';
    for (size_t rank = 0; rank < ranks->count; rank++)
        python_packages_merge(packages, size, rows_text(ranks, RANKS_own_packages, rank));
}

/*
 * Returns whether `script` is what an installer puts in PREFIX/bin to call a package under PREFIX.
 */
static bool launches(const struct function_profile *script, const struct function_profile *entry)
{
    if (python_path_origin(script->file) != PYTHON_LAUNCHER)
        return false;
    const char *folder = strstr(script->file, "/bin/");
    return strcmp(script->name, "<module>") == 0 &&
           strncmp(script->file, entry->file, (size_t)(folder - script->file) + 1) == 0;
}

struct own_code own_code_find(const struct profile *profile)
{
    struct own_code own;
    own_code_list_packages(&profile->rank_rows, own.packages, sizeof own.packages);
    /* This is the longest installed function, and so the outermost. */
    const struct function_profile *entry = NULL;
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (function->kind == FUNCTION_PYTHON &&
            (!entry || function->widest_share > entry->widest_share) &&
            python_path_origin(function->file) == PYTHON_INSTALLED &&
            !strstr(function->file, "/mpi4py/"))
            entry = function;
    }
    for (size_t i = 0; i < profile->ranked.count && entry; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (function->kind == FUNCTION_PYTHON && function->file[0] &&
            own_code_has(&own, function) && !launches(function, entry))
            return own;
    }
    char package[128];
    if (entry && own_code_package_of(entry->file, package, sizeof package))
        python_packages_merge(own.packages, sizeof own.packages, package);
    return own;
}

bool own_code_has(const struct own_code *own, const struct function_profile *function)
{
    /* A line does not know its module, so a line in a string is taken for the main program's. */
    const char *module = "__main__";
    if (function->kind == FUNCTION_PYTHON)
        module = function->module;
    return python_code_is_own(function->file, module, own->packages);
}

/*
 * The deepest function of an installed package says most; without one, the outermost function of
 * the standard library does.
 */
bool own_code_says_more(const struct function_profile *function,
                        const struct function_profile *other, int deeper)
{
    bool is_standard = python_path_is_stdlib(function->file);
    if (is_standard != python_path_is_stdlib(other->file))
        return !is_standard;
    return is_standard ? deeper < 0 : deeper > 0;
}

const struct function_profile *own_code_above(const struct own_code *own,
                                              const struct profile *profile,
                                              const struct rows *nodes, int64_t node)
{
    for (; node >= 0; node = nodes->numbers[NODES_parent][node])
        if (own_code_defines(own, &profile->functions[nodes->numbers[NODES_function][node]]))
            return &profile->functions[nodes->numbers[NODES_function][node]];
    return NULL;
}
