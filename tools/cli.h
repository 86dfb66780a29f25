/* What all the commands do alike: options, help, version and exit status. */
#pragma once

#include "common/text.h"

#include <getopt.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };
/* The option that an operand comes as, where the short options begin with "-". */
enum { CLI_OPERAND = 1 };

/* Every command also has --help and --version, whose keys are 'h' and 'V'. */
struct cli_option {
    int key; /* what cli_next_option returns for it */
    const char *name;
    const char *value; /* as the help calls it; NULL for none, and empty if it is optional */
    const char *meaning;
};

struct cli {
    const char *name;
    const char *short_options; /* as for getopt, without h */
    const struct cli_option *options;
    size_t option_count;
    const char *usage;  /* the start of the help */
    int meaning_column; /* in the help, of options that fit; the others' follows the longest */
};

/* The next option of the command's own, or -1. Exits for --help, --version and wrong usage. */
int cli_next_option(const struct cli *cli, int argc, char **argv);
/* The one argument that is not an option. Exits if there is not exactly one. */
const char *cli_only_operand(const struct cli *cli, int argc, char **argv, const char *what);
long cli_positive_number(const struct cli *cli, const char *option, const char *value);
_Noreturn void cli_usage_error(const struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);

/* The exit status: says the failure if there is one, and checks that the output was written. */
int cli_finish(const struct failure *failure);
