/* This file runs a command under the Valgrind tool that counts FLOPs. */
#include "tools/run_modes.h"

#include "common/array.h"
#include "common/file.h"
#include "config.h"
#include "format/emulator_request.h"
#include "lib/loader/installation.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef EMULATOR_PLATFORM
#define EMULATOR_PLATFORM ""
#endif

void run_emulated(char *const *command, struct failure *failure)
{
    char path[PATH_MAX];
    char tool[PATH_MAX + 64];
    if (!installation_find(path, sizeof path, INSTALLED_MODULE,
                           EMULATOR_TOOL "-" EMULATOR_PLATFORM)) {
        failure_set(failure, "the emulator is not installed: install the mpyprof-emulator wheel "
                             "or, for a build from source, install valgrind and build again");
        return;
    }
    /* Valgrind looks for a tool in its own folder, so the tool's name leads out of that folder. */
    TEXT_SET(tool, "--tool=../../../../../../../../../../../../../../..%.*s",
             (int)(strlen(path) - strlen("-" EMULATOR_PLATFORM)), path);
    /* The emulator's wheel brings the Valgrind that it was built on. */
    char valgrind[PATH_MAX];
    char folder[PATH_MAX];
    if (installation_find(valgrind, sizeof valgrind, INSTALLED_MODULE, "valgrind/valgrind")) {
        path_folder(folder, sizeof folder, valgrind);
        setenv("VALGRIND_LIB", folder, 1);
    } else {
        TEXT_SET(valgrind, "valgrind");
    }
    /* Scripts and spawned workers are followed; our own commands and MPI's daemons are not. */
    char *const options[] = {
        valgrind,
        tool,
        "--quiet",
        "--command-line-only=yes",
        "--vgdb=no",
        "--fair-sched=try",
        "--trace-children=yes",
        "--trace-children-skip=*/mpyprof-*,*/orted,*/prte*,*/hydra_*,*/mpiexec*"};
    ARRAY(char *) words = {0};
    bool listed = true;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        listed = listed && ARRAY_PUSH(words, options[i]);
    for (; *command; command++)
        listed = listed && ARRAY_PUSH(words, *command);
    if (listed && ARRAY_PUSH(words, NULL))
        execvp(options[0], words.items);
    failure_set(failure, "cannot run valgrind: %s", strerror(errno));
    free(words.items);
}
