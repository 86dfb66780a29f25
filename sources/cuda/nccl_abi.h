/*
 * This header declares the parts of NCCL's profiler plugin that are used. Version 2 came with NCCL
 * 2.24, version 3 with 2.26 and version 4 with 2.27. Later releases still load version 4.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { EVENT_GROUP = 1, EVENT_COLLECTIVE = 1 << 1, EVENT_MESSAGE = 1 << 2, EVENT_CHANNEL = 1 << 6 };
enum { STATE_CHANNEL_STOPPED = 22 };

struct nccl_event_head {
    uint8_t type;
    void *parent;
    int rank;
};

struct nccl_collective {
    uint64_t sequence;
    const char *name;
    const void *sent;
    const void *received;
    size_t count;
    int root;
    const char *datatype;
};

struct nccl_method {
    uint8_t channels;
    uint8_t warps;
    const char *algorithm;
    const char *protocol;
};

struct nccl_message {
    const char *name;
    const void *buffer;
    const char *datatype;
    size_t count;
    int peer;
};

struct nccl_event {
    struct nccl_event_head head;
    union {
        struct {
            struct nccl_collective collective;
            struct nccl_method method;
        };
        struct nccl_message message;
        struct {
            uint8_t number;
            uint64_t device_ns;
        } channel;
    };
};

/* In versions 2 and 3, each operation names its communicator. */
struct nccl_old_event {
    struct nccl_event_head head;
    const char *communicator_name;
    uint64_t communicator_hash;
    union {
        struct {
            struct nccl_collective collective;
            union {
                struct {
                    size_t traffic_bytes;
                    struct nccl_method method;
                } v2;
                struct nccl_method v3_method;
            };
        };
        struct nccl_message message;
    };
};

/* Each function returns 0 for success. */
struct nccl_plugin {
    const char *name;
    int (*open)(void **context, int *wanted_events, const char *name, uint64_t hash, int nodes,
                int size, int rank, void *log);
    int (*start_event)(void *context, void **handle, const struct nccl_event *event);
    int (*stop_event)(void *handle);
    int (*note_state)(void *handle, int state, const uint64_t *device_ns);
    int (*close)(void *context);
};

struct nccl_old_plugin {
    const char *name;
    int (*open)(void **context, int *wanted_events);
    int (*start_event)(void *context, void **handle, const struct nccl_old_event *event);
    int (*stop_event)(void *handle);
    int (*note_state)(void *handle, int state, const uint64_t *unused);
    int (*close)(void *context);
};
