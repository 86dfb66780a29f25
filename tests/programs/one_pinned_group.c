/*
 * This library stands in for a PMU that has room for one group of events on a thread. Hardware
 * events, which PAPI opens to see whether it may attach, become software ones. It ends the process
 * if a second pinned group is opened on a thread, where a real kernel would leave the second group
 * without counts.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FILES = 1024 };
static struct {
    long thread_id;
    unsigned long long id;
} groups[MOST_FILES];

static unsigned long long id_of(long file)
{
    unsigned long long id = 0;
    ioctl((int)file, PERF_EVENT_IOC_ID, &id);
    return id;
}

long syscall(long number, ...)
{
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_perf_event_open)
        return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    struct perf_event_attr *event = (struct perf_event_attr *)words[0];
    if (event->type == PERF_TYPE_HARDWARE) {
        event->type = PERF_TYPE_SOFTWARE;
        event->config = PERF_COUNT_SW_TASK_CLOCK;
    }
    long thread_id = (int)words[1];
    if (!thread_id)
        thread_id = gettid();
    for (int i = 0; i < MOST_FILES && event->pinned; i++)
        if (groups[i].thread_id == thread_id && groups[i].id == id_of(i)) {
            fputs("a second pinned group on one thread\n", stderr);
            _exit(EXIT_FAILURE);
        }
    long file = next(number, event, words[1], words[2], words[3], words[4]);
    if (file >= 0 && file < MOST_FILES && event->pinned) {
        groups[file].thread_id = thread_id;
        groups[file].id = id_of(file);
    }
    return file;
}
