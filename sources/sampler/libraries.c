#include "sources/sampler/libraries.h"

#include "common/file.h"
#include "common/number_cache.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "lib/record/functions.h"
#include "lib/record/interpreter.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static ARRAY(struct library) libraries;
static unsigned long long changes_seen;
static bool has_changes;

static void read_build_id(struct library *library, const ElfW(Phdr) * segment)
{
    const char *cursor = (const char *)(library->bias + segment->p_vaddr),
               *end = cursor + segment->p_filesz;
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

/* Within dl_iterate_phdr, which keeps the object loaded. */
static struct library describe(const struct dl_phdr_info *info)
{
    struct library library = {info->dlpi_addr, UINTPTR_MAX};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = library.bias + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD) {
            library.start = start < library.start ? start : library.start;
            library.end = end > library.end ? end : library.end;
        } else if (segment->p_type == PT_NOTE && !library.build_id[0]) {
            read_build_id(&library, segment);
        }
    }
    library.id =
        (int64_t)(hash_text(0, library.build_id[0] ? library.build_id : info->dlpi_name) >> 1 | 1);
    return library;
}

static bool holds(const struct library *library, uintptr_t address)
{
    return address >= library->start && address < library->end;
}

/* Outside dl_iterate_phdr, since the file system may be slow. */
static void resolve_path(struct library *library)
{
    bool is_program = !library->path[0];
    char path[PATH_MAX];
    char *real =
        realpath(is_program ? "/proc/self/exe" : library->path, path) ? strdup(path) : NULL;
    if (real) {
        free(library->path);
        library->path = real;
    }
    const char *name = path_base(library->path);
    library->is_libc = text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2") ||
                       text_starts_with(name, "libpthread");
    library->hidden =
        holds(library, interpreter.evaluator) ||
        (is_program ? text_starts_with(name, "python") : holds(library, (uintptr_t)resolve_path));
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
    FOR_EACH (library, libraries) {
        if (library->start == found.start && library->id == found.id) {
            library->change = LIBRARY_LOADED;
            return 0;
        }
    }
    found.change = LIBRARY_JUST_LOADED;
    if (!(found.path = strdup(info->dlpi_name)) ||
        !ARRAY_RESERVE(found.segments, info->dlpi_phnum) || !ARRAY_RESERVE(libraries, 1)) {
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
    for (size_t i = 0; i < libraries.count && has_changes; i++)
        if (libraries.items[i].change == LIBRARY_JUST_LOADED)
            resolve_path(&libraries.items[i]);
    return had_changes || has_changes;
}

struct library *libraries_find(uintptr_t address)
{
    static size_t latest;
    if (!has_changes && latest < libraries.count && holds(&libraries.items[latest], address))
        return &libraries.items[latest];
    struct library *found = NULL;
    for (size_t i = 0; i < libraries.count; i++) {
        if (!holds(&libraries.items[i], address))
            continue;
        if (found)
            return NULL;
        found = &libraries.items[latest = i];
    }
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
    void *image = fstat(file, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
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

static const void *image_at(struct library *library, uint64_t offset, uint64_t size)
{
    if (!library->opened)
        open_image(library);
    return library->image && offset <= library->image_bytes && size <= library->image_bytes - offset
               ? library->image + offset
               : NULL;
}

const void *libraries_bytes(struct library *library, uintptr_t address, size_t size, uint32_t flags)
{
    for (size_t i = 0; library && i < library->segments.count; i++) {
        const ElfW(Phdr) *segment = &library->segments.items[i];
        uintptr_t within = address - library->bias - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || (segment->p_flags & flags) != flags ||
            within >= segment->p_filesz)
            continue;
        /* These are never unloaded, so they need no second mapping. */
        if ((library->hidden || library->is_libc) && (segment->p_flags & PF_R))
            return size <= segment->p_filesz - within ? (const void *)address : NULL;
        return image_at(library, segment->p_offset + within, size);
    }
    return NULL;
}

void libraries_record(const struct library *library)
{
    functions_intern_native(&(struct spool_function){SYMBOLS_NONE, FUNCTION_LIBRARY, library->id},
                            library->build_id, library->path, path_base(library->path));
}

bool libraries_unwind_table(struct library *library, struct unwind_table *table)
{
    /* Version 1, then 4 bytes each: a relative pointer, a count, entries relative to the header. */
    static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
    for (size_t i = 0; i < library->segments.count; i++) {
        uintptr_t base = library->bias + library->segments.items[i].p_vaddr;
        const uint32_t *header = library->segments.items[i].p_type == PT_GNU_EH_FRAME
                                     ? libraries_bytes(library, base, 12, 0)
                                     : NULL;
        if (header && memcmp(header, usual, sizeof usual) == 0) {
            *table = (struct unwind_table){base, base + 12, header[2]};
            return libraries_bytes(library, table->entries, 8 * table->count, 0);
        }
    }
    return false;
}

bool libraries_find_function(struct library *library, uintptr_t address, uintptr_t *start)
{
    struct unwind_table table;
    *start = library->start;
    if (!libraries_unwind_table(library, &table))
        return false;
    const int32_t(*entries)[2] = libraries_bytes(library, table.entries, 8 * table.count, 0);
    size_t low = 0;
    for (size_t high = table.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table.base + (uintptr_t)entries[middle][0] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* An entry leads to a length, a link, the function's start and its size. */
    const uint32_t *description =
        low ? libraries_bytes(library, table.base + (uintptr_t)entries[low - 1][1], 16, 0) : NULL;
    if (!description)
        return false;
    *start = table.base + (uintptr_t)entries[low - 1][0];
    bool covered = address - *start < description[3];
    *start += covered ? 0 : description[3];
    return covered;
}

uintptr_t libraries_find_symbol(struct library *library, uintptr_t address, uintptr_t guess)
{
    FOR_EACH (symbol, library->symbols)
        if (address - symbol->start < symbol->size_bytes)
            return symbol->start;
    const ElfW(Ehdr) *header = image_at(library, 0, sizeof *header);
    const ElfW(Shdr) *sections =
        header ? image_at(library, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (size_t s = 0; sections && s < header->e_shnum; s++) {
        bool has_symbols = sections[s].sh_type == SHT_SYMTAB || sections[s].sh_type == SHT_DYNSYM;
        const ElfW(Sym) *symbols =
            has_symbols ? image_at(library, sections[s].sh_offset, sections[s].sh_size) : NULL;
        for (size_t i = 0; symbols && i < sections[s].sh_size / sizeof *symbols; i++) {
            struct symbol_extent extent = {library->bias + symbols[i].st_value, symbols[i].st_size};
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
                address - extent.start < extent.size_bytes)
                return ARRAY_PUSH(library->symbols, extent) ? extent.start : guess;
        }
    }
    return guess;
}

static int identify(struct dl_phdr_info *info, size_t size, void *wanted)
{
    (void)size;
    struct library *library = wanted, found = describe(info);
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
    libraries_record(library);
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
        site = functions_intern_native(&(struct spool_function){line, FUNCTION_LINE, library.id,
                                                                (int64_t)(address - library.bias)},
                                       "", file, "");
    }
    free(library.path);
    return site ? site : python_site;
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
