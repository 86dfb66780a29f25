/*
 * This module counts POSIX's asynchronous requests. libc serves them on threads of its own, with
 * calls that no wrapper sees. So a request is noted as it is made, and counted with its real size
 * when the program first hears that it has ended. Until then the spool has it as skipped. Call
 * within a guard scope.
 */
#pragma once

#include "sources/files/accesses.h"

#include <aio.h>

/*
 * Call this before the request is made, since another thread may hear of its end at once. It may
 * lock.
 */
void async_requests_begin(const struct aiocb *request, enum access_kind kind, uint32_t file,
                          enum caller caller);

/* These are safe in a signal handler. */

/* Forgets a request that libc has refused. */
void async_requests_forget(const struct aiocb *request);
/* The request may be NULL. */
bool async_requests_has_ended(const struct aiocb *request);
/*
 * Counts a request that has ended, unless that has been done, and returns whether it did. The
 * program has been waiting for it since `start_ticks`, unless that is 0.
 */
bool async_requests_count(const struct aiocb *request, enum caller caller, int64_t start_ticks);
void async_requests_leave_parent(void);
