/*
 * This header gives the unit tests their checks. They need nothing but libc, so that they also run
 * cross-compiled.
 */
#pragma once

#include <stdio.h>

static int check_failures;

#define CHECK(condition) \
    ((condition) ? (void)0 \
                 : (void)(check_failures++, \
                          fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition)))
