#include "tools/cli.h"

#include "config.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

static const struct cli_option common_options[] = {{'h', "help", NULL, "show this help"},
                                                   {'V', "version", NULL, "show the version"}};

static const struct cli_option *option_at(const struct cli *cli, size_t i)
{
    if (i < cli->option_count)
        return &cli->options[i];
    return &common_options[i - cli->option_count];
}

static void print_help(const struct cli *cli)
{
    size_t count = cli->option_count + COUNT_OF(common_options);
    char forms[count + 1][64];
    int longest = 0;
    for (size_t i = 0; i < count; i++) {
        const struct cli_option *option = option_at(cli, i);
        bool has_short = option->key <= CHAR_MAX && strchr(cli->short_options, option->key);
        if (has_short)
            TEXT_SET(forms[i], "-%c, --%s", option->key, option->name);
        else
            TEXT_SET(forms[i], "--%s", option->name);
        if (option->value && option->value[0])
            TEXT_ADD(forms[i], " %s", option->value);
        longest = MAX(longest, (int)strlen(forms[i]));
    }
    puts(cli->usage);
    for (size_t i = 0; i < count; i++) {
        int column = cli->meaning_column;
        if ((int)strlen(forms[i]) >= column)
            column = longest + 2;
        printf("  %-*s%s\n", column, forms[i], option_at(cli, i)->meaning);
    }
}

static int argument_of(const struct cli_option *option)
{
    if (!option->value)
        return no_argument;
    if (!option->value[0])
        return optional_argument;
    return required_argument;
}

int cli_next_option(const struct cli *cli, int argc, char **argv)
{
    size_t count = cli->option_count + COUNT_OF(common_options);
    struct option options[count + 1];
    options[count] = (struct option){0};
    for (size_t i = 0; i < count; i++) {
        const struct cli_option *own = option_at(cli, i);
        options[i] =
            (struct option){.name = own->name, .has_arg = argument_of(own), .val = own->key};
    }
    char letters[32];
    int order = (int)strspn(cli->short_options, "+-");
    TEXT_SET(letters, "%.*s:h%s", order, cli->short_options, cli->short_options + order);
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option == ':')
        cli_usage_error(cli, "%s needs a value", argv[optind - 1]);
    if (option == '?' && optopt && !text_starts_with(argv[optind - 1], "--"))
        cli_usage_error(cli, "unknown option -%c", optopt);
    if (option == '?')
        cli_usage_error(cli, "unknown option %s", argv[optind - 1]);
    if (option == 'h')
        print_help(cli);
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
