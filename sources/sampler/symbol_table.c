#include "sources/sampler/symbol_table.h"

#include "common/compiler.h"
#include "common/file.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

struct search {
    int file;
    uint64_t names_offset;
    const char *name; /* of a variable; or NULL, for the function at an address */
    uintptr_t size_or_address;
};

static bool matches(const struct search *search, const ElfW(Sym) * symbol)
{
    if (!search->name)
        return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
               search->size_or_address - symbol->st_value < symbol->st_size;
    char name[64];
    size_t name_bytes = strlen(search->name) + 1;
    return ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT &&
           symbol->st_size == search->size_or_address && name_bytes <= sizeof name &&
           file_read_at(search->file, name, name_bytes, search->names_offset + symbol->st_name) &&
           memcmp(name, search->name, name_bytes) == 0;
}

static struct symbol_extent search_section(const struct search *search, const ElfW(Shdr) * section)
{
    ElfW(Sym) symbols[1024];
    for (size_t left = section->sh_size / sizeof *symbols, count; left; left -= count) {
        count = MIN(left, COUNT_OF(symbols));
        if (!file_read_at(search->file, symbols, count * sizeof *symbols,
                          section->sh_offset + (left - count) * sizeof *symbols))
            break;
        for (size_t i = 0; i < count; i++)
            if (matches(search, &symbols[i]))
                return (struct symbol_extent){symbols[i].st_value, symbols[i].st_size};
    }
    return (struct symbol_extent){0};
}

static struct symbol_extent search_file(const char *path, const char *name,
                                        uintptr_t size_or_address)
{
    SCOPED_FILE file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ElfW(Ehdr) header;
    ElfW(Shdr) section, names;
    struct symbol_extent found = {0};
    if (file < 0 || !file_read_at(file, &header, sizeof header, 0))
        return found;
    for (size_t s = 0;
         s < header.e_shnum && !found.size_bytes &&
         file_read_at(file, &section, sizeof section, header.e_shoff + s * sizeof section);
         s++)
        if ((section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) &&
            file_read_at(file, &names, sizeof names,
                         header.e_shoff + section.sh_link * sizeof names))
            found = search_section(&(struct search){.file = file,
                                                    .names_offset = names.sh_offset,
                                                    .name = name,
                                                    .size_or_address = size_or_address},
                                   &section);
    return found;
}

struct symbol_extent symbol_table_find_function(const char *path, uintptr_t address)
{
    return search_file(path, NULL, address);
}

struct symbol_extent symbol_table_find_variable(const char *path, const char *name,
                                                size_t size_bytes)
{
    return search_file(path, name, size_bytes);
}
