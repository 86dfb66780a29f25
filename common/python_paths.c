#include "common/python_paths.h"

#include "common/text.h"

#include <string.h>

/* What follows the folder whose name holds `marker`, which must end within that name. */
static const char *below(const char *file, const char *marker)
{
    const char *found = strstr(file, marker);
    const char *slash = found ? strchr(found + strlen(marker) - 1, '/') : NULL;
    return slash ? slash + 1 : NULL;
}

static const char *installed_part(const char *file)
{
    const char *part = below(file, "/site-packages/");
    return part ? part : below(file, "/dist-packages/");
}

const char *python_path_module_part(const char *file)
{
    if (text_starts_with(file, "<frozen "))
        return file + strlen("<frozen ");
    const char *part = installed_part(file);
    part = part ? part : below(file, "/lib/python3");
    return part ? part : below(file, "/lib64/python3");
}

bool python_path_is_stdlib(const char *file)
{
    return python_path_module_part(file) && !installed_part(file);
}
