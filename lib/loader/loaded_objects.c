#include "lib/loader/loaded_objects.h"

#include "common/array.h"
#include "common/file.h"
#include "common/spin_lock.h"
#include "common/text.h"
#include "lib/process/guard.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { BY_ADDRESS = R_X86_64_64, BY_TABLE = R_X86_64_GLOB_DAT, BY_CALL = R_X86_64_JUMP_SLOT };
#elif defined(__aarch64__)
enum { BY_ADDRESS = R_AARCH64_ABS64, BY_TABLE = R_AARCH64_GLOB_DAT, BY_CALL = R_AARCH64_JUMP_SLOT };
#endif

/* What glibc's _dl_find_object gives, which headers before 2.35 do not describe. */
struct found_object {
    uint64_t flags;
    void *start;
    void *end;
    struct link_map *object;
    uint64_t rest[16];
};

static int (*_Atomic find_object)(const void *address, struct found_object *found);

void loaded_objects_start(void)
{
    if (!find_object)
        find_object =
            (int (*)(const void *, struct found_object *))dlsym(RTLD_DEFAULT, "_dl_find_object");
    dlerror();
}

/* dladdr is the last resort, since it passes over all of the object's symbols. */
static struct link_map *object_and_header_at(const void *address, const ElfW(Ehdr) * *header)
{
    struct found_object found;
    if (find_object && find_object(address, &found) == 0 &&
        (uintptr_t)found.start == found.object->l_addr) {
        *header = found.start;
        return found.object;
    }
    Dl_info info;
    struct link_map *object;
    if (!address || !dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP))
        return NULL;
    *header = info.dli_fbase;
    return object;
}

struct link_map *loaded_objects_at(const void *address)
{
    const ElfW(Ehdr) * header;
    return object_and_header_at(address, &header);
}

/* dladdr and dl_iterate_phdr would take the loader's lock. */
const char *loaded_objects_name_at(const void *address)
{
    struct found_object found;
    if (find_object) {
        if (find_object(address, &found) != 0)
            return "";
        return found.object->l_name;
    }
    /* A library's code lies between its start and its dynamic section. */
    for (const struct link_map *object = _r_debug.r_map; object && _r_debug.r_state != RT_DELETE;
         object = object->l_next)
        if (object->l_addr <= (uintptr_t)address && (uintptr_t)address < (uintptr_t)object->l_ld)
            return object->l_name;
    return "";
}

struct link_map *loaded_objects_first(void)
{
    static const char own_data;
    struct link_map *object = loaded_objects_at(&own_data);
    while (object && object->l_prev)
        object = object->l_prev;
    return object;
}

/* The linker brackets the object's code with these; dladdr would search its symbols each time. */
extern HIDDEN const char __ehdr_start[]; /* NOLINT */
extern HIDDEN const char __etext[];      /* NOLINT */

