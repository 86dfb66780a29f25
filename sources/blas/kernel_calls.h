/*
 * This module times the calls of BLAS, LAPACK and FFTW. No such name is exported: each library's
 * own imports are pointed at stubs, which go on to the very function that the loader chose for that
 * library.
 */
#pragma once

#include "sources/blas/stubs.h"

void *kernel_calls_forwarder(const struct routine *routine);
void *kernel_calls_gate(const struct routine *routine);
