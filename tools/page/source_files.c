#include "tools/page/source_files.h"

#include "common/source_file.h"

enum { MOST_FILES = 200 };

struct listing {
    struct json *json;
    const struct profile *profile;
    struct map listed; /* by a hash of the path */
    size_t bytes_left;
};

/* An old file may have been moved into the place of the one that ran, so the lines are compared. */
static bool agrees_with_trace(const struct profile *profile, const char *file, const char *source)
{
    struct source_cursor cursor = {.text = source};
    for (size_t i = 0; i < profile->function_rows.count; i++) {
        const struct function_profile *site = &profile->functions[i];
        if (site->kind != FUNCTION_LINE || strcmp(site->file, file) != 0)
            continue;
        char line[SOURCE_LINE_BYTES];
        source_file_copy_line(&cursor, site->line, line);
        if (strcmp(site->module, SOURCE_UNKNOWN) == 0 ||
            (site->name[0] && strcmp(line, site->name) != 0))
            return false;
    }
    return true;
}

/* Returns the most bytes that the text can take in JSON. */
static size_t escaped_bytes(const char *text)
{
    size_t bytes = 0;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        bool is_plain = *byte >= ' ' && *byte <= '~' && !strchr("<\"\\", *byte);
        bytes += is_plain ? 1 : strlen("\\u0000");
    }
    return bytes;
}

/* Returns why it prints nothing, or NULL. Where a relative path led during the run is not known. */
static const char *print_text(struct listing *listing, const char *file)
{
    if (file[0] != '/' || !text_ends_with(file, ".py"))
        return "no_file";
    struct source_version version = source_file_version(file);
    if (version.changed_unix_ns > listing->profile->facts.start_unix_ns)
        return "not_as_run";
    char *source = source_file_read(file, version.stamp);
    if (!source)
        return "not_as_run";
    const char *why_not = NULL;
    size_t bytes = escaped_bytes(source);
    if (!agrees_with_trace(listing->profile, file, source)) {
        why_not = "not_as_run";
    } else if (bytes > listing->bytes_left) {
        why_not = "too_large";
    } else {
        listing->bytes_left -= bytes;
        json_text(listing->json, "text", source);
    }
    free(source);
    return why_not;
}

static void print_file(struct listing *listing, const char *file)
{
    uint64_t key = hash_text(0, file);
    if (map_get(&listing->listed, key) || listing->listed.count == MOST_FILES)
        return;
    if (!map_put(&listing->listed, key, true))
        trace_out_of_memory(listing->profile->trace);
    json_open(listing->json, NULL, '{');
    json_text(listing->json, "path", file);
    json_text(listing->json, "lacks_text", print_text(listing, file));
    json_close(listing->json, '}');
}

void source_files_print(struct json *json, const struct line_grid *grid,
                        const struct user_lines *lines, size_t most_bytes)
{
    const struct profile *profile = lines->profile;
    struct listing listing = {.json = json, .profile = profile, .bytes_left = most_bytes};
    json_open(json, "files", '[');
    FOR_EACH (line, grid->lines)
        print_file(&listing, line->line.site->file);
    FOR_EACH (function, profile->ranked)
        if ((*function)->file[0] && own_code_defines(&lines->own, *function))
            print_file(&listing, (*function)->file);
    json_close(json, ']');
    map_free(&listing.listed);
}
