#include "pyhooks/pool_libraries.h"

#include "format/vocabulary.h"

#include <string.h>

/* loky began as a copy of the standard executor, and has kept these names. */
#define PROCESS_EXECUTOR_POINTS \
    [POOL_OPEN] = {.name = "ProcessPoolExecutor.__init__", \
                   .facts = {[POOL_CHANNEL] = "0._call_queue"}, \
                   .is_read_after = true}, \
    [POOL_SUBMIT] = {.name = "ProcessPoolExecutor.submit", \
                     .facts = {[POOL_CHANNEL] = "0._call_queue", \
                               [POOL_WORKERS] = "0._max_workers", \
                               [POOL_KEY] = "0._queue_count"}}, \
    [POOL_SERVE] = {.name = "_process_worker", .facts = {[POOL_CHANNEL] = "0"}}, \
    [POOL_TAKE] = \
        {.name = "get", \
         .facts = {[POOL_CHANNEL] = "0", [POOL_KEY] = "r.work_id", [POOL_FUNCTION] = "r.fn"}}, \
    [POOL_GIVE] = {.name = "put", .facts = {[POOL_CHANNEL] = "1"}}

#define THREAD_EXECUTOR_POINTS(queue, function) \
    [POOL_OPEN] = {.name = "ThreadPoolExecutor.__init__", \
                   .facts = {[POOL_CHANNEL] = "0._work_queue"}, \
                   .is_read_after = true}, \
    [POOL_SUBMIT] = \
        {.name = "ThreadPoolExecutor.submit", \
         .facts = {[POOL_CHANNEL] = "0._work_queue", [POOL_WORKERS] = "0._max_workers"}}, \
    [POOL_SERVE] = {.name = "_worker", .facts = {[POOL_CHANNEL] = (queue)}}, \
    [POOL_RUN] = {.name = "_WorkItem.run", .facts = {[POOL_FUNCTION] = (function)}}

#define JOB_POINT(function) \
    { \
        .name = (function), \
        .facts = {[POOL_CHANNEL] = "1._inqueue", \
                  [POOL_WORKERS] = "1._processes", \
                  [POOL_KEY] = "0._job"}, \
        .is_read_after = true \
    }

/* joblib's back ends are loky, and multiprocessing's Pool and ThreadPool. */
const struct pool_library pool_libraries[MOST_POOL_LIBRARIES] = {
    {.name = "multiprocessing",
     .module = "multiprocessing.pool",
     .points = {[POOL_OPEN] = {.name = "Pool._repopulate_pool",
                               .facts = {[POOL_CHANNEL] = "0._inqueue"}},
                [POOL_SUBMIT] = JOB_POINT("ApplyResult.__init__"),
                [POOL_SUBMIT_AGAIN] = JOB_POINT("IMapIterator.__init__"),
                [POOL_SERVE] = {.name = "worker", .facts = {[POOL_CHANNEL] = "0"}},
                [POOL_TAKE] = {.name = "get",
                               .facts = {[POOL_CHANNEL] = "0",
                                         [POOL_KEY] = "r[0]",
                                         [POOL_FUNCTION] = "r[2]",
                                         [POOL_CHUNK] = "r[3][0]"}},
                [POOL_GIVE] = {.name = "put", .facts = {[POOL_CHANNEL] = "1"}}}},
    {.name = "concurrent.futures",
     .module = "concurrent.futures.process",
     .points = {PROCESS_EXECUTOR_POINTS}},
    {.name = "concurrent.futures",
     .module = "concurrent.futures.thread",
     .last_python = 13,
     .points = {THREAD_EXECUTOR_POINTS("1", "0.fn")},
     .channel_in_loop = "r.f_locals[work_queue]"},
    {.name = "concurrent.futures",
     .module = "concurrent.futures.thread",
     .first_python = 14,
     .points = {THREAD_EXECUTOR_POINTS("2", "0.task[0]")},
     .channel_in_loop = "r.f_locals[work_queue]"},
    {.name = "loky",
     .module = "joblib.externals.loky.process_executor",
     .points = {PROCESS_EXECUTOR_POINTS}},
    {.name = "loky", .module = "loky.process_executor", .points = {PROCESS_EXECUTOR_POINTS}},
    {.name = "mpi4py.futures",
     .module = "mpi4py.futures._core",
     .flags = POOL_SPANS_RANKS,
     .points =
         {[POOL_SUBMIT] = {.name = "MPIPoolExecutor.submit", .module = "mpi4py.futures.pool"},
          [POOL_SERVE] = {.name = "server_exec"},
          [POOL_TAKE] =
              {.name = "recv",
               .facts =
                   {[POOL_CHANNEL] = "0", [POOL_FUNCTION] = "r[0]", [POOL_BYTES] = "3.count"}},
          [POOL_GIVE] = {.name = "issend", .facts = {[POOL_CHANNEL] = "0"}}}},
    {.name = "dask",
     .module = "distributed.worker",
     .flags = POOL_SPANS_RANKS | POOL_RUNS_GRAPHS,
     .points = {[POOL_OPEN] = {.name = "Worker.__init__",
                               .facts = {[POOL_CHANNEL] = "0.scheduler.address",
                                         [POOL_WORKERS] = "0.state.nthreads"},
                               .is_read_after = true},
                [POOL_SUBMIT] = {.name = "Client._send_to_scheduler",
                                 .facts = {[POOL_CHANNEL] = "0.scheduler.address",
                                           [POOL_KEY] = "1[keys]",
                                           [POOL_BYTES] = "1[expr_ser].frames"},
                                 .module = "distributed.client"},
                [POOL_RUN] = {.name = "_run_task",
                              .facts = {[POOL_CHANNEL] = "2[worker].scheduler.address",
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
