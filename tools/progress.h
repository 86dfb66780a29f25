/* A bar on standard error, if that is a terminal and the work has taken more than a second. */
#pragma once

void progress_show(double fraction);
/* Takes it away again. */
void progress_end(void);
