#include "common/python_paths.h"

#include "common/text.h"

#include <string.h>

/*
 * Returns what follows the folder whose name holds `marker`. The marker must end within that name.
 */
static const char *below(const char *file, const char *marker)
{
    const char *found = strstr(file, marker);
    if (!found)
        return NULL;
    const char *slash = strchr(found + strlen(marker) - 1, '/');
    return slash ? slash + 1 : NULL;
}

static const char *installed_part(const char *file)
{
    const char *part = below(file, "/site-packages/");
    if (part)
        return part;
    return below(file, "/dist-packages/");
}

const char *python_path_module_part(const char *file)
{
    if (text_starts_with(file, "<frozen "))
        return file + strlen("<frozen ");
    const char *part = installed_part(file);
    if (!part)
        part = below(file, "/lib/python3");
    if (!part)
        part = below(file, "/lib64/python3");
    return part;
}

bool python_path_is_stdlib(const char *file)
{
    return python_path_module_part(file) && !installed_part(file);
}

/* A trace may add a module or a number within the brackets. */
bool python_path_is_shipped(const char *file)
{
    return text_starts_with(file, "<dynamic-code");
}

/* IPython's terminal names a cell <ipython-input-COUNT-HASH>. */
static const char terminal_cell[] = "<ipython-input-";

enum python_origin python_path_origin(const char *file)
{
    bool is_bracketed = file[0] == '<';
    if (installed_part(file))
        return PYTHON_INSTALLED;
    if (python_path_module_part(file))
        return PYTHON_STANDARD;
    if (python_path_is_shipped(file))
        return PYTHON_PROGRAM;
    if (text_starts_with(file, terminal_cell))
        return PYTHON_PROGRAM;
    if (is_bracketed)
        return PYTHON_STRING;
    /* torch.compile keeps the code that it generates in files. */
    if (below(file, "/torchinductor_"))
        return PYTHON_STRING;
    if (strstr(file, "/bin/") && !text_ends_with(file, ".py"))
        return PYTHON_LAUNCHER;
    return PYTHON_PROGRAM;
}

bool python_code_is_own(const char *file, const char *module, const char *own_packages)
{
    switch (python_path_origin(file)) {
    case PYTHON_STANDARD:
        return false;
    case PYTHON_INSTALLED:
        return python_part_package_length(python_path_module_part(file), own_packages) > 0;
    case PYTHON_STRING:
        /* Libraries generate most such code, such as a dataclass's methods. */
        return strcmp(module, "__main__") == 0;
    default:
        return true;
    }
}

size_t python_part_package_length(const char *part, const char *packages)
{
    while (*(packages += strspn(packages, " "))) {
        size_t length = strcspn(packages, " ");
        if (strncmp(part, packages, length) == 0 && strchr("/. ", part[length]))
            return length;
        packages += length;
    }
    return 0;
}

void python_packages_merge(char *packages, size_t size, const char *more)
{
    while (*(more += strspn(more, " "))) {
        size_t length = strcspn(more, " ");
        if (!python_part_package_length(more, packages) && strlen(packages) + length + 1 < size)
            text_append(packages, size, "%.*s ", (int)length, more);
        more += length;
    }
}

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* A kernel names a cell TMPDIR/KERNEL_PID/HASH.py, which becomes KERNEL/HASH.py. */
void python_path_unify_cell(char *file)
{
    static const char *const kernels[] = {"/ipykernel_", "/xpython_", "/marimo_"};
    static const char digits[] = "0123456789";
    if (text_starts_with(file, terminal_cell)) {
        char *count = file + strlen(terminal_cell);
        size_t length = strspn(count, digits);
        if (count[length] == '-')
            cut(count, count + length + 1);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        char *folder = strstr(file, kernels[i]);
        if (!folder)
            continue;
        char *pid = folder + strlen(kernels[i]);
        char *end = pid + strspn(pid, digits);
        if (end == pid || *end != '/' || strchr(end + 1, '/'))
            continue;
        cut(pid - 1, end);
        cut(file, folder + 1);
    }
}
