/* The file and line that this thread is running, in every mode and without the GIL. */
#ifndef MPYPROF_CALL_SITES_H
#define MPYPROF_CALL_SITES_H

/* Gives the recorder its `interpreter.site`. Needs the GIL, and a known version. */
void call_sites_start(void);

#endif
