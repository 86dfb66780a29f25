/* mpyprof-run: sets the preload and the settings, and becomes the command. */
#include "lib/settings/settings.h"
#include "tools/cli.h"
#include "tools/run_modes.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_SETTING = 256, MAX_SETTINGS = 64, FLAG_BYTES = 32, MEANING_BYTES = 256 };

static char flags[MAX_SETTINGS][FLAG_BYTES], meanings[MAX_SETTINGS][MEANING_BYTES];
static struct cli_option options[MAX_SETTINGS + 3];
static struct cli cli = {
    "mpyprof-run", "+", options,
    .usage =
        "Usage: mpyprof-run [OPTION]... [--] COMMAND...\n"
        "   or: mpyprof-run --check [OPTION]... [--] [PYTHON]\n"
        "   or: python -m mpyprof [OPTION]... SCRIPT | -m MODULE [ARGUMENT]...\n"
        "Run COMMAND under the profiler. Put this after mpirun or srun, but before torchrun.\n"
        "Each option down to --quiet sets the MPYPROF_ variable of its name, and its default is\n"
        "in brackets. A switch also takes a value, so --io=0 turns that one off.\n",
    .meaning_column = 23};

static void make_options(void)
{
    for (size_t i = 0; i < setting_count; i++) {
        const struct setting *setting = &setting_table[i];
        bool is_switch = setting_is_switch(setting);
        for (size_t j = 0; setting->name[j]; j++)
            flags[i][j] = (char)(setting->name[j] == '_' ? '-' : tolower(setting->name[j]));
        TEXT_SET(meanings[i], setting->fallback[0] && !is_switch ? "%s (%s)" : "%s",
                 setting->meaning, setting->fallback);
        options[cli.option_count++] = (struct cli_option){FIRST_SETTING + (int)i, flags[i],
                                                          is_switch ? "" : "VALUE", meanings[i]};
    }
    options[cli.option_count++] = (struct cli_option){
        'c', "check", NULL, "profile a trial job, and say how to get anything that is missing"};
    options[cli.option_count++] =
        (struct cli_option){'l', "library", NULL, "print the path for LD_PRELOAD"};
    options[cli.option_count++] = (struct cli_option){
        'p', "python", "PYTHON", "give COMMAND to this Python; repeat it for each of its flags"};
}

static void apply_setting(size_t index, const char *value)
{
    const struct setting *setting = &setting_table[index];
    if (!setting_parse(setting, value, &settings))
        cli_usage_error(&cli, "--%s takes %s, not '%s'", flags[index], setting_expects(setting),
                        value);
    char variable[64];
    TEXT_SET(variable, "MPYPROF_%s", setting->name);
    setenv(variable, value, 1);
}

static bool prepend(const char *variable, const char *value)
{
    const char *old = getenv(variable);
    char *joined;
    if (asprintf(&joined, "%s%s%s", value, old && old[0] ? ":" : "", old ? old : "") < 0)
        return false;
    bool set = setenv(variable, joined, 1) == 0;
    free(joined);
    return set;
}

/* With --python, the first of Python's own options, such as -m, ends ours. */
static bool is_for_python(const char *word)
{
    return word && word[0] == '-' && word[1] != '-' && strcmp(word, "-h") != 0;
}

static void become(char *const *command, struct failure *failure)
{
    if (settings.flops == FLOPS_EMULATED) {
        run_emulated(command, failure);
        return;
    }
    execvp(command[0], command);
    failure_set(failure, "cannot run %s: %s", command[0], strerror(errno));
}

int main(int argc, char **argv)
{
    make_options();
    settings_read(&settings, environ);
    bool check = false, print_library = false;
    char *command[argc + 1];
    int words = 0;
    for (int option; !(words && is_for_python(argv[optind])) &&
                     (option = cli_next_option(&cli, argc, argv)) != -1;) {
        if (option == 'c')
            check = true;
        else if (option == 'l')
            print_library = true;
        else if (option == 'p')
            command[words++] = optarg;
        else
            apply_setting((size_t)(option - FIRST_SETTING), optarg ? optarg : "1");
    }
    if (!check && !print_library && optind == argc)
        cli_usage_error(&cli, words ? "name a script, or a module after -m" : "name a command");
    if (print_library && (check || optind < argc))
        cli_usage_error(&cli, "--library runs nothing");
    memcpy(command + words, argv + optind, (size_t)(argc - optind + 1) * sizeof *argv);
    struct failure failure = {""};
    char library[PATH_MAX];
    if (!run_find_library(library, &failure))
        return cli_finish(&failure);
    if (print_library) {
        puts(library);
    } else if (!prepend("LD_PRELOAD", library)) {
        failure_set(&failure, "cannot set LD_PRELOAD: %s", strerror(errno));
    } else if (check) {
        bool usable = run_check(library, optind < argc ? argv[optind] : command[0] ?: "python3");
        return cli_finish(NULL) == EXIT_DONE && usable ? EXIT_DONE : EXIT_FAILED;
    } else {
        become(command, &failure);
    }
    return cli_finish(&failure);
}
