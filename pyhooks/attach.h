/* Gets the hooks into CPython with no change to the script, its modules or its environment. */
#ifndef MPYPROF_ATTACH_H
#define MPYPROF_ATTACH_H

/*
 * Arranges for the hooks to be installed when the interpreter next runs, if the process has one.
 * Needs no GIL. Called as the library loads, and again as MPI starts, for a Python loaded since.
 */
void attach_to_python(void);

#endif
