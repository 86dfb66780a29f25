#include "lib/record/episode.h"

#include "common/cell_list.h"
#include "common/text.h"
#include "lib/process/guard.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

bool episode_is_used;

static char file[PATH_MAX];

void episode_find_file(void)
{
    const char *named = getenv(CELL_LIST_VARIABLE);
    if (!named || !TEXT_SET(file, "%s", named))
        file[0] = '\0';
}

bool episode_has_ended(void)
{
    GUARD_SCOPE();
    return file[0] && access(file, F_OK) != 0 && errno == ENOENT;
}
