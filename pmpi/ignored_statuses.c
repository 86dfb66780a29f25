#include "pmpi/ignored_statuses.h"

typedef __typeof__(PMPI_Waitall) waitall_function;
typedef __typeof__(PMPI_Testall) testall_function;

static int forward(int count, MPI_Request *requests, int *flag, MPI_Status *statuses, bool waits)
{
    if (waits)
        return ((waitall_function *)dispatch_next[WRAPPED_MPI_Waitall])(count, requests, statuses);
    return ((testall_function *)dispatch_next[WRAPPED_MPI_Testall])(count, requests, flag,
                                                                    statuses);
}

static int free_nothing(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *state, int is_complete)
{
    (void)is_complete;
    return free_nothing(state);
}

/*
 * Makes a generalized request that nothing waits for. MPI calls `query` as it takes the request's
 * status.
 */
static bool make_complete_request(MPI_Grequest_query_function *query, void *state,
                                  MPI_Request *request)
{
    return pmpi.Grequest_start(query, free_nothing, cancel_nothing, state, request) ==
               MPI_SUCCESS &&
           pmpi.Grequest_complete(*request) == MPI_SUCCESS;
}

#ifdef OPEN_MPI

struct observer {
    int count;
    const MPI_Request *requests;
    MPI_Status *statuses;
    bool has_run;
};

/* The program's own generalized requests are not in our table, and so are not queried twice. */
static int copy_statuses(void *state, MPI_Status *own_status)
{
    struct observer *observer = state;
    observer->has_run = true;
    for (int i = 0; i < observer->count; i++) {
        struct request request;
        int is_complete;
        observer->statuses[i] = (MPI_Status){0};
        if (requests_peek(HANDLE(observer->requests[i]), &request))
            pmpi.Request_get_status(observer->requests[i], &is_complete, &observer->statuses[i]);
    }
    return own_status->MPI_ERROR = MPI_SUCCESS;
}

/* A persistent request keeps its handle when it completes, but then has an empty status. */
static bool is_pending(MPI_Request handle)
{
    struct request request;
    MPI_Status status;
    int is_complete = false;
    if (!requests_peek(HANDLE(handle), &request))
        return false;
    if (request.persistent)
        pmpi.Request_get_status(handle, &is_complete, &status);
    return !is_complete || status.MPI_SOURCE != MPI_ANY_SOURCE;
}

/*
 * Open MPI drops some errors only with statuses (up to 5.0.8), or only without (since then). It
 * gets no statuses, but a request of ours comes first in the list. Our request is queried once the
 * wait is over, and before any other is freed, which is the moment to copy the others' statuses.
 */
static int complete_ignoring(struct completion *completion, MPI_Request *requests, int *flag,
                             MPI_Status *statuses, bool waits)
{
    int count = completion->count;
    MPI_Request *own = completion->before - 1;
    MPI_Request *copies = completion->before;
    struct observer observer = {
        .count = count, .requests = copies, .statuses = statuses, .has_run = false};
    if (!make_complete_request(copy_statuses, &observer, own))
        return forward(count, requests, flag, statuses, waits);
    int result = forward(count + 1, own, flag, MPI_STATUSES_IGNORE, waits);
    if (*own != pmpi.request_null)
        pmpi.Request_free(own);
    for (int i = 0; i < count; i++) {
        MPI_Request after = copies[i];
        completion->before[i] = requests[i];
        requests[i] = after;
        if (UNLIKELY(result != MPI_SUCCESS) && (!observer.has_run || is_pending(after)))
            statuses[i].MPI_ERROR = MPI_ERR_PENDING;
    }
    return result;
}

#else

static int fail(void *state, MPI_Status *status)
{
    (void)state;
    return status->MPI_ERROR = MPI_ERR_OTHER;
}

/* A fatal handler cannot be the one in use, and to set it again would end MPICH's fallback. */
static bool is_programs_own(MPI_Errhandler handler)
{
    return handler != MPI_ERRORS_ARE_FATAL && handler != MPI_ERRORS_RETURN;
}

/* MPICH gives the errors of MPI_Waitall to the handler of one of these two communicators. */
static void wait_without_handler(int count, MPI_Request *requests)
{
    const MPI_Comm comms[] = {MPI_COMM_SELF, MPI_COMM_WORLD};
    MPI_Errhandler handlers[COUNT_OF(comms)];
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE; /* GCC takes it for too short an array */
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        pmpi.Comm_get_errhandler(comms[i], &handlers[i]);
        if (is_programs_own(handlers[i]))
            pmpi.Comm_set_errhandler(comms[i], MPI_ERRORS_RETURN);
    }
    pmpi.Waitall(count, requests, ignored);
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        if (is_programs_own(handlers[i])) {
            pmpi.Comm_set_errhandler(comms[i], handlers[i]);
            pmpi.Errhandler_free(&handlers[i]);
        }
    }
}

/*
 * MPICH's MPI_Waitall stops at the first request that failed. Without statuses, newer releases then
 * free the later requests. So the call is repeated without statuses, and with a failed request of
 * ours in that place. It stops at the same point, and so waits for nothing that the first call did
 * not.
 */
static COLD void repeat_failure(int count, MPI_Request *requests, int failed)
{
    MPI_Request own;
    MPI_Request programs = requests[failed];
    /* The standard ABI may lead to an Open MPI, which would wait. */
    if (strstr(mpi_library.version, "Open MPI") || !make_complete_request(fail, NULL, &own))
        return;
    requests[failed] = own;
    wait_without_handler(count, requests);
    requests[failed] = programs;
}

/* Only the statuses tell of a failure: MPICH 4.3 returns success after the program's handler. */
static int complete_ignoring(struct completion *completion, MPI_Request *requests, int *flag,
                             MPI_Status *statuses, bool waits)
{
    int count = completion->count;
    if (!waits)
        return forward(count, requests, flag, statuses, waits);
    for (int i = 0; i < count; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
    int result = forward(count, requests, flag, statuses, waits);
    for (int i = 0; i < count && !completion->has_failed; i++) {
        completion->has_failed =
            statuses[i].MPI_ERROR != MPI_SUCCESS && completion->before[i] != pmpi.request_null;
        if (UNLIKELY(completion->has_failed))
            repeat_failure(count, requests, i);
    }
    return result;
}

#endif

int ignored_statuses_complete_all(struct completion *completion, int count, MPI_Request *requests,
                                  int *flag, MPI_Status *statuses, bool waits)
{
    if (completion->ignores_statuses && completion->count)
        return complete_ignoring(completion, requests, flag, statuses, waits);
    return forward(count, requests, flag, statuses, waits);
}
