/* This module does what all the commands do alike: options, help, version and exit status. */
#pragma once

#include "common/text.h"

#include <getopt.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };
/* Where the short options begin with "-", an operand comes as an option with this key. */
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
    const char *usage; /* the start of the help */
    /*
     * The help puts the meanings in this column. The meaning of an option that is too long for it
     * follows the longest option.
     */
    int meaning_column;
};

/*
 * Returns the next option of the command's own, or -1. Exits for --help, --version and wrong usage.
 */
int cli_next_option(const struct cli *cli, int argc, char **argv);
/* Returns the one argument that is not an option. Exits if there is not exactly one. */
const char *cli_only_operand(const struct cli *cli, int argc, char **argv, const char *what);
long cli_positive_number(const struct cli *cli, const char *option, const char *value);
_Noreturn void cli_usage_error(const struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Returns the exit status. It says the failure if there is one, and checks that the output was
 * written.
 */
int cli_finish(const struct failure *failure);
