#include "format/trace_schema.h"

#include "common/compiler.h"

#include <math.h>

/* clang-format off */
#define ADDED(value) true, value
#define COLUMN(T, name, type, ...) {#name, COLUMN_##type, __VA_ARGS__},
#define TABLE(T, name, ...) [TABLE_##T] = {#name, T##_COLUMN_COUNT, {T##_COLUMNS(COLUMN, T)}},
#define INDEX_COLUMN(T, name, ...) {#name, COLUMN_INTEGER, __VA_ARGS__},

const struct table_schema trace_schema[TABLE_COUNT] = {
    TRACE_TABLES(TABLE)
    [TABLE_INDEX] = {"index", RANK_TABLE_COUNT, {RANK_TABLES(INDEX_COLUMN)}},
};

#define FACT(name, type) \
    {#name, FACT_##type, offsetof(struct trace_facts, name), sizeof((struct trace_facts){0}.name)}

const struct fact_schema trace_fact_schema[] = {
    FACT(format, TEXT), FACT(format_version, INTEGER), FACT(producer, TEXT), FACT(writer, TEXT),
    FACT(ranks, INTEGER), FACT(complete, INTEGER), FACT(start_unix_ns, INTEGER), FACT(run, TEXT),
    FACT(job_id, TEXT), FACT(command, TEXT), FACT(mpi_library, TEXT), FACT(python, TEXT),
    FACT(runtime_s, REAL), FACT(load_balance, REAL), FACT(communication_efficiency, REAL),
    FACT(parallel_efficiency, REAL), FACT(mode, INTEGER),
};
/* clang-format on */
const size_t trace_fact_count = COUNT_OF(trace_fact_schema);

void trace_facts_rate(struct trace_facts *facts, int64_t ranks, int64_t useful_sum_ns,
                      int64_t useful_max_ns, int64_t span_max_ns)
{
    facts->runtime_s = NAN;
    facts->load_balance = NAN;
    facts->communication_efficiency = NAN;
    facts->parallel_efficiency = NAN;
    if (span_max_ns <= 0)
        return;
    facts->runtime_s = (double)span_max_ns / 1e9;
    if (ranks <= 0 || useful_max_ns <= 0)
        return;
    double mean_ns = (double)useful_sum_ns / (double)ranks;
    facts->load_balance = mean_ns / (double)useful_max_ns;
    facts->communication_efficiency = (double)useful_max_ns / (double)span_max_ns;
    facts->parallel_efficiency = mean_ns / (double)span_max_ns;
}
