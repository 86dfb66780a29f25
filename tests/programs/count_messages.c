/*
 * This library is preloaded before mpyprof, over Debian's MPICH. It counts what each rank hands to
 * UCX within MPI_Finalize, and so the messages that collectives, MPI-IO and HDF5 are made of. Each
 * rank prints `counted SENT SENT_BYTES RECEIVED`.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

static size_t sent;
static size_t sent_bytes;
static size_t received;

static void *in_ucx(const char *name)
{
    return dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), name);
}

#define NEXT(name) \
    static __typeof__(name) *next; \
    next = next ? next : (__typeof__(name) *)in_ucx(#name)

/* The start of ucp_request_param_t. */
struct parameters {
    uint32_t fields;
    uint32_t flags;
    void *request;
    void *callback;
    uint64_t datatype;
};

enum { FIELD_DATATYPE = 1 << 3, CLASS_BITS = 3, CLASS_GENERIC = 7 };

/* A generic type's size is MPICH's secret; such a message counts as a byte. */
static size_t bytes_in(size_t count, const struct parameters *parameters)
{
    uint64_t datatype = CLASS_GENERIC;
    if (parameters->fields & FIELD_DATATYPE)
        datatype = parameters->datatype;
    if ((datatype & CLASS_GENERIC) == CLASS_GENERIC)
        return count;
    return count * (datatype >> CLASS_BITS);
}

void *ucp_tag_send_nbx(void *peer, const void *bytes, size_t count, uint64_t tag,
                       const struct parameters *parameters)
{
    NEXT(ucp_tag_send_nbx);
    sent++;
    sent_bytes += bytes_in(count, parameters);
    return next(peer, bytes, count, tag, parameters);
}

void *ucp_am_send_nb(void *peer, uint16_t id, const void *bytes, size_t count, uint64_t datatype,
                     void *callback, unsigned flags)
{
    NEXT(ucp_am_send_nb);
    sent++;
    sent_bytes += count;
    return next(peer, id, bytes, count, datatype, callback, flags);
}

void *ucp_tag_recv_nbx(void *worker, void *bytes, size_t count, uint64_t tag, uint64_t mask,
                       const void *parameters)
{
    NEXT(ucp_tag_recv_nbx);
    received++;
    return next(worker, bytes, count, tag, mask, parameters);
}

int MPI_Finalize(void)
{
    sent = sent_bytes = received = 0;
    int result = ((int (*)(void))dlsym(RTLD_NEXT, "MPI_Finalize"))();
    printf("counted %zu %zu %zu\n", sent, sent_bytes, received);
    return result;
}
