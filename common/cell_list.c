#include "common/cell_list.h"

#include "common/file.h"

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

void cell_list_each(void (*visit)(const struct cell *, void *), void *context)
{
    const char *path = getenv(CELL_LIST_VARIABLE);
    struct stat status;
    SCOPED_FILE list = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (list < 0 || fstat(list, &status) != 0)
        return;
    /* The spare zeros end a list that has been cut short. */
    char *texts = calloc((size_t)status.st_size + TEXTS_OF_CELL + 1, 1);
    if (texts && file_read_at(list, texts, (size_t)status.st_size, 0)) {
        for (const char *cursor = texts; *cursor;) {
            struct cell cell = {.file = take_text(&cursor)};
            cell.name = take_text(&cursor);
            cell.line_offset = (int)strtol(take_text(&cursor), NULL, 10);
            cell.source = take_text(&cursor);
            visit(&cell, context);
        }
    }
    free(texts);
}
