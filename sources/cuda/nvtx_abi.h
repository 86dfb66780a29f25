/*
 * This header declares the parts of NVTX's interface for tools that are used. tests/cuda/layouts.c
 * checks each.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { EXPORTS_CALLBACKS = 1, MODULE_CORE = 1, MODULE_DOMAINS = 5 };
enum { MESSAGE_NARROW = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };
enum { DEPTH_UNTRACKED = -2 };

enum core_function {
    CORE_MARK = 1,
    CORE_MARK_NARROW,
    CORE_MARK_WIDE,
    CORE_START,
    CORE_START_NARROW,
    CORE_START_WIDE,
    CORE_END,
    CORE_PUSH,
    CORE_PUSH_NARROW,
    CORE_PUSH_WIDE,
    CORE_POP
};

enum domain_function {
    DOMAIN_MARK = 1,
    DOMAIN_START,
    DOMAIN_END,
    DOMAIN_PUSH,
    DOMAIN_POP,
    DOMAIN_REGISTER_NARROW = 10,
    DOMAIN_REGISTER_WIDE,
    DOMAIN_CREATE_NARROW,
    DOMAIN_CREATE_WIDE
};

struct nvtx_event {
    char unused[32];
    int32_t message_type;
    const void *message;
};

struct nvtx_callbacks {
    size_t size_bytes;
    /* Each entry of the table is the address of NVTX's pointer to a function, or NULL. */
    int (*get_table)(int module, void ****table, unsigned *size);
};