bool loaded_objects_is_ours(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

struct listing {
    ARRAY(char *) names;
    struct loaded_objects_seen *seen;
};

static int list_name(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct listing *listing = context;
    struct loaded_objects_seen *seen = listing->seen;
    if (seen->unloads != info->dlpi_subs)
        map_free(&seen->objects);
    seen->unloads = info->dlpi_subs;
    if (map_get(&seen->objects, (uintptr_t)info->dlpi_phdr))
        return 0;
    map_put(&seen->objects, (uintptr_t)info->dlpi_phdr, true);
    char *name = strdup(info->dlpi_name);
    if (name && !ARRAY_PUSH(listing->names, name))
        free(name);
    return 0;
}

void loaded_objects_each(void (*visit)(struct link_map *, void *), void *context)
{
    struct loaded_objects_seen none = {0};
    loaded_objects_each_new(&none, visit, context);
    map_free(&none.objects);
}

void loaded_objects_each_new(struct loaded_objects_seen *seen,
                             void (*visit)(struct link_map *, void *), void *context)
{
    GUARD_SCOPE();
    /* dlopen must not be called from within the iteration: the two take locks in turn. */
    struct listing listing = {.seen = seen};
    dl_iterate_phdr(list_name, &listing);
    FOR_EACH (name, listing.names) {
        void *handle = dlopen(**name ? *name : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (handle) {
            visit(handle, context);
            dlclose(handle);
        }
        free(*name);
    }
    free(listing.names.items);
}

struct search {
    const char *name;
    struct link_map *only_in;
    void *found;
};

static void search_object(struct link_map *object, void *context)
{
    struct search *search = context;
    if (search->found || (search->only_in && search->only_in != object))
        return;
    void *address = dlsym(object, search->name);
    if (!loaded_objects_is_ours(address))
        search->found = address;
}

void *loaded_objects_find(const char *name, const void *caller)
{
    GUARD_SCOPE();
    struct search search = {name, loaded_objects_at(caller), dlsym(RTLD_NEXT, name)};
    if (!search.found && search.only_in)
        loaded_objects_each(search_object, &search);
    search.only_in = NULL;
    if (!search.found)
        loaded_objects_each(search_object, &search);
    return search.found;
}

static int protection_of(const ElfW(Phdr) * segment)
{
    int protection = PROT_READ;
    if (segment->p_flags & PF_W)
        protection |= PROT_WRITE;
    if (segment->p_flags & PF_X)
        protection |= PROT_EXEC;
    return protection;
}

/* The protection that the loader left on the page at `address`, or -1. */
static int protection_at(const void *address)
{
    const ElfW(Ehdr) * header;
    struct link_map *object = object_and_header_at(address, &header);
    if (!object)
        return -1;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    uintptr_t page_mask = ~((uintptr_t)sysconf(_SC_PAGESIZE) - 1);
    uintptr_t at = (uintptr_t)address;
    int protection = -1;
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        uintptr_t start = object->l_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && at >= (start & page_mask) && at < (end & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && at >= start && at < end)
            protection = protection_of(segment);
    }
    return protection;
}

static void store_word(uintptr_t *word, uintptr_t value)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *page = (char *)word - (uintptr_t)word % page_bytes;
    int protection = protection_at(word);
    if (protection < 0 || mprotect(page, page_bytes, protection | PROT_WRITE) != 0)
        return;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    mprotect(page, page_bytes, protection);
}

struct change {
    uintptr_t *word;
    const void *dynamic; /* the section of the object that holds the word */
    uintptr_t before;
    uintptr_t after;
};

static atomic_flag changes_lock = ATOMIC_FLAG_INIT;
static atomic_bool logs_changes;
static ARRAY(struct change) changes;
static bool changes_are_undone;

/* Our own imports and those of private namespaces must stay as they are. */
static bool is_of_program(const void *address)
{
    const struct link_map *object = loaded_objects_at(address);
    if (object == loaded_objects_at(&changes))
        return false;
    while (object && object->l_prev)
        object = object->l_prev;
    return object == loaded_objects_first();
}

void loaded_objects_overwrite(uintptr_t *word, uintptr_t value)
{
    if (logs_changes && is_of_program(word)) {
        GUARD_SCOPE();
        struct change change = {.word = word,
                                .dynamic = loaded_objects_at(word)->l_ld,
                                .before = *word,
                                .after = value};
        spin_lock(&changes_lock);
        (void)ARRAY_PUSH(changes, change);
        spin_unlock(&changes_lock);
    }
    store_word(word, value);
}

/* The library may have been unloaded since, and another may have taken its place. */
static bool is_still_loaded(const struct change *change)
{
    const struct link_map *object = loaded_objects_at(change->word);
    return object && object->l_ld == change->dynamic && protection_at(change->word) >= 0;
}

static void undo(const struct change *change)
{
    if (is_still_loaded(change) && *change->word == change->after)
        store_word(change->word, change->before);
}

/* An import that was waiting for its first call may have been bound meanwhile. */
static void redo(const struct change *change)
{
    if (!is_still_loaded(change))
        return;
    bool was_lazy =
        loaded_objects_at((const void *)change->before) == loaded_objects_at(change->word);
    if (*change->word == change->before || was_lazy)
        store_word(change->word, change->after);
}

