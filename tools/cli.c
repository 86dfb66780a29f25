#include "tools/cli.h"

#include "config.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cli_usage_error(const struct cli *cli, const char *format, ...)
{
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    text_say("%s; see %s --help", problem, cli->name);
    exit(EXIT_USAGE);
}

int cli_next_option(const struct cli *cli, int argc, char **argv)
{
    char letters[32];
    int order = (int)strspn(cli->short_options, "+-");
    TEXT_SET(letters, "%.*s:h%s", order, cli->short_options, cli->short_options + order);
    int option = getopt_long(argc, argv, letters, cli->options, NULL);
    if (option == ':')
        cli_usage_error(cli, "%s needs a value", argv[optind - 1]);
    if (option == '?' && optopt && !text_starts_with(argv[optind - 1], "--"))
        cli_usage_error(cli, "unknown option -%c", optopt);
    if (option == '?')
        cli_usage_error(cli, "unknown option %s", argv[optind - 1]);
    if (option == 'h')
        cli->print_help();
    if (option == 'V')
        printf("%s (mpyprof) %s\n", cli->name, PACKAGE_VERSION);
    if (option == 'h' || option == 'V')
        exit(cli_finish(NULL));
    return option;
}

const char *cli_only_operand(const struct cli *cli, int argc, char **argv, const char *what)
{
    if (argc - optind != 1)
        cli_usage_error(cli, "name %s %s", argc == optind ? "a" : "only one", what);
    return argv[optind];
}

long cli_positive_number(const struct cli *cli, const char *option, const char *value)
{
    char *end;
    long number = strtol(value, &end, 10);
    if (*end || number < 1)
        cli_usage_error(cli, "%s takes a whole number from 1, not '%s'", option, value);
    return number;
}

int cli_finish(const struct failure *failure)
{
    if (failure && failure->text[0]) {
        text_say("%s", failure->text);
        return EXIT_FAILED;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        text_say("cannot write the output: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return EXIT_DONE;
}
