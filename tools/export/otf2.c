/*
 * This file exports an OTF2 archive, which is NAME.otf2, NAME.def and a folder NAME. The archive is
 * written in a hidden folder and then moved, its anchor file last.
 */
#include "tools/export/otf2.h"

#include "common/file.h"
#include "config.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EVENT_CHUNK_BYTES = 1 << 20, SMALLEST_DEFINITION_CHUNK_BYTES = 1 << 20, CHUNKS_HELD = 8 };

struct place {
    char folder[PATH_MAX];
    char name[NAME_MAX];
    char partial[PATH_MAX];
};

struct path_text {
    char text[PATH_MAX];
};

static struct path_text join(const char *folder, const char *name, const char *suffix)
{
    struct path_text path;
    TEXT_SET(path.text, "%s/%s%s", folder, name, suffix);
    return path;
}

static OTF2_ErrorCode on_error(void *context, const char *file, uint64_t line, const char *function,
                               OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)format, (void)arguments;
    struct export *export = context;
    if (code > OTF2_SUCCESS)
        failure_set(&export->profile.trace->failure, "cannot write %s: %s", export->path,
                    OTF2_Error_GetDescription(code));
    return code;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

struct chunks {
    int count;
    void *held[CHUNKS_HELD];
};

/* Refusing a chunk makes the library write out those that it has. Unasked, it holds 128 MiB. */
static void *allocate_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location,
                            void **own, uint64_t size_bytes)
{
    (void)context, (void)type, (void)location;
    if (!*own)
        *own = calloc(1, sizeof(struct chunks));
    struct chunks *chunks = *own;
    if (!chunks || chunks->count >= CHUNKS_HELD)
        return NULL;
    void *chunk = malloc(size_bytes);
    chunks->held[chunks->count++] = chunk;
    return chunk;
}

static void free_chunks(void *context, OTF2_FileType type, OTF2_LocationRef location, void **own,
                        bool final)
{
    (void)context, (void)type, (void)location, (void) final;
    struct chunks *chunks = *own;
    while (chunks && chunks->count)
        free(chunks->held[--chunks->count]);
    free(chunks);
    *own = NULL;
}

