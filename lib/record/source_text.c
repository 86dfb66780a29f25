#include "lib/record/source_text.h"

#include "common/file.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "lib/record/functions.h"

#include <stdlib.h>

enum { LINE_BYTES = 256 };

static void seek(struct source_text *source, int line)
{
    if (!source->cursor || line < source->line) {
        source->cursor = source->text + (text_starts_with(source->text, "\xef\xbb\xbf") ? 3 : 0);
        source->line = 1;
    }
    for (; source->line < line && *source->cursor; source->line++) {
        source->cursor += strcspn(source->cursor, "\r\n");
        source->cursor += text_starts_with(source->cursor, "\r\n") ? 2 : *source->cursor != '\0';
    }
}

uint32_t source_text_intern(struct source_text *source, const char *file, int line)
{
    GUARD_SCOPE();
    uint64_t key = hash_text(0, file);
    if (source->file != key) {
        free(source->text);
        source->text = file[0] == '<' ? NULL : file_read_whole(file);
        source->file = key;
        source->cursor = NULL;
    }
    char text[LINE_BYTES] = "";
    if (source->text && line > 0) {
        seek(source, line);
        TEXT_SET(text, "%.*s", (int)strcspn(source->cursor, "\r\n"), source->cursor);
    }
    return functions_intern(FUNCTION_LINE, text, file, line, "");
}

void source_text_free(struct source_text *source)
{
    GUARD_SCOPE();
    free(source->text);
    *source = (struct source_text){0};
}
