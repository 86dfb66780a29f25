#include "sources/files/async_requests.h"

#include "lib/record/pause.h"
#include "lib/record/recorder.h"
#include "sources/files/file_names.h"

#include <stdlib.h>
#include <sys/param.h>

/* A request stands within so many places of the one that its address picks. */
enum { PLACE_BITS = 16, MOST_PROBES = 32 };

struct place {
    const struct aiocb *_Atomic request; /* NULL while the place is free */
    uint32_t file;
    uint16_t site;
    uint8_t kind;
    bool within_mpi;
};

static struct place *_Atomic places; /* NULL until the first request */

static struct place *place_of(const struct aiocb *request, size_t probe)
{
    size_t first = (uintptr_t)request * HASH_MULTIPLIER >> (64 - PLACE_BITS);
    return &places[(first + probe) % (1 << PLACE_BITS)];
}

static bool has_places(void)
{
    if (places)
        return true;
    struct place *none = NULL;
    struct place *made = calloc(1 << PLACE_BITS, sizeof *made);
    if (!atomic_compare_exchange_strong(&places, &none, made))
        free(made);
    return places;
}

/* Of the threads and handlers that hear of one request's end, only one gets true. */
static bool take(const struct aiocb *request, struct place *taken)
{
    for (size_t probe = 0; places && probe < MOST_PROBES; probe++) {
        struct place *place = place_of(request, probe);
        if (place->request != request)
            continue;
        *taken = *place;
        return atomic_compare_exchange_strong(&place->request, &request, NULL);
    }
    return false;
}

void async_requests_begin(const struct aiocb *request, enum access_kind kind, uint32_t file,
                          enum caller caller)
{
    /*
     * The program never asked how an earlier request at this address went, so that request stays
     * skipped.
     */
    struct place earlier;
    take(request, &earlier);
    if (file <= FILE_IGNORED || pause_is_on)
        return;
    spool->io_skipped++;
    bool has_line = caller != CALLER_HANDLER && !(file & FILE_INSTALLED) && interpreter.own_site;
    uint32_t site = 0;
    if (has_line)
        site = interpreter.own_site();
    for (size_t probe = 0; has_places() && probe < MOST_PROBES; probe++) {
        struct place *place = place_of(request, probe);
        const struct aiocb *none = NULL;
        if (atomic_compare_exchange_strong(&place->request, &none, request)) {
            place->file = file;
            place->site = (uint16_t)site;
            place->kind = (uint8_t)kind;
            place->within_mpi = caller == CALLER_MPI || callers_is_within_mpi();
            return;
        }
    }
}

void async_requests_forget(const struct aiocb *request)
{
    struct place taken;
    if (take(request, &taken))
        spool->io_skipped--;
}

/* These two read glibc's fields, since aio_error locks and aio_return may be called only once. */
bool async_requests_has_ended(const struct aiocb *request)
{
    return places && request &&
           __atomic_load_n(&request->__error_code, __ATOMIC_ACQUIRE) != EINPROGRESS;
}

bool async_requests_count(const struct aiocb *request, enum caller caller, int64_t start_ticks)
{
    struct place taken;
    if (!take(request, &taken))
        return false;
    spool->io_skipped--;
    if (request->__error_code == ECANCELED)
        return false;
    struct access access = {.kind = taken.kind,
                            .caller = caller,
                            .file = taken.file,
                            .bytes = MAX(request->__return_value, 0),
                            .start_ticks = start_ticks};
    if (start_ticks)
        access.end_ticks = clock_ticks();
    accesses_add_completed(&access, taken.site, taken.within_mpi);
    return true;
}

/* A child inherits no request. */
void async_requests_leave_parent(void)
{
    places = NULL;
}
