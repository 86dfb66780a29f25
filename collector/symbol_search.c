#include "collector/symbol_search.h"

bool symbol_search_add(struct symbol_search *search, uint64_t address)
{
    return ARRAY_PUSH(search->sought, (struct sought_address){.address = address});
}

static int compare_addresses(const void *left, const void *right)
{
    const struct sought_address *a = left;
    const struct sought_address *b = right;
    return ORDER(a->address, b->address);
}

static size_t first_at_or_after(const struct symbol_search *search, uint64_t address)
{
    size_t low = 0;
    size_t high = search->sought.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (search->sought.items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int binding_rank(int binding)
{
    if (binding == STB_GLOBAL)
        return 2;
    if (binding == STB_LOCAL)
        return 0;
    return 1;
}

/* A function beats a label, an exported name a private alias, and an inner symbol an outer one. */
static bool is_better(const struct sought_address *found, const struct sought_address *known)
{
    if (!known->name)
        return true;
    if (!found->size_bytes != !known->size_bytes)
        return found->size_bytes > 0;
    if (found->binding != known->binding)
        return binding_rank(found->binding) > binding_rank(known->binding);
    if (found->start != known->start)
        return found->start > known->start;
    return found->size_bytes < known->size_bytes;
}

static bool names_memory(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && type != STT_SECTION && type != STT_FILE &&
           type != STT_TLS;
}

/* A label has no size, and holds only its own address. */
static void offer(struct symbol_search *search, struct sought_address found)
{
    for (size_t i = first_at_or_after(search, found.start); i < search->sought.count; i++) {
        struct sought_address *known = &search->sought.items[i];
        uint64_t offset = known->address - found.start;
        if (offset > 0 && offset >= found.size_bytes)
            return;
        found.address = known->address;
        if (is_better(&found, known))
            *known = found;
    }
}

void symbol_search_run(struct symbol_search *search, Dwfl_Module *module)
{
    SORT(search->sought, compare_addresses);
    if (!search->sought.count)
        return;
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (name && symbol.st_name && names_memory(&symbol))
            offer(search, (struct sought_address){.name = name,
                                                  .start = start,
                                                  .size_bytes = symbol.st_size,
                                                  .binding = GELF_ST_BIND(symbol.st_info)});
    }
}

const char *symbol_search_name(const struct symbol_search *search, uint64_t address)
{
    size_t i = first_at_or_after(search, address);
    if (i == search->sought.count || search->sought.items[i].address != address)
        return NULL;
    return search->sought.items[i].name;
}
