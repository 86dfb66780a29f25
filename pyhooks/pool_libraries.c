#include "pyhooks/pool_libraries.h"

#include "format/vocabulary.h"

#include <string.h>

/* loky began as a copy of the standard executor, and has kept these names. */
#define PROCESS_EXECUTOR_POINTS \
    [POOL_OPEN] = {"ProcessPoolExecutor.__init__", \
                   {[POOL_CHANNEL] = "0._call_queue"}, \
                   .is_read_after = true}, \
    [POOL_SUBMIT] = {"ProcessPoolExecutor.submit", \
                     {[POOL_CHANNEL] = "0._call_queue", \
                      [POOL_WORKERS] = "0._max_workers", \
                      [POOL_KEY] = "0._queue_count"}}, \
    [POOL_SERVE] = {"_process_worker", {[POOL_CHANNEL] = "0"}}, \
    [POOL_TAKE] = {"get", \
                   {[POOL_CHANNEL] = "0", [POOL_KEY] = "r.work_id", [POOL_FUNCTION] = "r.fn"}}, \
    [POOL_GIVE] = {"put", {[POOL_CHANNEL] = "1"}}

#define THREAD_EXECUTOR_POINTS(queue, function) \
    [POOL_OPEN] = {"ThreadPoolExecutor.__init__", \
                   {[POOL_CHANNEL] = "0._work_queue"}, \
                   .is_read_after = true}, \
    [POOL_SUBMIT] = {"ThreadPoolExecutor.submit", \
                     {[POOL_CHANNEL] = "0._work_queue", [POOL_WORKERS] = "0._max_workers"}}, \
    [POOL_SERVE] = {"_worker", {[POOL_CHANNEL] = (queue)}}, \
    [POOL_RUN] = {"_WorkItem.run", {[POOL_FUNCTION] = (function)}}

#define JOB_POINT(name) \
    { \
        name, \
            {[POOL_CHANNEL] = "1._inqueue", \
             [POOL_WORKERS] = "1._processes", \
             [POOL_KEY] = "0._job"}, \
            .is_read_after = true \
    }

/* joblib's back ends are loky, and multiprocessing's Pool and ThreadPool. */
const struct pool_library pool_libraries[MOST_POOL_LIBRARIES] = {
    {"multiprocessing", "multiprocessing.pool",
     .points = {[POOL_OPEN] = {"Pool._repopulate_pool", {[POOL_CHANNEL] = "0._inqueue"}},
                [POOL_SUBMIT] = JOB_POINT("ApplyResult.__init__"),
                [POOL_SUBMIT_AGAIN] = JOB_POINT("IMapIterator.__init__"),
                [POOL_SERVE] = {"worker", {[POOL_CHANNEL] = "0"}},
                [POOL_TAKE] = {"get",
                               {[POOL_CHANNEL] = "0",
                                [POOL_KEY] = "r[0]",
                                [POOL_FUNCTION] = "r[2]",
                                [POOL_CHUNK] = "r[3][0]"}},
                [POOL_GIVE] = {"put", {[POOL_CHANNEL] = "1"}}}},
    {"concurrent.futures", "concurrent.futures.process", .points = {PROCESS_EXECUTOR_POINTS}},
    {"concurrent.futures", "concurrent.futures.thread", .last_python = 13,
     .points = {THREAD_EXECUTOR_POINTS("1", "0.fn")}, .channel_in_loop = "r.f_locals[work_queue]"},
    {"concurrent.futures", "concurrent.futures.thread", .first_python = 14,
     .points = {THREAD_EXECUTOR_POINTS("2", "0.task[0]")},
     .channel_in_loop = "r.f_locals[work_queue]"},
    {"loky", "joblib.externals.loky.process_executor", .points = {PROCESS_EXECUTOR_POINTS}},
    {"loky", "loky.process_executor", .points = {PROCESS_EXECUTOR_POINTS}},
    {"mpi4py.futures", "mpi4py.futures._core", POOL_SPANS_RANKS,
     .points = {[POOL_SUBMIT] = {"MPIPoolExecutor.submit", .module = "mpi4py.futures.pool"},
                [POOL_SERVE] = {"server_exec"},
                [POOL_TAKE] =
                    {"recv",
                     {[POOL_CHANNEL] = "0", [POOL_FUNCTION] = "r[0]", [POOL_BYTES] = "3.count"}},
                [POOL_GIVE] = {"issend", {[POOL_CHANNEL] = "0"}}}},
    {"dask", "distributed.worker", POOL_SPANS_RANKS | POOL_RUNS_GRAPHS,
     .points = {[POOL_OPEN] =
                    {"Worker.__init__",
                     {[POOL_CHANNEL] = "0.scheduler.address", [POOL_WORKERS] = "0.state.nthreads"},
                     .is_read_after = true},
                [POOL_SUBMIT] = {"Client._send_to_scheduler",
                                 {[POOL_CHANNEL] = "0.scheduler.address",
                                  [POOL_KEY] = "1[keys]",
                                  [POOL_BYTES] = "1[expr_ser].frames"},
                                 .module = "distributed.client"},
                [POOL_RUN] = {"_run_task",
                              {[POOL_CHANNEL] = "2[worker].scheduler.address",
                               [POOL_KEY] = "3",
                               [POOL_FUNCTION] = "0.func",
                               [POOL_INPUTS] = "1"}}}},
};

const struct pool_wrapper pool_wrappers[MOST_POOL_WRAPPERS] = {
    {"method", "r.__func__"},
    {"partial", "r.func"},
    {"_lru_cache_wrapper", "r.__wrapped__"},
    {"BatchedCalls", "r.items[0][0]"},        /* joblib's */
    {"_TracebackCapturingWrapper", "r.func"}, /* joblib's */
    {"_FuncWrapper", "r.function"},           /* scikit-learn's */
    {"_FunctionWrapper", "r.f"},              /* emcee's and SciPy's */
};

bool pool_libraries_runs_chunk(const char *name)
{
    return strcmp(name, "mapstar") == 0 || strcmp(name, "starmapstar") == 0 ||
           strcmp(name, "_process_chunk") == 0 || strcmp(name, "_apply_chunks") == 0;
}
