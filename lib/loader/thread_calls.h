/*
 * This header describes the table in thread-calls.so, which whoever loads that library fills in.
 * The table ends with a NULL name.
 */
#pragma once

typedef long thread_call_function(long, long, long, long, long, long);

struct thread_call {
    const char *name;
    thread_call_function *function; /* the program's, or NULL if it has none */
};
