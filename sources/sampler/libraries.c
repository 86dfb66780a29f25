#include "sources/sampler/libraries.h"

#include "common/file.h"
#include "common/number_cache.h"
#include "common/safe_read.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "lib/record/interpreter.h"
#include "lib/record/names/functions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static ARRAY(struct library) libraries;
static unsigned long long changes_seen;
static bool has_changes;

static void read_build_id(struct library *library, const ElfW(Phdr) * segment)
{
    const char *cursor = (const char *)(library->bias + segment->p_vaddr);
    const char *end = cursor + segment->p_filesz;
    while (cursor + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)cursor;
        const char *value = cursor + sizeof *note + (note->n_namesz + 3) / 4 * 4;
        cursor = value + (note->n_descsz + 3) / 4 * 4;
        if (note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof "GNU" || cursor > end)
            continue;
        for (size_t i = 0; i < note->n_descsz; i++)
            TEXT_ADD(library->build_id, "%02x", (uint8_t)value[i]);
        return;
    }
}

/* This runs within dl_iterate_phdr, which keeps the object loaded. */
static struct library describe(const struct dl_phdr_info *info)
{
    struct library library = {.bias = info->dlpi_addr, .start = UINTPTR_MAX};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = library.bias + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD) {
            library.start = MIN(start, library.start);
            library.end = MAX(end, library.end);
        } else if (segment->p_type == PT_NOTE && !library.build_id[0]) {
            read_build_id(&library, segment);
        }
    }
    const char *identity = library.build_id[0] ? library.build_id : info->dlpi_name;
    library.id = (int64_t)(hash_text(0, identity) >> 1 | 1);
    return library;
}

static bool holds(const struct library *library, uintptr_t address)
{
    return address >= library->start && address < library->end;
}

/* This runs outside dl_iterate_phdr, since the file system may be slow. */
static void resolve_path(struct library *library)
{
    bool is_program = !library->path[0];
    library->resolved = true;
    char path[PATH_MAX];
    char *real = NULL;
    if (realpath(is_program ? "/proc/self/exe" : library->path, path))
        real = strdup(path);
    if (real) {
        free(library->path);
        library->path = real;
    }
    const char *name = path_base(library->path);
    library->is_libc = text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2") ||
                       text_starts_with(name, "libpthread");
    if (holds(library, interpreter.evaluator))
        library->hidden = true;
    else if (is_program)
        library->hidden = text_starts_with(name, "python");
    else
        library->hidden = holds(library, (uintptr_t)resolve_path);
}

static int add_object(struct dl_phdr_info *info, size_t size, void *is_first)
{
    (void)size;
    if (*(bool *)is_first) {
        *(bool *)is_first = false;
        if (changes_seen == info->dlpi_adds + info->dlpi_subs && libraries.count)
            return 1;
        changes_seen = info->dlpi_adds + info->dlpi_subs;
        has_changes = true;
        FOR_EACH (library, libraries)
            library->change = LIBRARY_JUST_UNLOADED;
    }
    struct library found = describe(info);
    /* The loader keeps its order, so the search mostly ends where it begins. */
    static size_t next;
    for (size_t tried = 0; tried < libraries.count; tried++) {
        struct library *library = &libraries.items[next++ % libraries.count];
        if (library->start == found.start && library->id == found.id) {
            library->change = LIBRARY_LOADED;
            return 0;
        }
    }
    found.change = LIBRARY_JUST_LOADED;
    found.path = strdup(info->dlpi_name);
    if (!found.path || !ARRAY_RESERVE(found.segments, info->dlpi_phnum) ||
        !ARRAY_RESERVE(libraries, 1)) {
        free(found.path);
        free(found.segments.items);
        return 0;
    }
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        found.segments.items[found.segments.count++] = info->dlpi_phdr[i];
    libraries.items[libraries.count++] = found;
    return 0;
}

static void forget_changes(void)
{
    size_t kept = 0;
    FOR_EACH (library, libraries) {
        if (library->change != LIBRARY_JUST_UNLOADED) {
            library->change = LIBRARY_LOADED;
            libraries.items[kept++] = *library;
            continue;
        }
        if (library->image_is_ours)
            munmap((void *)library->image, library->image_bytes);
        free(library->path);
        free(library->segments.items);
        free(library->symbols.items);
    }
    libraries.count = kept;
}

bool libraries_refresh(void)
{
    bool had_changes = has_changes;
    if (had_changes)
        forget_changes();
    has_changes = false;
    dl_iterate_phdr(add_object, &(bool){true});
    /*
     * Relative paths depend on the working folder. The other libraries wait until a sample falls in
     * them.
     */
    for (size_t i = 0; i < libraries.count && has_changes; i++)
        if (!libraries.items[i].resolved && libraries.items[i].path[0] != '/')
            resolve_path(&libraries.items[i]);
    return had_changes || has_changes;
}

