#include "lib/record/names/functions.h"

#include "common/array.h"
#include "common/map.h"
#include "common/number_cache.h"
#include "common/secrets.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "lib/record/names/own_packages.h"
#include "lib/spool/spool.h"

#include <malloc.h>
#include <pthread.h>

enum {
    OTHER_FUNCTIONS = 1,
    MAX_TEXT_BYTES = 8 << 20,
    MOST_PLACE_TEXT_BYTES = 3 << 20,
    MOST_ANNOTATIONS = 8192, /* of marks, and again of regions */
    MOST_ANNOTATION_TEXT_BYTES = 1 << 20,
    KEPT_FOR_COMMUNICATION = 512, /* so that its time is never taken for computing */
};

struct function {
    enum function_kind kind;
    int line;
    int64_t library;
    int64_t address;
    uint32_t text_offset;
    uint32_t text_bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map numbers; /* by a 64-bit hash of the identity */
/* These are a private copy, from which a forked child fills its own spool. */
static ARRAY(struct function) functions;
static ARRAY(char) texts;
static uint8_t owners[SPOOL_MAX_FUNCTIONS];
static uint8_t kinds[SPOOL_MAX_FUNCTIONS];
static bool forgotten;

struct shown_file {
    char name[64];
    int line_offset;
};

static struct map shown_files;    /* by a hash of the file's own name */
static _Atomic uint32_t in_spool; /* how many have been written */

/* Programs make these names up as they go, so each kind has a limit of its own. */
struct annotations {
    const char *others_name;
    uint32_t others;
    uint32_t count;
    uint32_t text_bytes;
};

static struct annotations marks = {.others_name = "<other marks>"};
static struct annotations regions = {.others_name = "<other regions>"};

static struct annotations *annotations_of(enum function_kind kind)
{
    if (kind == FUNCTION_MARK)
        return &marks;
    if (kind == FUNCTION_REGION)
        return &regions;
    return NULL;
}

static bool write_to_spool(const struct function *function, uint32_t number)
{
    struct spool_function *record = spool_allocate(sizeof *record + function->text_bytes, number);
    if (!record)
        return false;
    record->line = function->line;
    record->kind = function->kind;
    record->library = function->library;
    record->address = function->address;
    memcpy(record->text, texts.items + function->text_offset, function->text_bytes);
    spool_publish(record, CHUNK_FUNCTION);
    return true;
}

static void write_new_functions(void)
{
    while (spool && in_spool < functions.count &&
           write_to_spool(&functions.items[in_spool], in_spool + 1))
        in_spool++;
}

static enum function_owner owner_of(const struct function *function)
{
    enum function_kind kind = function->kind;
    const char *name = texts.items + function->text_offset;
    const char *file = name + strlen(name) + 1;
    const char *module = file + strlen(file) + 1;
    if (kind == FUNCTION_REGION)
        return OWNER_PROGRAM;
    if (kind != FUNCTION_IO &&
        (function_kind(kind)->traits & (TRAIT_INTERCEPTED | TRAIT_ANNOTATION)))
        return OWNER_EVENT;
    if (kind == FUNCTION_PYTHON && file[0] && own_packages_include(file, module))
        return OWNER_PROGRAM;
    return OWNER_LIBRARY;
}

enum function_owner functions_owner(uint32_t function)
{
    return owners[function];
}

/* A file has many functions, and hashing its name is quicker than searching it for secrets. */
static void mask_file(char *file)
{
    static struct number_cache plain_files;
    uint64_t key = hash_text(0, file);
    uint32_t unused;
    if (number_cache_get(&plain_files, key, &unused))
        return;
    secrets_mask(file);
    if (hash_text(0, file) == key)
        number_cache_put(&plain_files, key, 0);
}

static uint32_t add(const struct spool_function *head, const char *const parts[3])
{
    if (!ARRAY_RESERVE(functions, 1) || !ARRAY_RESERVE(texts, (size_t)3 * SPOOL_NAME_BYTES)) {
        spool_note(SHORTFALL_NO_MEMORY);
        return 0;
    }
    struct function function = {.kind = head->kind,
                                .line = head->line,
                                .library = head->library,
                                .address = head->address,
                                .text_offset = (uint32_t)texts.count,
                                .text_bytes = 0};
    struct annotations *annotations = annotations_of(function.kind);
    enum { NAME, FILE_NAME, MODULE, PARTS };
    for (int i = 0; i < PARTS; i++) {
        char *text = texts.items + function.text_offset + function.text_bytes;
        text_format(text, SPOOL_NAME_BYTES, "%s", parts[i]);
        /* Other names are identifiers, or lines of source that have been masked already. */
        if (i == NAME && annotations)
            secrets_mask(text);
        if (i == FILE_NAME)
            mask_file(text);
        function.text_bytes += (uint32_t)strlen(text) + 1;
    }
    if (annotations) {
        annotations->count++;
        annotations->text_bytes += function.text_bytes;
    }
    texts.count += function.text_bytes;
    functions.items[functions.count++] = function;
    kinds[functions.count] = (uint8_t)function.kind;
    owners[functions.count] = (uint8_t)owner_of(&function);
    write_new_functions();
    return (uint32_t)functions.count;
}

static bool is_place(enum function_kind kind)
{
    return kind == FUNCTION_LINE || kind == FUNCTION_ADDRESS;
}

static bool has_room(enum function_kind kind)
{
    if (function_kind(kind)->time_class == CLASS_COMMUNICATION)
        return functions.count + 1 < SPOOL_MAX_FUNCTIONS;
    if (is_place(kind))
        return functions.count < SPOOL_MAX_FUNCTIONS / 2 && texts.count < MOST_PLACE_TEXT_BYTES;
    const struct annotations *annotations = annotations_of(kind);
    if (annotations && (annotations->count >= MOST_ANNOTATIONS ||
                        annotations->text_bytes >= MOST_ANNOTATION_TEXT_BYTES))
        return false;
    return functions.count + KEPT_FOR_COMMUNICATION < SPOOL_MAX_FUNCTIONS &&
           texts.count < MAX_TEXT_BYTES;
}

static uint32_t others_of(enum function_kind kind)
{
    struct annotations *annotations = annotations_of(kind);
    if (annotations && !annotations->others && has_room(FUNCTION_MPI))
        annotations->others = add(&(struct spool_function){.line = 0, .kind = kind},
                                  (const char *[]){annotations->others_name, "", ""});
    if (annotations && annotations->others) {
        spool_note(SHORTFALL_ANNOTATIONS_MERGED);
        return annotations->others;
    }
    spool_note(SHORTFALL_FUNCTIONS_MERGED);
    return OTHER_FUNCTIONS;
}

void functions_show_file_as(const char *file, const char *name, int line_offset)
{
    GUARD_SCOPE();
    functions_lock();
    struct shown_file *shown = map_find_or_make(&shown_files, hash_text(0, file), sizeof *shown);
    if (shown) {
        TEXT_SET(shown->name, "%s", name);
        shown->line_offset = line_offset;
    }
    functions_unlock();
}

static const struct shown_file *shown_file_of(const char *file)
{
    if (!shown_files.count)
        return NULL;
    return (const struct shown_file *)(uintptr_t)map_get(&shown_files, hash_text(0, file));
}

/* A notebook compiles each statement of a cell apart, and together they are one function. */
static void move_to_shown_file(struct spool_function *head, const char *name,
                               const struct shown_file *shown)
{
    if (head->kind == FUNCTION_PYTHON && strcmp(name, "<module>") == 0) {
        head->line = 1;
        head->address = 0;
    } else if (head->line > 0) {
        head->line += shown->line_offset;
    }
}

uint32_t functions_intern(enum function_kind kind, const char *name, const char *file, int line,
                          const char *module)
{
    return functions_intern_native(&(struct spool_function){.line = line, .kind = kind}, name, file,
                                   module);
}

uint32_t functions_intern_native(const struct spool_function *head, const char *name,
                                 const char *file, const char *module)
{
    GUARD_SCOPE();
    enum function_kind kind = head->kind;
    functions_lock();
    struct spool_function moved;
    const struct shown_file *shown = shown_file_of(file);
    if (shown) {
        moved = *head;
        move_to_shown_file(&moved, name, shown);
        head = &moved;
        file = shown->name;
    }
    uint64_t identity = spool_function_identity(head, name, file, module);
    uint32_t number = (uint32_t)map_get(&numbers, identity);
    if (!number && !forgotten && has_room(kind)) {
        number = add(head, (const char *[]){name, file, module});
        if (number)
            map_put(&numbers, identity, number);
    }
    if (!number && !forgotten && !is_place(kind))
        number = others_of(kind);
    functions_unlock();
    if (!number && !is_place(kind))
        return OTHER_FUNCTIONS;
    return number;
}

bool functions_are_in_spool(uint32_t up_to)
{
    if (up_to > in_spool) {
        functions_lock();
        write_new_functions();
        functions_unlock();
    }
    return up_to <= in_spool;
}

enum function_kind functions_kind(uint32_t function)
{
    return kinds[function];
}

bool functions_communicates(uint32_t function)
{
    return function_kind(kinds[function])->time_class == CLASS_COMMUNICATION;
}

void functions_copy_name(uint32_t function, char *name, size_t size)
{
    functions_lock();
    const char *text = "";
    if (function && function <= functions.count)
        text = texts.items + functions.items[function - 1].text_offset;
    text_format(name, size, "%s", text);
    functions_unlock();
}

int functions_copy_place(uint32_t function, char *file, size_t size)
{
    functions_lock();
    const char *text = "";
    int line = 0;
    if (function && function <= functions.count) {
        const struct function *known = &functions.items[function - 1];
        const char *name = texts.items + known->text_offset;
        text = name + strlen(name) + 1;
        line = known->line;
    }
    text_format(file, size, "%s", text);
    functions_unlock();
    return line;
}

void functions_start(void)
{
    functions_lock();
    in_spool = 0;
    write_new_functions();
    if (!functions.count)
        add(&(struct spool_function){.line = 0, .kind = FUNCTION_PYTHON},
            (const char *[]){"<other functions>", "", ""});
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
    if (!guard.holds_locks)
        pthread_mutex_lock(&lock);
}

bool functions_try_lock(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void functions_unlock(void)
{
    if (!guard.holds_locks)
        pthread_mutex_unlock(&lock);
}
