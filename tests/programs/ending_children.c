/* One thread computes while it is sent the signal of an ended child; another waits for events. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

static atomic_int stopping;
static atomic_int interrupted;

static void *wait_for_events(void *unused)
{
    int events = epoll_create1(0);
    struct epoll_event event;
    while (!stopping)
        interrupted += epoll_wait(events, &event, 1, 50) != 0;
    close(events);
    return unused;
}

static void *signal_often(void *unused)
{
    while (!stopping)
        kill(getpid(), SIGCHLD);
    return unused;
}

int interruptions(void)
{
    pthread_t waiter;
    pthread_t sender;
    pthread_create(&waiter, NULL, wait_for_events, NULL);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_attr_t deaf;
    pthread_attr_init(&deaf);
    pthread_attr_setsigmask_np(&deaf, &child);
    pthread_create(&sender, &deaf, signal_often, NULL);
    /* The C library blocks every signal while it starts a thread. */
    usleep(100000);
    int before = interrupted;
    for (time_t end = time(NULL) + 3; time(NULL) < end;) {
    }
    int during = interrupted - before;
    stopping = 1;
    pthread_join(sender, NULL);
    pthread_join(waiter, NULL);
    return during;
}