void libraries_visit_new(void (*visit)(struct library *library))
{
    FOR_EACH (library, libraries)
        if (library->change == LIBRARY_JUST_LOADED)
            visit(library);
}

struct library *libraries_find(uintptr_t address)
{
    static size_t latest;
    if (!has_changes && latest < libraries.count && holds(&libraries.items[latest], address) &&
        libraries.items[latest].resolved)
        return &libraries.items[latest];
    struct library *found = NULL;
    for (size_t i = 0; i < libraries.count; i++) {
        if (!holds(&libraries.items[i], address))
            continue;
        if (found)
            return NULL;
        found = &libraries.items[i];
    }
    if (found && !found->resolved)
        resolve_path(found);
    latest = found ? (size_t)(found - libraries.items) : SIZE_MAX;
    return found;
}

static bool is_what_was_loaded(const struct library *library, const uint8_t *image,
                               size_t image_bytes)
{
    const ElfW(Ehdr) *header = (const void *)image;
    size_t size_bytes = library->segments.count * sizeof *library->segments.items;
    return image_bytes >= sizeof *header + size_bytes &&
           header->e_phoff <= image_bytes - size_bytes &&
           memcmp(image + header->e_phoff, library->segments.items, size_bytes) == 0;
}

static void open_image(struct library *library)
{
    library->opened = true;
    if (library->start == getauxval(AT_SYSINFO_EHDR)) {
        library->image = (const uint8_t *)library->start;
        library->image_bytes = library->end - library->start;
        return;
    }
    int file = open(library->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file < 0)
        return;
    void *image = MAP_FAILED;
    if (fstat(file, &status) == 0)
        image = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image == MAP_FAILED)
        return;
    if (!is_what_was_loaded(library, image, (size_t)status.st_size)) {
        munmap(image, (size_t)status.st_size);
        return;
    }
    library->image = image;
    library->image_bytes = (size_t)status.st_size;
    library->image_is_ours = true;
}

/* A library that is never unloaded needs no second mapping. */
static bool is_never_unloaded(const struct library *library)
{
    return library->hidden || library->is_libc;
}

static const void *image_at(struct library *library, uint64_t offset, uint64_t size)
{
    if (!library->opened)
        open_image(library);
    if (!library->image || offset > library->image_bytes || size > library->image_bytes - offset)
        return NULL;
    return library->image + offset;
}

const void *libraries_bytes(struct library *library, uintptr_t address, size_t size, uint32_t flags)
{
    for (size_t i = 0; library && i < library->segments.count; i++) {
        const ElfW(Phdr) *segment = &library->segments.items[i];
        uintptr_t within = address - library->bias - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || (segment->p_flags & flags) != flags ||
            within >= segment->p_filesz)
            continue;
        if (is_never_unloaded(library) && (segment->p_flags & PF_R))
            return size <= segment->p_filesz - within ? (const void *)address : NULL;
        return image_at(library, segment->p_offset + within, size);
    }
    return NULL;
}

static void record(const struct library *library)
{
    functions_intern_native(&(struct spool_function){.line = SYMBOLS_NONE,
                                                     .kind = FUNCTION_LIBRARY,
                                                     .library = library->id},
                            library->build_id, library->path, path_base(library->path));
}

/* Only the unwinder maps a library again: the address space of a large one may not be there. */
static bool copy_bytes(struct library *library, uintptr_t address, void *bytes, size_t size)
{
    const void *mapped = NULL;
    if (library->image || is_never_unloaded(library))
        mapped = libraries_bytes(library, address, size, 0);
    if (!mapped)
        return safe_read(bytes, address, size);
    memcpy(bytes, mapped, size);
    return true;
}

static bool find_unwind_table(struct library *library, struct unwind_table *table)
{
    /* Version 1, then 4 bytes each: a relative pointer, a count, entries relative to the header. */
    static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
    FOR_EACH (segment, library->segments) {
        uintptr_t base = library->bias + segment->p_vaddr;
        uint32_t header[3];
        if (segment->p_type == PT_GNU_EH_FRAME &&
            copy_bytes(library, base, header, sizeof header) &&
            memcmp(header, usual, sizeof usual) == 0) {
            *table = (struct unwind_table){base, base + sizeof header, header[2]};
            return true;
        }
    }
    return false;
}

bool libraries_unwind_table(struct library *library, struct unwind_table *table)
{
    return find_unwind_table(library, table) &&
           libraries_bytes(library, table->entries, 8 * table->count, 0);
}

