/* What the findings about the machine add to findings.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MACHINE_FINDING_KINDS(X) \
    X(TOO_MANY_THREADS, too_many_threads) \
    X(SHARED_CORES, shared_cores) \
    X(BUSY_NODE, busy_node) \
    X(CPU_QUOTA, cpu_quota)

/* Of the finding's rank, which went longest without a core, and of the CPUs that it may use. */
struct machine_fault {
    const char *host, *cpus;
    double descheduled_share;
    int64_t cores, ranks, threads;
    double foreign_cores, quota_cores;
    bool threads_are_blas, is_stolen;
};
