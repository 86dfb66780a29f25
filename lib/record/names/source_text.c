#include "lib/record/names/source_text.h"

#include "common/file.h"
#include "common/map.h"
#include "common/secrets.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "lib/record/names/functions.h"

#include <stdlib.h>
#include <time.h>

enum { MOST_KEPT_BYTES = 8 << 20, MOST_SHARED_BYTES = 512 << 10, ENTRY_BYTES = 128 };
enum { NOT_READY = 1 };  /* in place of a copy whose secrets are not yet masked */
enum { NEVER_READ = 2 }; /* in place of a stamp, all of which are odd */

static int64_t start_unix_ns;
static uint64_t start_folder;

/* The functions' lock protects these. */
static struct map kept_texts; /* the copy or NOT_READY, by a hash of the file and the text */
static struct map texts_of_code;
static size_t kept_bytes;
static struct map shared_files; /* their masked texts, by a hash of the file and its stamp */
static size_t shared_bytes;
static struct map stamps; /* of the version that was loaded, by a hash of the file */

static uint64_t current_folder(void)
{
    char folder[SPOOL_NAME_BYTES];
    path_absolute(folder, sizeof folder, "");
    return hash_text(0, folder);
}

static uint64_t stamp_of(const char *file)
{
    functions_lock();
    uint64_t stamp = map_get(&stamps, hash_text(0, file));
    functions_unlock();
    return stamp;
}

static void set_stamp(const char *file, uint64_t stamp)
{
    functions_lock();
    map_put(&stamps, hash_text(0, file), stamp);
    functions_unlock();
}

void source_text_start(const char *script)
{
    GUARD_SCOPE();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    start_unix_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    start_folder = current_folder();
    char file[SPOOL_NAME_BYTES];
    if (!script || !path_absolute(file, sizeof file, script))
        return;
    uint64_t stamp = source_file_version(file).stamp;
    if (stamp)
        set_stamp(file, stamp);
}

/*
 * A relative path may lead elsewhere later. A file that was written during the run may be written
 * again within the same tick of the file system's clock, which its stamp would not show.
 */
bool source_text_note_load(const char *file)
{
    if (file[0] == '<')
        return false;
    GUARD_SCOPE();
    struct source_version version = {0};
    if (file[0] == '/')
        version = source_file_version(file);
    uint64_t earlier = stamp_of(file);
    bool is_settled = version.stamp && version.changed_unix_ns < start_unix_ns &&
                      (!earlier || earlier == version.stamp);
    set_stamp(file, is_settled ? version.stamp : NEVER_READ);
    return is_settled;
}

bool source_text_is_kept(const char *file)
{
    GUARD_SCOPE();
    return file[0] == '<' || stamp_of(file) == NEVER_READ;
}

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
        if (text && kept_bytes + size_bytes <= MOST_KEPT_BYTES &&
            map_put(&kept_texts, key, NOT_READY))
            copy = strdup(text);
        if (copy)
            kept_bytes += size_bytes;
        else
            map_remove(&texts_of_code, key_of(file, SOURCE_TEXT_ANY_CODE));
    }
    functions_unlock();
    if (!copy)
        return NULL;
    secrets_mask_source(copy);
    functions_lock();
    map_put(&kept_texts, key, (uintptr_t)copy);
    functions_unlock();
    return copy;
}

const char *source_text_find_kept(const char *file, const char *text)
{
    GUARD_SCOPE();
    uint64_t key = hash_text(hash_text(0, file), text);
    functions_lock();
    uint64_t kept = map_get(&kept_texts, key);
    functions_unlock();
    if (kept == NOT_READY)
        return NULL;
    return (const char *)(uintptr_t)kept;
}

void source_text_assign(const char *file, uint64_t fingerprint, const char *kept)
{
    GUARD_SCOPE();
    functions_lock();
    if (kept)
        map_put(&texts_of_code, key_of(file, fingerprint), (uintptr_t)kept);
    functions_unlock();
}

char *source_text_read_if_old(const char *file)
{
    GUARD_SCOPE();
    struct source_version version = source_file_version(file);
    if (version.changed_unix_ns >= start_unix_ns)
        return NULL;
    return source_file_read(file, version.stamp);
}

/* A file whose loading was not seen must be as it was when the run began. */
static char *read_as_loaded(const char *file, uint64_t stamp)
{
    if (file[0] == '<' || stamp == NEVER_READ)
        return NULL;
    if (stamp)
        return source_file_read(file, stamp);
    if (file[0] != '/' && current_folder() != start_folder)
        return NULL;
    return source_text_read_if_old(file);
}

/*
 * While there is room, a file is read and masked only once. Returns whether it took the text over.
 */
static bool share(uint64_t key, const char *text)
{
    size_t size_bytes = strlen(text) + ENTRY_BYTES;
    functions_lock();
    bool is_taken = shared_bytes + size_bytes <= MOST_SHARED_BYTES &&
                    !map_get(&shared_files, key) && map_put(&shared_files, key, (uintptr_t)text);
    if (is_taken)
        shared_bytes += size_bytes;
    functions_unlock();
    return is_taken;
}

static const char *find_text(struct source_text *source, const char *file, uint64_t fingerprint)
{
    uint64_t stamp = stamp_of(file);
    uint64_t key = hash_text(stamp, file);
    functions_lock();
    uint64_t kept = map_get(&texts_of_code, key_of(file, fingerprint));
    if (!kept)
        kept = map_get(&texts_of_code, key_of(file, SOURCE_TEXT_ANY_CODE));
    if (!kept)
        kept = map_get(&shared_files, key);
    functions_unlock();
    if (kept)
        return (const char *)(uintptr_t)kept;
    if (source->file == key)
        return source->contents;
    source_text_free(source);
    char *text = read_as_loaded(file, stamp);
    if (!text || !share(key, text))
        *source = (struct source_text){.file = key, .contents = text};
    return text;
}

uint32_t source_text_intern(struct source_text *source, const char *file, uint64_t fingerprint,
                            int line)
{
    GUARD_SCOPE();
    const char *found = find_text(source, file, fingerprint);
    if (source->cursor.text != found)
        source->cursor = (struct source_cursor){.text = found};
    char text[SOURCE_LINE_BYTES];
    source_file_copy_line(&source->cursor, line, text);
    return functions_intern(FUNCTION_LINE, text, file, line, found ? "" : SOURCE_UNKNOWN);
}

void source_text_free(struct source_text *source)
{
    GUARD_SCOPE();
    free(source->contents);
    *source = (struct source_text){0};
}
