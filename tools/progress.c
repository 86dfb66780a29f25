#include "tools/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BAR_COLUMNS = 30, INTERVAL_US = 100000 };
#define DELAY_S 1.0

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_begun;
static double begun_s;
static const char *current_step; /* NULL while nothing is to be shown */
static double current_fraction;  /* or -1 */
static bool is_shown;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The cursor stays at the line's start, so that a message is written over it. */
static void draw(void)
{
    fprintf(stderr, "\rmpyprof: %s, %.0f s", current_step, now_s() - begun_s);
    if (current_fraction >= 0) {
        char bar[BAR_COLUMNS + 1] = "";
        for (int i = 0; i < BAR_COLUMNS; i++)
            bar[i] = i < current_fraction * BAR_COLUMNS ? '#' : '.';
        fprintf(stderr, " [%s] %3.0f%%", bar, 100 * current_fraction);
    }
    fputs("\033[K\r", stderr);
    is_shown = true;
}

static void *keep_drawing(void *unused)
{
    (void)unused;
    for (;;) {
        usleep(INTERVAL_US);
        pthread_mutex_lock(&lock);
        if (current_step && now_s() - begun_s >= DELAY_S)
            draw();
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

/* The commands' handlers of signals expect the main thread. */
static void start_thread(void)
{
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    pthread_t thread;
    if (pthread_create(&thread, NULL, keep_drawing, NULL) == 0)
        pthread_detach(thread);
    atexit(progress_end);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void progress_begin(const char *step)
{
    pthread_mutex_lock(&lock);
    if (!has_begun) {
        has_begun = true;
        begun_s = now_s();
        if (isatty(STDERR_FILENO))
            start_thread();
    }
    current_step = step;
    current_fraction = -1;
    pthread_mutex_unlock(&lock);
}

void progress_show(double fraction)
{
    pthread_mutex_lock(&lock);
    current_fraction = fraction;
    pthread_mutex_unlock(&lock);
}

void progress_end(void)
{
    pthread_mutex_lock(&lock);
    if (is_shown)
        fputs("\r\033[K", stderr);
    is_shown = false;
    current_step = NULL;
    pthread_mutex_unlock(&lock);
}
