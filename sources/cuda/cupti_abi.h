/*
 * This header declares the parts of CUPTI's interface that are used, which are the same in CUDA 12
 * and 13. tests/cuda/layouts.c checks each against NVIDIA's headers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CUPTI_IS_WELL = 0, CUPTI_HAS_SUBSCRIBER = 39 };
enum { DOMAIN_DRIVER = 1, DOMAIN_RUNTIME = 2, MOST_CALLBACK_IDS = 2048 };
enum { ACTIVITY_COPY = 1, ACTIVITY_SET = 2, ACTIVITY_KERNEL = 10, ACTIVITY_PEER_COPY = 22 };
enum { ACTIVITY_DRIVER_CALL = 4, ACTIVITY_RUNTIME_CALL = 5, ACTIVITY_OVERHEAD = 17 };
enum { ACTIVITY_EVENT = 36, ACTIVITY_SYNCHRONIZATION = 38, ACTIVITY_EXTERNAL_CORRELATION = 39 };
enum { ATTRIBUTE_PER_THREAD_BUFFERS = 9, FLUSH_UNFINISHED_TOO = 1 };
enum { MEMORY_PAGEABLE = 1 };
/* The directions that are not listed here stay on one device. */
enum { COPY_TO_DEVICE = 1, COPY_TO_HOST, COPY_TO_ARRAY, COPY_FROM_ARRAY };
enum { COPY_ON_HOST = 9, COPY_BETWEEN_DEVICES };

struct cupti_call {
    int is_exit;
    const void *name;
    const void *parameters;
    const void *result;
    const void *symbol;
    const void *context;
    uint32_t context_id;
    uint64_t *own_data;
    uint32_t correlation;
};

struct cupti_kernel {
    uint32_t kind;
    char unused_first[12];
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t completed_ns;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
    char unused_shape[40];
    uint32_t correlation;
    int64_t grid;
    const char *name;
    const void *unused_last;
    uint64_t queued_ns;
    uint64_t submitted_ns;
};

/* A memset has its value in place of the four bytes that describe a copy. */
struct cupti_copy {
    uint32_t kind;
    uint8_t direction;
    uint8_t from;
    uint8_t to;
    uint8_t flags;
    uint64_t bytes;
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
    uint32_t correlation;
    uint32_t unused_peers[3];
    uint32_t peer_correlation; /* of ACTIVITY_PEER_COPY alone */
};

/* The beginning of the record of a call or a synchronisation. */
struct cupti_interval {
    char unused[8];
    uint64_t start_ns;
    uint64_t end_ns;
};

struct cupti_overhead {
    char unused[24];
    uint64_t start_ns;
    uint64_t end_ns;
};

struct cupti_event {
    char unused[40];
    uint64_t reached_ns;
};

typedef uint64_t cupti_clock(void);
typedef void cupti_callback(void *unused, int domain, uint32_t id, const struct cupti_call *call);
typedef void cupti_buffer_request(uint8_t **buffer, size_t *size_bytes, size_t *most_records);
typedef void cupti_buffer_return(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                                 size_t used_bytes);

/* Each is cupti##name, and returns CUPTI_IS_WELL or an error. */
#define CUPTI_FUNCTIONS(X) \
    X(Subscribe, void **subscriber, cupti_callback *callback, void *unused) \
    X(Unsubscribe, void *subscriber) \
    X(EnableCallback, uint32_t on, void *subscriber, int domain, uint32_t id) \
    X(GetCallbackName, int domain, uint32_t id, const char **name) \
    X(GetResultString, int result, const char **text) \
    X(GetTimestamp, uint64_t *ns) \
    X(ActivityEnable, int kind) \
    X(ActivityDisable, int kind) \
    X(ActivitySetAttribute, int attribute, size_t *size_bytes, void *value) \
    X(ActivityRegisterCallbacks, cupti_buffer_request *request, cupti_buffer_return *complete) \
    X(ActivityFlushAll, uint32_t flags) \
    X(ActivityGetNextRecord, uint8_t *buffer, size_t used_bytes, const uint32_t **record) \
    X(ActivityGetNumDroppedRecords, void *context, uint32_t stream, size_t *dropped)
