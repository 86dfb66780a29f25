#include "tools/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BAR_COLUMNS = 40 };
#define DELAY_S 1.0
#define INTERVAL_S 0.1

static double due_s;
static bool shown;

void progress_show(double fraction)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double now_s = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    due_s = due_s > 0 ? due_s : now_s + DELAY_S;
    if (now_s < due_s || !isatty(STDERR_FILENO))
        return;
    char bar[BAR_COLUMNS + 1] = "";
    for (int i = 0; i < BAR_COLUMNS; i++)
        bar[i] = i < fraction * BAR_COLUMNS ? '#' : '.';
    fprintf(stderr, "\rmpyprof: [%s] %3.0f%%", bar, 100 * fraction);
    due_s = now_s + INTERVAL_S;
    shown = true;
}

void progress_end(void)
{
    if (shown)
        fprintf(stderr, "\r%*s\r", BAR_COLUMNS + 20, "");
    shown = false;
    due_s = 0;
}
