/*
 * This header declares the profiler plugin as NCCL sees it, by
 * src/include/plugin/profiler/profiler_v2.h to v4.h of 2.27.5. It is declared apart from the
 * product's own, so that a slip in either fails a test.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { ON_GROUP = 1, ON_COLLECTIVE = 2, ON_MESSAGE = 4, ON_CHANNEL = 64, CHANNEL_STOP = 22 };

/* The macro's arguments are the fields that only some versions have. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DESCRIPTION(identity, traffic) \
    struct { \
        uint8_t type; \
        void *parent; \
        int rank; \
        union { \
            struct { \
                identity uint64_t sequence; \
                const char *function; \
                const void *buffers[2]; \
                size_t count; \
                int root; \
                const char *datatype; \
                traffic uint8_t channels; \
                uint8_t warps; \
                const char *algorithm; \
                const char *protocol; \
            } collective; \
            struct { \
                identity const char *function; \
                void *buffer; \
                const char *datatype; \
                size_t count; \
                int peer; \
            } message; \
            struct { \
                uint8_t id; \
                uint64_t timer; \
            } channel; \
        }; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define IDENTITY \
    const char *name; \
    uint64_t hash;
#define TRAFFIC size_t traffic_bytes;

typedef DESCRIPTION(IDENTITY, TRAFFIC) description_v2;
typedef DESCRIPTION(IDENTITY, ) description_v3;
typedef DESCRIPTION(, ) description_v4;

struct profiler {
    const char *name;
    union {
        int (*init_before_v4)(void **context, int *mask);
        int (*init)(void **context, int *mask, const char *name, uint64_t hash, int nodes, int size,
                    int rank, void *log);
    };
    int (*start)(void *context, void **handle, void *description);
    int (*stop)(void *handle);
    int (*record_state)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
};
