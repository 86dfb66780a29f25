/* kernprof's bare `@profile`, for the modules that use the name and do not define it. */
#pragma once

/* Needs the GIL, and must come before the main script runs. */
void kernprof_start(void);
