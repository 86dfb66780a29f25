/* What the findings about the machine add to findings.h. */
#pragma once

#include <stdint.h>

#define MACHINE_FINDING_KINDS(X) X(TOO_MANY_THREADS, too_many_threads)

struct machine_fault {
    int64_t threads, cores;
};
