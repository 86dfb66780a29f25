#include "analysis/totals/overhead.h"

/* The trace cannot hold a measurement of its own writing. */
double overhead_of_writing_s(const struct trace *trace, int64_t rank)
{
    const double start_s = 0.05;
    const double function_s = 3e-6;
    const double path_s = 1e-6;
    const double event_s = 5e-8;
    return start_s + function_s * (double)trace_rank_rows(trace, TABLE_TOTALS, rank) +
           path_s * (double)trace_rank_rows(trace, TABLE_NODES, rank) +
           event_s * (double)trace_rank_rows(trace, TABLE_TIMELINE, rank);
}
