#include "tools/check_facts.h"

#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The value is made printable, so that it cannot span lines. */
static void print_text(const char *name, const char *value)
{
    char printable[1024];
    text_printable(printable, sizeof printable, value);
    printf("%s=%s\n", name, printable);
}

void check_facts_print(const struct check_facts *facts)
{
    print_text("python", facts->python);
    print_text("mpi_library", facts->mpi_library);
    print_text("writer", facts->writer);
    print_text("flops_note", facts->flops_note);
    printf("shortfalls=%" PRId64 "\n", facts->shortfalls);
}

void check_facts_parse(struct check_facts *facts, char *lines)
{
    while (lines) {
        char *value = strsep(&lines, "\n");
        const char *name = strsep(&value, "=");
        if (!value)
            continue;
        if (strcmp(name, "python") == 0)
            TEXT_SET(facts->python, "%s", value);
        else if (strcmp(name, "mpi_library") == 0)
            TEXT_SET(facts->mpi_library, "%s", value);
        else if (strcmp(name, "writer") == 0)
            TEXT_SET(facts->writer, "%s", value);
        else if (strcmp(name, "flops_note") == 0)
            TEXT_SET(facts->flops_note, "%s", value);
        else if (strcmp(name, "shortfalls") == 0)
            facts->shortfalls = strtoll(value, NULL, 10);
    }
}
