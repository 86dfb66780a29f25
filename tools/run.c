/* mpyprof-run: sets the preload and the settings, and becomes the command. */
#include "common/file.h"
#include "lib/loader/installation.h"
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
static struct cli_option options[MAX_SETTINGS + 1];
static struct cli cli = {
    "mpyprof-run", "+", options,
    .usage =
        "Usage: mpyprof-run [OPTION]... [--] COMMAND...\n"
        "   or: mpyprof-run --check [OPTION]... [--] [PYTHON]\n"
        "Run COMMAND under the profiler. Each option sets the MPYPROF_ variable of its name.\n",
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
        'c', "check", NULL, "say what is found here, and how to get what is missing"};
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

/* LD_PRELOAD cannot hold a path with a space in it; the search path can. */
static bool preload(const char *library)
{
    char folder[PATH_MAX];
    path_folder(folder, sizeof folder, library);
    if (!strchr(library, ' '))
        return prepend("LD_PRELOAD", library);
    return prepend("LD_LIBRARY_PATH", folder) && prepend("LD_PRELOAD", path_base(library));
}

int main(int argc, char **argv)
{
    make_options();
    settings_read(&settings, environ);
    bool check = false;
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        if (option == 'c')
            check = true;
        else
            apply_setting((size_t)(option - FIRST_SETTING), optarg ? optarg : "1");
    }
    if (!check && optind == argc)
        cli_usage_error(&cli, "name a command");
    struct failure failure = {""};
    char library[PATH_MAX];
    if (!installation_find(library, sizeof library, INSTALLED_LIBRARY, "libmpyprof.so") ||
        !preload(library)) {
        failure_set(&failure,
                    "cannot find libmpyprof.so beside this command; install mpyprof again");
    } else if (check) {
        bool usable = run_check(library, optind < argc ? argv[optind] : "python3");
        return cli_finish(NULL) == EXIT_DONE && usable ? EXIT_DONE : EXIT_FAILED;
    } else if (settings.flops == FLOPS_EMULATED) {
        run_emulated(argv + optind, &failure);
    } else {
        execvp(argv[optind], argv + optind);
        failure_set(&failure, "cannot run %s: %s", argv[optind], strerror(errno));
    }
    return cli_finish(&failure);
}