static void write_archive(struct otf2 *otf2, const struct place *place)
{
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {allocate_chunk, free_chunks};
    struct export *export = otf2->export;
    uint64_t group_bytes = 10 * export->profile.ranks.count;
    OTF2_Error_RegisterCallback(on_error, export);
    otf2->archive = OTF2_Archive_Open(
        place->partial, place->name, OTF2_FILEMODE_WRITE, EVENT_CHUNK_BYTES,
        SMALLEST_DEFINITION_CHUNK_BYTES + group_bytes, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (!otf2->archive) {
        output_failed(&export->output, export->path);
        return;
    }
    OTF2_Archive_SetFlushCallbacks(otf2->archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(otf2->archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(otf2->archive);
    OTF2_Archive_SetCreator(otf2->archive, EXPORT_SIGNATURE " " PACKAGE_VERSION);
    OTF2_Archive_SetDescription(otf2->archive,
                                export_printable(export->profile.facts.command).text);
    OTF2_Archive_OpenEvtFiles(otf2->archive);
    bool well = export_timelines(export, otf2_write_events, otf2);
    OTF2_Archive_CloseEvtFiles(otf2->archive);
    if (well)
        otf2_write_definitions(otf2);
    OTF2_Archive_Close(otf2->archive);
}

static bool may_replace(const struct output *output, const struct place *place)
{
    struct path_text anchor = join(place->folder, place->name, ".otf2");
    if (access(anchor.text, F_OK) == 0)
        return output_may_replace(output, anchor.text);
    for (const char *const *suffix = (const char *[]){"", ".def", NULL}; *suffix && !output->force;
         suffix++)
        if (access(join(place->folder, place->name, *suffix).text, F_OK) == 0)
            return output_refuse(output, join(place->folder, place->name, *suffix).text);
    return true;
}

/*
 * Moves the locations' files to another folder or, if `to` is NULL, removes them. Other files stay.
 */
static bool move_locations(const char *from, const char *to)
{
    DIR *folder = opendir(from);
    bool well = folder;
    for (struct dirent *entry; well && (entry = readdir(folder));) {
        const char *suffix = entry->d_name + strspn(entry->d_name, "0123456789");
        bool is_location =
            suffix > entry->d_name && (strcmp(suffix, ".evt") == 0 || strcmp(suffix, ".def") == 0);
        if (!is_location)
            continue;
        if (to)
            well =
                rename(join(from, entry->d_name, "").text, join(to, entry->d_name, "").text) == 0;
        else
            well = unlink(join(from, entry->d_name, "").text) == 0;
    }
    if (folder)
        closedir(folder);
    return well;
}

static bool publish(const struct place *place)
{
    struct path_text locations = join(place->folder, place->name, "");
    bool well = (mkdir(locations.text, 0777) == 0 || errno == EEXIST) &&
                move_locations(locations.text, NULL) &&
                move_locations(join(place->partial, place->name, "").text, locations.text);
    for (const char *const *suffix = (const char *[]){".def", ".otf2", NULL}; *suffix && well;
         suffix++)
        well = rename(join(place->partial, place->name, *suffix).text,
                      join(place->folder, place->name, *suffix).text) == 0;
    return well;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static bool prepare(const struct export *export, struct place *place)
{
    const char *base = path_base(export->path);
    if (strlen(base) > strlen(".otf2") && text_ends_with(base, ".otf2")) {
        path_folder(place->folder, sizeof place->folder, export->path);
        TEXT_SET(place->name, "%.*s", (int)(strlen(base) - strlen(".otf2")), base);
    } else if (strcmp(base, "-") == 0) {
        return failure_set(&export->profile.trace->failure,
                           "an OTF2 archive is several files: name a folder");
    } else {
        TEXT_SET(place->folder, "%s", export->path);
        if (mkdir(place->folder, 0777) != 0 && errno != EEXIST)
            return output_failed(&export->output, export->path);
    }
    TEXT_SET(place->partial, "%s/.mpyprof-XXXXXX", place->folder);
    return may_replace(&export->output, place) &&
           (mkdtemp(place->partial) || output_failed(&export->output, export->path));
}

bool export_otf2(struct export *export)
{
    const struct profile *profile = &export->profile;
    struct place place = {.name = "traces"};
    if (!prepare(export, &place))
        return false;
    signal(SIGXFSZ, SIG_IGN);
    int64_t from_ns = export->extent.from_ns;
    struct otf2 otf2 = {.export = export,
                        .region_by_function =
                            calloc(profile->function_rows.count + 1, sizeof(OTF2_RegionRef)),
                        .zero_ns = MIN(from_ns, 0),
                        .last_ns = from_ns,
                        .inference = inference_make(profile)};
    bool well = otf2.region_by_function;
    for (size_t i = 0; i < profile->ranks.count && well; i++)
        well = map_put(&otf2.position_by_rank, (uint64_t)profile->ranks.items[i].rank, i + 1);
    if (well)
        write_archive(&otf2, &place);
    else
        trace_out_of_memory(profile->trace);
    well = !profile->trace->failure.text[0] &&
           (publish(&place) || output_failed(&export->output, export->path));
    nftw(place.partial, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    for (size_t i = 0; i < otf2.communicator_names.count; i++)
        free(otf2.communicator_names.items[i]);
    void *all[] = {otf2.communicator_names.items, otf2.members.items, otf2.locations.items,
                   otf2.region_by_function, otf2.regions.items};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
    inference_free(&otf2.inference);
    map_free(&otf2.position_by_rank);
    map_free(&otf2.communicator_by_id);
    return well;
}
