#include "lib/record/source_text.h"

#include "common/file.h"
#include "common/map.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "lib/record/functions.h"

#include <stdlib.h>

enum { LINE_BYTES = 256, MOST_KEPT_BYTES = 8 << 20, ENTRY_BYTES = 128 };

/* Under the functions' lock. */
static struct map kept_texts; /* 1, by a hash of the file and the text */
static struct map texts_of_code;
static size_t kept_bytes;

static uint64_t key_of(const char *file, uint64_t fingerprint)
{
    return hash_text(fingerprint, file);
}

const char *source_text_keep(const char *file, const char *text)
{
    GUARD_SCOPE();
    uint64_t key = hash_text(hash_text(0, file), text);
    size_t size_bytes = text ? strlen(text) + ENTRY_BYTES : 0;
    char *copy = NULL;
    functions_lock();
    if (!text || !map_get(&kept_texts, key)) {
        if (text && kept_bytes + size_bytes <= MOST_KEPT_BYTES && map_put(&kept_texts, key, 1))
            copy = strdup(text);
        if (copy)
            kept_bytes += size_bytes;
        else
            map_remove(&texts_of_code, key_of(file, SOURCE_TEXT_ANY_CODE));
    }
    functions_unlock();
    return copy;
}

void source_text_assign(const char *file, uint64_t fingerprint, const char *kept)
{
    GUARD_SCOPE();
    functions_lock();
    if (kept)
        map_put(&texts_of_code, key_of(file, fingerprint), (uintptr_t)kept);
    functions_unlock();
}

static const char *find_text(struct source_text *source, const char *file, uint64_t fingerprint)
{
    functions_lock();
    uint64_t kept = map_get(&texts_of_code, key_of(file, fingerprint))
                        ?: map_get(&texts_of_code, key_of(file, SOURCE_TEXT_ANY_CODE));
    functions_unlock();
    if (kept)
        return (const char *)(uintptr_t)kept;
    uint64_t key = hash_text(0, file);
    if (source->file != key) {
        source_text_free(source);
        source->contents = file[0] == '<' ? NULL : file_read_whole(file);
        source->file = key;
    }
    return source->contents;
}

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

uint32_t source_text_intern(struct source_text *source, const char *file, uint64_t fingerprint,
                            int line)
{
    GUARD_SCOPE();
    const char *found = find_text(source, file, fingerprint);
    if (source->text != found) {
        source->text = found;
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
    free(source->contents);
    *source = (struct source_text){0};
}
