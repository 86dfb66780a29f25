#include "analysis/own_code.h"

#include "common/python_paths.h"

bool own_code_package_of(const char *file, char *package, size_t size)
{
    const char *part = python_path_module_part(file);
    text_format(package, size, "%.*s", part ? (int)strcspn(part, "/.>") : 0, part ? part : "");
    return part;
}

/* Code that was compiled from a string is a library's making, unless it is the main program. */
static bool is_generated(const struct function_profile *function)
{
    return function->file[0] == '<' && function->kind == FUNCTION_PYTHON &&
           strcmp(function->module, "__main__") != 0;
}

/* The script that an installer puts in PREFIX/bin to call a package under PREFIX. */
static bool launches(const struct function_profile *script, const struct function_profile *entry)
{
    const char *folder = strstr(script->file, "/bin/");
    return folder && strcmp(script->name, "<module>") == 0 &&
           !text_ends_with(script->file, ".py") &&
           strncmp(script->file, entry->file, (size_t)(folder - script->file) + 1) == 0;
}

struct own_code own_code_find(const struct profile *profile)
{
    struct own_code own = {""};
    const struct function_profile *entry = NULL; /* the longest, and so the outermost, installed */
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (function->kind == FUNCTION_PYTHON && python_path_module_part(function->file) &&
            !python_path_is_stdlib(function->file) && !strstr(function->file, "/mpi4py/") &&
            (!entry || function->widest_share > entry->widest_share))
            entry = function;
    }
    for (size_t i = 0; i < profile->ranked.count && entry; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (function->kind == FUNCTION_PYTHON && function->file[0] &&
            own_code_has(&own, function) && !launches(function, entry))
            return own;
    }
    if (entry)
        own_code_package_of(entry->file, own.package, sizeof own.package);
    return own;
}

bool own_code_has(const struct own_code *own, const struct function_profile *function)
{
    char package[sizeof own->package];
    if (!python_path_module_part(function->file))
        return !is_generated(function);
    return own->package[0] && own_code_package_of(function->file, package, sizeof package) &&
           strcmp(package, own->package) == 0;
}

/* The deepest function of an installed package says most; failing that, the outermost standard. */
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
