#include "common/source_file.h"

#include "common/file.h"
#include "common/hash.h"
#include "common/secrets.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The stamp uses the time of the last change of status, since no program can set that time back. */
struct source_version source_file_version(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (struct source_version){0};
    int64_t changed_ns = status.st_ctim.tv_sec * INT64_C(1000000000) + status.st_ctim.tv_nsec;
    uint64_t stamp = hash_add(hash_add(0, status.st_ino), (uint64_t)status.st_size);
    return (struct source_version){hash_add(stamp, (uint64_t)changed_ns) | 1, changed_ns};
}

char *source_file_read(const char *path, uint64_t stamp)
{
    char *text = file_read_whole(path);
    if (!text || source_file_version(path).stamp != stamp) {
        free(text);
        return NULL;
    }
    secrets_mask_source(text);
    return text;
}

bool source_file_copy_line(struct source_cursor *cursor, int64_t line, char copy[SOURCE_LINE_BYTES])
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    copy[0] = '\0';
    if (!cursor->text || line < 1)
        return false;
    if (!cursor->at || line < cursor->line) {
        cursor->at = cursor->text;
        cursor->line = 1;
        if (text_starts_with(cursor->at, byte_order_mark))
            cursor->at += strlen(byte_order_mark);
    }
    for (; cursor->line < line && *cursor->at; cursor->line++) {
        cursor->at += strcspn(cursor->at, "\r\n");
        if (text_starts_with(cursor->at, "\r\n"))
            cursor->at += 2;
        else if (*cursor->at)
            cursor->at++;
    }
    text_format(copy, SOURCE_LINE_BYTES, "%.*s", (int)strcspn(cursor->at, "\r\n"), cursor->at);
    return *cursor->at;
}
