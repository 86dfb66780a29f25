/*
 * This module gives the preload memory where it must keep away from the program's allocator. There
 * are two such cases, and in neither may a thread call what allocates within libc, such as fopen,
 * opendir or dlopen.
 *
 * The sampler's thread has a small heap. At a thread's first malloc or free, glibc reserves it an
 * arena of 64 MiB, which a job under `ulimit -v` may not have.
 *
 * A thread that holds all of the recorder's locks (`guard.holds_locks`) gets a mapping for each
 * block. It is recording a call on a file, which may have come from within malloc.
 */
#pragma once

/*
 * Sends this library's own calls of malloc and its relatives through this module. A second call
 * does nothing.
 */
void own_heap_install(void);
/*
 * From now on, the calling thread allocates from the small heap while the heap has room. Any thread
 * may free the blocks.
 */
void own_heap_adopt(void);
