#include "lib/record/episode.h"

#include "common/text.h"
#include "lib/process/guard.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

bool episode_is_used;

static char file[PATH_MAX];

const char *episode_find_file(void)
{
    const char *named = getenv("_MPYPROF_EPISODE_FILE");
    if (!named || !TEXT_SET(file, "%s", named))
        file[0] = '\0';
    return file[0] ? file : NULL;
}

bool episode_has_ended(void)
{
    GUARD_SCOPE();
    return file[0] && access(file, F_OK) != 0 && errno == ENOENT;
}
