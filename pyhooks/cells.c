#include "pyhooks/cells.h"

#include "common/file.h"
#include "lib/process/guard.h"
#include "lib/record/functions.h"
#include "lib/record/source_text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { TEXTS_OF_CELL = 4 };

/* Moves the cursor past the text that it returns. */
static const char *take_text(const char **cursor)
{
    const char *text = *cursor;
    *cursor += strlen(text) + 1;
    return text;
}

static void keep_source(const char *file, const char *source)
{
    const char *kept = source_text_find_kept(file, source);
    if (!kept)
        kept = source_text_keep(file, source);
    source_text_assign(file, SOURCE_TEXT_ANY_CODE, kept);
}

void cells_read(const char *path)
{
    GUARD_SCOPE();
    struct stat status;
    SCOPED_FILE list = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (list < 0 || fstat(list, &status) != 0)
        return;
    /* The spare zeros end a list that has been cut short. */
    char *texts = calloc((size_t)status.st_size + TEXTS_OF_CELL + 1, 1);
    if (texts && file_read_at(list, texts, (size_t)status.st_size, 0)) {
        for (const char *cursor = texts; *cursor;) {
            const char *file = take_text(&cursor);
            const char *name = take_text(&cursor);
            functions_show_file_as(file, name, (int)strtol(take_text(&cursor), NULL, 10));
            keep_source(file, take_text(&cursor));
        }
    }
    free(texts);
}
