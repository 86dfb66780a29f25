/*
 * This is a libFuzzer target. An input that begins as a checkpoint does goes through the spool
 * parser and every table. Any other input is an environment for the settings parser.
 * tests/test_fuzz.py builds it.
 */
#include "collector/names.h"
#include "collector/rank_tables.h"
#include "collector/run.h"
#include "format/checkpoint_format.h"
#include "lib/settings/settings.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void make_rows(struct run *run, struct failure *failure)
{
    static rank_rows *const passes[] = {rank_rows_of_timeline, rank_rows_of_threads,
                                        rank_rows_of_totals, rank_rows_of_messages, rank_row};
    struct table tables[TABLE_COUNT];
    for (int t = 0; t < TABLE_COUNT; t++)
        table_begin_sizing(&tables[t], t);
    struct names names = {0};
    if (names_unify(&names, &process_group_alone, run->ranks, run->rank_count, failure)) {
        names_add_rows(&names, &tables[TABLE_FUNCTIONS]);
        for (size_t r = 0; r < run->rank_count; r++)
            for (size_t i = 0; i < COUNT_OF(passes); i++)
                passes[i](&run->ranks[r], tables);
    }
    names_free(&names);
}

static void read_checkpoint(const uint8_t *bytes, size_t size)
{
    int file = memfd_create("checkpoint", 0);
    char path[64];
    TEXT_SET(path, "/proc/self/fd/%d", file);
    file_write_at(file, bytes, size, 0);
    struct run run;
    struct failure failure = {""};
    if (run_load(&run, path, 0, &failure))
        make_rows(&run, &failure);
    else if (!failure.text[0])
        abort(); /* a refusal names its cause */
    run_free(&run);
    close(file);
}

static void read_settings(const uint8_t *bytes, size_t size)
{
    char *variable = strndup((const char *)bytes, size);
    settings_read(&settings, (char *[]){variable, NULL});
    if (settings.min_duration_ns < 0 || settings.max_timeline_bytes < 0 || !settings.output[0])
        abort();
    free(variable);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    bool is_checkpoint = size >= 8 && memcmp(bytes, CHECKPOINT_MAGIC, 8) == 0;
    if (is_checkpoint)
        read_checkpoint(bytes, size);
    else
        read_settings(bytes, size);
    return 0;
}
