#include "sources/sampler/native_sites.h"

#include "common/number_cache.h"
#include "lib/process/guard.h"
#include "lib/record/functions.h"
#include "sources/sampler/libraries.h"

#include <stdlib.h>

static COLD uint32_t learn(uint32_t python_site, uintptr_t address)
{
    GUARD_SCOPE();
    struct library library;
    uint32_t site = 0;
    if (libraries_identify(address, &library) && !library.hidden &&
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

uint32_t native_sites_add(uint32_t python_site, uintptr_t return_address)
{
    static struct number_cache cache;
    uint64_t key = return_address * HASH_MULTIPLIER + python_site;
    uint32_t site;
    if (!number_cache_get(&cache, key, &site))
        number_cache_put(&cache, key, site = learn(python_site, return_address - 1));
    return site;
}
