#include "sources/sampler/jit_symbols.h"

#include "common/safe_read.h"
#include "common/text.h"
#include "lib/record/names/functions.h"
#include "sources/sampler/libraries.h"

#include <sys/param.h>

enum { MOST_OBJECTS = 4096, MOST_SECTIONS = 256, MOST_SYMBOLS = 1024, MOST_KNOWN = 1024 };

struct jit_descriptor {
    uint32_t version;
    uint32_t action;
    uintptr_t changed;
    uintptr_t first;
};

struct jit_entry {
    uintptr_t next;
    uintptr_t previous;
    uintptr_t object;
    uint64_t size_bytes;
};

struct jit_function {
    uintptr_t start;
    uintptr_t size_bytes;
    uint32_t number;
};

/* numba writes "_ZN8__main__6kernelB2v1...": each scope after its length, and then its own tags. */
static uint32_t intern(const char *symbol)
{
    char name[256] = "";
    const char *cursor = "";
    if (text_starts_with(symbol, "_ZN"))
        cursor = symbol + strlen("_ZN");
    for (char *scope; *cursor >= '1' && *cursor <= '9';) {
        size_t length = strtoul(cursor, &scope, 10);
        length = strnlen(scope, length);
        if (!text_starts_with(scope, "__main__"))
            TEXT_ADD(name, "%s%.*s", name[0] ? "." : "", (int)length, scope);
        cursor = scope + length;
    }
    return functions_intern(FUNCTION_NATIVE, name[0] ? name : symbol, "", 0, "JIT");
}

/* The object is relocatable, and its sections carry the addresses at which they were loaded. */
static bool search_object(uintptr_t object, uintptr_t address, struct jit_function *found)
{
    static ElfW(Shdr) sections[MOST_SECTIONS];
    static ElfW(Sym) symbols[MOST_SYMBOLS];
    ElfW(Ehdr) header;
    if (!safe_read(&header, object, sizeof header) || header.e_shnum > MOST_SECTIONS ||
        !safe_read(sections, object + header.e_shoff, header.e_shnum * sizeof *sections))
        return false;
    const ElfW(Shdr) *code = NULL;
    const ElfW(Shdr) *table = NULL;
    for (const ElfW(Shdr) *section = sections; section < sections + header.e_shnum; section++) {
        if ((section->sh_flags & SHF_EXECINSTR) && address - section->sh_addr < section->sh_size)
            code = section;
        if (section->sh_type == SHT_SYMTAB && section->sh_link < header.e_shnum)
            table = section;
    }
    if (!code || !table)
        return false;
    size_t size_bytes =
        safe_read_some(symbols, object + table->sh_offset, MIN(table->sh_size, sizeof symbols));
    for (const ElfW(Sym) *symbol = symbols; symbol < symbols + size_bytes / sizeof *symbols;
         symbol++) {
        *found = (struct jit_function){code->sh_addr + symbol->st_value, symbol->st_size};
        char name[256] = "";
        if (symbol->st_shndx == code - sections && address - found->start < found->size_bytes &&
            safe_read_some(name, object + sections[table->sh_link].sh_offset + symbol->st_name,
                           sizeof name - 1)) {
            found->number = intern(name);
            return found->number != 0;
        }
    }
    return false;
}

uint32_t jit_symbols_intern(uintptr_t address)
{
    static ARRAY(struct jit_function) known;
    FOR_EACH (function, known)
        if (address - function->start < function->size_bytes)
            return function->number;
    struct jit_descriptor descriptor;
    uintptr_t list =
        libraries_find_variable("libllvmlite", "__jit_debug_descriptor", sizeof descriptor);
    if (!list)
        list = libraries_find_variable("libLLVM", "__jit_debug_descriptor", sizeof descriptor);
    struct jit_entry entry = {0};
    if (list && safe_read(&descriptor, list, sizeof descriptor))
        entry.next = descriptor.first;
    struct jit_function found;
    for (int i = 0; i < MOST_OBJECTS && entry.next && safe_read(&entry, entry.next, sizeof entry);
         i++) {
        if (!search_object(entry.object, address, &found))
            continue;
        known.count %= MOST_KNOWN;
        (void)ARRAY_PUSH(known, found);
        return found.number;
    }
    return functions_intern(FUNCTION_NATIVE, "<unknown code>", "", 0, "");
}