/*
 * Returns false if there is no such change. The lock is held only for the copy, since the loader's
 * lock may be needed next.
 */
static bool copy_change(size_t index, struct change *change)
{
    spin_lock(&changes_lock);
    bool exists = index < changes.count;
    if (exists)
        *change = changes.items[index];
    spin_unlock(&changes_lock);
    return exists;
}

void loaded_objects_log_changes(void)
{
    logs_changes = true;
}

void loaded_objects_undo_changes(void)
{
    GUARD_SCOPE();
    struct change change;
    for (size_t i = changes.count; i-- > 0 && copy_change(i, &change);)
        undo(&change);
    changes_are_undone = true;
}

void loaded_objects_redo_changes(void)
{
    GUARD_SCOPE();
    struct change change;
    for (size_t i = 0; changes_are_undone && copy_change(i, &change); i++)
        redo(&change);
    changes_are_undone = false;
}

static uintptr_t dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader makes these addresses absolute, except where it cannot write to them. */
static const void *dynamic_address(const struct link_map *object, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(object, tag);
    if (value && value < object->l_addr)
        value += object->l_addr;
    return (const void *)value;
}

static void rebind(struct link_map *object, bool with_own, bool (*choose)(struct import *, void *),
                   void *context)
{
    static const ElfW(Sxword) tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const ElfW(Sym) *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    for (int t = 0; t < 2 && symbols && names; t++) {
        const ElfW(Rela) *rows = dynamic_address(object, tables[t][0]);
        if (!rows)
            continue;
        size_t count = dynamic_value(object, tables[t][1]) / sizeof *rows;
        /* The relative relocations, which name no symbol, come first in the first table. */
        size_t first = 0;
        if (t == 0)
            first = dynamic_value(object, DT_RELACOUNT);
        for (size_t i = first; i < count; i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(rows[i].r_info)];
            uint32_t type = ELF64_R_TYPE(rows[i].r_info);
            if ((symbol->st_shndx != SHN_UNDEF && !with_own) || !symbol->st_name ||
                rows[i].r_addend || (type != BY_ADDRESS && type != BY_TABLE && type != BY_CALL))
                continue;
            void **slot = (void **)(object->l_addr + rows[i].r_offset);
            struct import import = {names + symbol->st_name,
                                    ELF64_ST_BIND(symbol->st_info) == STB_WEAK, *slot};
            if (choose(&import, context) && import.address != *slot)
                loaded_objects_overwrite((uintptr_t *)slot, (uintptr_t)import.address);
        }
    }
}

void loaded_objects_rebind(struct link_map *object, bool (*choose)(struct import *, void *),
                           void *context)
{
    rebind(object, false, choose, context);
}

void loaded_objects_rebind_all(struct link_map *object, bool (*choose)(struct import *, void *),
                               void *context)
{
    rebind(object, true, choose, context);
}

static int match_name(struct dl_phdr_info *info, size_t size, void *path)
{
    (void)size;
    return strcmp(path_base(info->dlpi_name), path) == 0 &&
           text_format(path, PATH_MAX, "%s", info->dlpi_name);
}

/* Given a bare name that is not loaded, dlopen would search the file system. */
struct link_map *loaded_objects_open(const char *name)
{
    char path[PATH_MAX];
    TEXT_SET(path, "%s", name);
    if (!dl_iterate_phdr(match_name, path))
        return NULL;
    return dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
}

void loaded_objects_redirect(const void *function, const void *replacement)
{
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (!dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        info.dli_saddr != function)
        return;
    /* The loader takes a symbol whose value is 0 for an undefined one. */
    uintptr_t value = 0;
    if (replacement)
        value = symbol->st_value + (uintptr_t)replacement - (uintptr_t)function;
    loaded_objects_overwrite((uintptr_t *)&symbol->st_value, value);
}
