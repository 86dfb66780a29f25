/* This module refuses the names that a trace cannot take, and beside which nothing may be made. */
#pragma once

#include "common/text.h"

/* Fails for a device, a pipe, a socket, or a descriptor's name such as /dev/stdout. */
bool special_file_check(const char *path, struct failure *failure);