bool libraries_find_unwind_entry(struct library *library, uintptr_t address,
                                 struct unwind_entry *found)
{
    struct unwind_table table;
    *found = (struct unwind_entry){.start = library->start};
    if (!find_unwind_table(library, &table))
        return false;
    uintptr_t function = 0;
    uintptr_t description = 0;
    for (size_t low = 0, high = table.count; low < high;) {
        size_t middle = (low + high) / 2;
        int32_t entry[2];
        if (!copy_bytes(library, table.entries + sizeof entry * middle, entry, sizeof entry))
            return false;
        if (table.base + (uintptr_t)entry[0] > address) {
            high = middle;
            continue;
        }
        low = middle + 1;
        function = table.base + (uintptr_t)entry[0];
        description = table.base + (uintptr_t)entry[1];
    }
    /* An entry leads to a length, a link, the function's start and its size. */
    uint32_t words[4];
    if (!description || !copy_bytes(library, description, words, sizeof words))
        return false;
    *found = (struct unwind_entry){
        .start = function, .description = description, .size_bytes = words[3]};
    return address - function < words[3];
}

bool libraries_find_function(struct library *library, uintptr_t address, uintptr_t *start)
{
    struct unwind_entry entry;
    bool covered = libraries_find_unwind_entry(library, address, &entry);
    *start = entry.start;
    if (!covered)
        *start += entry.size_bytes;
    return covered;
}

/* This serves hand-written code, which has no unwind information. */
static uintptr_t find_symbol(struct library *library, uintptr_t address, uintptr_t guess)
{
    FOR_EACH (symbol, library->symbols)
        if (address - library->bias - symbol->start < symbol->size_bytes)
            return library->bias + symbol->start;
    struct symbol_extent found = symbol_table_find_function(library->path, address - library->bias);
    if (found.size_bytes && ARRAY_PUSH(library->symbols, found))
        return library->bias + found.start;
    return guess;
}

uintptr_t libraries_find_variable(const char *library_name, const char *name, size_t size_bytes)
{
    FOR_EACH (library, libraries) {
        if (!text_starts_with(path_base(library->path), library_name))
            continue;
        if (!library->variable_sought)
            library->variable = symbol_table_find_variable(library->path, name, size_bytes);
        library->variable_sought = true;
        if (library->variable.size_bytes)
            return library->bias + library->variable.start;
    }
    return 0;
}

uint32_t libraries_intern_function(struct library *library, uintptr_t address)
{
    if (library->hidden)
        return 0;
    uintptr_t start;
    if (!libraries_find_function(library, address, &start))
        start = find_symbol(library, address, start);
    char name[SPOOL_NAME_BYTES];
    const char *module = path_base(library->path);
    TEXT_SET(name, "%s+0x%" PRIxPTR, module, start - library->bias);
    record(library);
    return functions_intern_native(
        &(struct spool_function){.line = 0,
                                 .kind = FUNCTION_NATIVE,
                                 .library = library->id,
                                 .address = (int64_t)(start - library->bias)},
        name, "", module);
}

static int identify(struct dl_phdr_info *info, size_t size, void *wanted)
{
    (void)size;
    struct library *library = wanted;
    struct library found = describe(info);
    if (!holds(&found, library->start))
        return 0;
    *library = found;
    library->path = strdup(info->dlpi_name);
    return 1;
}

/* Fills in the id, bias and path, which is to be freed, and records the library. */
static bool find_and_record(uintptr_t address, struct library *library)
{
    *library = (struct library){.start = address};
    if (!dl_iterate_phdr(identify, library) || !library->path)
        return false;
    resolve_path(library);
    record(library);
    return true;
}

static COLD uint32_t intern_site(uint32_t python_site, uintptr_t address)
{
    GUARD_SCOPE();
    struct library library;
    uint32_t site = 0;
    if (find_and_record(address, &library) && !library.hidden &&
        !strstr(library.path, "/mpi4py/") && !strstr(library.path, "/libffi")) {
        char file[SPOOL_NAME_BYTES];
        int line = functions_copy_place(python_site, file, sizeof file);
        site = functions_intern_native(
            &(struct spool_function){.line = line,
                                     .kind = FUNCTION_LINE,
                                     .library = library.id,
                                     .address = (int64_t)(address - library.bias)},
            "", file, "");
    }
    free(library.path);
    if (!site)
        return python_site;
    return site;
}

uint32_t libraries_native_site(uint32_t python_site, uintptr_t return_address)
{
    static struct number_cache cache;
    uint64_t key = return_address * HASH_MULTIPLIER + python_site;
    uint32_t site;
    if (!number_cache_get(&cache, key, &site))
        number_cache_put(&cache, key, site = intern_site(python_site, return_address - 1));
    return site;
}
