/*
 * A small heap for the sampler's thread. At a thread's first malloc or free, glibc reserves it an
 * arena of 64 MiB, which a job under `ulimit -v` may not have. So that thread must not call what
 * allocates within libc either, such as fopen, opendir or dlopen.
 */
#pragma once

/* Sends this library's own calls of malloc and its relatives through the heap. Call it once. */
void sampler_heap_install(void);
/* The calling thread allocates from it while it has room. Any thread may free the blocks. */
void sampler_heap_adopt(void);
