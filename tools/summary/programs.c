/* This file says which program each rank of a merged trace is. */
#include "common/file.h"
#include "common/hash.h"
#include "tools/stack_text.h"
#include "tools/summary/summary.h"

enum { MOST_PROGRAMS_SHOWN = 4 };

struct words summary_word_command(const struct profile *profile, int64_t rank)
{
    struct words words = {""};
    struct rows rows = {0};
    if (trace_read_rank(profile->trace, TABLE_PROGRAMS, rank, &rows) && rows.count)
        TEXT_SET(words.text, "%s", rows_text(&rows, PROGRAMS_command, 0));
    rows_free(&rows);
    return words;
}

/*
 * Returns words such as "dask worker" for "/env/bin/python3 /env/bin/dask worker tcp://node:8786".
 */
static struct words word_program(const struct profile *profile, int64_t rank)
{
    struct words command = summary_word_command(profile, rank);
    struct words program = {""};
    char *rest = NULL;
    int taken = 0;
    for (char *word = strtok_r(command.text, " ", &rest); word && taken < 2;
         word = strtok_r(NULL, " ", &rest)) {
        bool is_interpreter = word[0] == '-' || text_starts_with(path_base(word), "python");
        if (taken && strpbrk(word, "-/:."))
            break;
        if (!taken && is_interpreter)
            continue;
        if (taken)
            TEXT_ADD(program.text, " ");
        TEXT_ADD(program.text, "%s", path_base(word));
        taken++;
    }
    return wording_fit(program.text[0] ? program.text : "?", 40);
}

/*
 * `programs` has a hash for each of the profile's ranks. The hashes of the ranks that are said
 * become 0.
 */
static void say_program(struct sheet *sheet, const struct profile *profile, uint64_t *programs,
                        size_t first, bool *members)
{
    uint64_t program = programs[first];
    for (size_t i = 0; i < profile->ranks.count; i++) {
        members[profile->ranks.items[i].rank] = programs[i] == program;
        if (programs[i] == program)
            programs[i] = 0;
    }
    sheet_say(sheet, "  %s: %s", stack_text_ranks(members, profile).text,
              word_program(profile, profile->ranks.items[first].rank).text);
}

void summary_print_programs(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    if (summary->teams.list.count)
        sheet_say(sheet, "Parallel efficiency %s, of the workers alone.",
                  wording_percent(teams_parallel_efficiency(&summary->teams, profile)).text);
    sheet_say(sheet, "The ranks are separate programs, so there is no balance between them:");
    uint64_t *programs = calloc(profile->ranks.count + 1, sizeof *programs);
    bool *members = calloc((size_t)profile->facts.ranks, sizeof *members);
    size_t count = 0;
    if (programs && members)
        count = profile->ranks.count;
    for (size_t i = 0; i < count; i++)
        programs[i] = hash_text(0, word_program(profile, profile->ranks.items[i].rank).text) | 1;
    size_t shown = 0;
    size_t left_out = 0;
    for (size_t i = 0; i < count; i++) {
        if (!programs[i])
            continue;
        if (shown < summary_limit(summary, MOST_PROGRAMS_SHOWN)) {
            say_program(sheet, profile, programs, i, members);
            shown++;
        } else {
            left_out++;
        }
    }
    if (left_out)
        sheet_say(sheet, "  (ranks with other programs: %zu)", left_out);
    free(programs);
    free(members);
}
