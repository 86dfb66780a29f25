/*
 * This module finds the other parts of mpyprof relative to this one, so that an installed tree can
 * be moved.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum installed { INSTALLED_COMMAND, INSTALLED_LIBRARY, INSTALLED_MODULE };

bool installation_find(char *path, size_t size, enum installed kind, const char *name);
