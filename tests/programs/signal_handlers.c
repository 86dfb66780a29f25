/*
 * This library takes over every signal, as PETSc does, again and again while the sampler sends its
 * own.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t caught;
static volatile sig_atomic_t mask_held;

static void end_job(int number)
{
    _exit(number);
}

static void install(int number, int way)
{
    struct {
        void (*handler)(int);
        unsigned long flags;
        void (*restorer)(void);
        uint64_t mask;
    } bare = {.handler = end_job};
    struct sigaction action = {.sa_handler = end_job};
    if (way == 0)
        signal(number, end_job);
    else if (way == 1)
        sigaction(number, &action, NULL);
    else if (way == 2)
        sysv_signal(number, end_job);
    else if (number < __SIGRTMIN || number >= SIGRTMIN)
        syscall(SYS_rt_sigaction, number, &bare, NULL, sizeof bare.mask);
}

static double processor_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Returns how often libc reported a handler that we had not set. */
int race_with_handlers(double seconds)
{
    int wrong = 0;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    double end = processor_seconds() + seconds;
    for (int round = 0; processor_seconds() < end; round++) {
        for (int number = 1; number < NSIG; number++) {
            struct sigaction present;
            wrong += sigaction(number, NULL, &present) == 0 && present.sa_handler != SIG_DFL;
            install(number, round % 4);
        }
        for (volatile int i = 0; i < 50000; i++)
            continue;
        for (int number = 1; number < NSIG; number++) {
            void (*previous)(int) = signal(number, SIG_DFL);
            wrong += previous != SIG_ERR && previous != end_job;
        }
    }
    return wrong;
}

static void count(int number, siginfo_t *info, void *context)
{
    (void)context;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    caught += number == SIGURG && info->si_code == SI_TKILL ? 1 : 1000;
    mask_held += sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2);
}

/* A handler that resets itself gets only one of two signals. */
int own_signal_arrives_once(void)
{
    struct sigaction action = {.sa_sigaction = count, .sa_flags = SA_SIGINFO | (int)SA_RESETHAND};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(SIGURG, &action, NULL);
    for (double end = processor_seconds() + 0.05; processor_seconds() < end;)
        continue;
    raise(SIGURG);
    raise(SIGURG);
    return caught == 1 && mask_held == 1;
}
