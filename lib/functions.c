#include "lib/functions.h"

#include "common/array.h"
#include "common/map.h"
#include "lib/spool.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    OTHER_FUNCTIONS = 1,
    MAX_TEXT_BYTES = 6 << 20,
    KEPT_FOR_MPI = 512, /* so that MPI time is never mistaken for another kind */
};

struct function {
    enum function_kind kind;
    int line;
    uint32_t text_offset, text_bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map numbers; /* by a 64-bit hash of the identity */
/* A private copy, from which a forked child fills its own spool. */
static ARRAY(struct function) functions;
static ARRAY(char) texts;
static bool forgotten;

static bool write_to_spool(const struct function *function, uint32_t number)
{
    struct spool_function *record = spool_allocate(sizeof *record + function->text_bytes, number);
    if (!record)
        return false;
    record->line = function->line;
    record->kind = function->kind;
    memcpy(record->text, texts.items + function->text_offset, function->text_bytes);
    spool_publish(record, CHUNK_FUNCTION);
    return true;
}

static uint32_t add(enum function_kind kind, int line, const char *const parts[3])
{
    if (!ARRAY_RESERVE(functions, 1) || !ARRAY_RESERVE(texts, (size_t)3 * SPOOL_NAME_BYTES))
        return 0;
    struct function function = {kind, line, (uint32_t)texts.count, 0};
    for (int i = 0; i < 3; i++) {
        char *text = texts.items + function.text_offset + function.text_bytes;
        text_format(text, SPOOL_NAME_BYTES, "%s", parts[i]);
        function.text_bytes += (uint32_t)strlen(text) + 1;
    }
    if (spool && !write_to_spool(&function, (uint32_t)functions.count + 1))
        return 0;
    texts.count += function.text_bytes;
    functions.items[functions.count++] = function;
    return (uint32_t)functions.count;
}

static bool has_room(enum function_kind kind)
{
    if (kind == FUNCTION_MPI)
        return functions.count + 1 < SPOOL_MAX_FUNCTIONS;
    if (kind == FUNCTION_LINE)
        return functions.count < SPOOL_MAX_FUNCTIONS / 2 && texts.count < MAX_TEXT_BYTES / 2;
    return functions.count + KEPT_FOR_MPI < SPOOL_MAX_FUNCTIONS && texts.count < MAX_TEXT_BYTES;
}

uint32_t functions_intern(enum function_kind kind, const char *name, const char *file, int line,
                          const char *module)
{
    int saved_errno = errno;
    uint64_t identity = spool_function_identity(kind, line, name, file, module);
    functions_lock();
    uint32_t number = (uint32_t)map_get(&numbers, identity);
    if (!number && !forgotten && has_room(kind) &&
        (number = add(kind, line, (const char *[]){name, file, module})))
        map_put(&numbers, identity, number);
    if (!number && !forgotten && kind != FUNCTION_LINE)
        spool_note(SHORTFALL_FUNCTIONS_MERGED);
    functions_unlock();
    errno = saved_errno;
    return number || kind == FUNCTION_LINE ? number : OTHER_FUNCTIONS;
}

void functions_copy_name(uint32_t function, char *name, size_t size)
{
    functions_lock();
    bool known = function && function <= functions.count;
    text_format(name, size, "%s",
                known ? texts.items + functions.items[function - 1].text_offset : "");
    functions_unlock();
}

void functions_start(void)
{
    functions_lock();
    for (size_t i = 0; i < functions.count; i++)
        write_to_spool(&functions.items[i], (uint32_t)i + 1);
    if (!functions.count)
        add(FUNCTION_PYTHON, 0, (const char *[]){"<other functions>", "", ""});
    functions_unlock();
}

void functions_forget(void)
{
    functions_lock();
    map_free(&numbers);
    free(texts.items);
    free(functions.items);
    memset(&texts, 0, sizeof texts);
    memset(&functions, 0, sizeof functions);
    forgotten = true;
    functions_unlock();
    malloc_trim(0);
}

void functions_lock(void)
{
    pthread_mutex_lock(&lock);
}

void functions_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
