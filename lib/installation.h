/* Finds the other parts of mpyprof relative to this one, so that an installed tree can be moved. */
#ifndef MPYPROF_INSTALLATION_H
#define MPYPROF_INSTALLATION_H

#include <stdbool.h>
#include <stddef.h>

enum installed { INSTALLED_COMMAND, INSTALLED_LIBRARY, INSTALLED_MODULE };

bool installation_find(char *path, size_t size, enum installed kind, const char *name);

#endif
