/* The parts of version 4 of NCCL's profiler plugin that are used. It serves NCCL 2.27 and later. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { EVENT_COLLECTIVE = 1 << 1, EVENT_MESSAGE = 1 << 2, EVENT_CHANNEL = 1 << 6 };
enum { STATE_CHANNEL_STOPPED = 22 };

struct nccl_event {
    uint8_t type;
    void *parent;
    int rank;
    union {
        struct {
            uint64_t sequence;
            const char *name;
            const void *sent, *received;
            size_t count;
            int root;
            const char *datatype;
            uint8_t channels, warps;
            const char *algorithm, *protocol;
        } collective;
        struct {
            const char *name;
            const void *buffer;
            const char *datatype;
            size_t count;
            int peer;
        } message;
        struct {
            uint8_t number;
            uint64_t device_ns;
        } channel;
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
