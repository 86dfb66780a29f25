/* These functions share their addresses with other symbols. Each uses 0.1 s of processor time. */
#include <time.h>

/* On a busy core, a thread that often asks for its time is descheduled before any tick samples it.
 */
#define SPIN() \
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) \
        for (volatile int i = 0; i < 10000000; i++) \
    continue

void exported(void)
{
    SPIN();
}

static void private_alias(void) __attribute__((alias("exported"), used));
void weak_alias(void) __attribute__((weak, alias("exported")));

static void kept_private(void)
{
    __asm__ volatile(".globl inner_label\ninner_label:");
    SPIN();
}

__attribute__((weak)) void only_weak(void)
{
    SPIN();
}

static void hidden_alias(void) __attribute__((alias("only_weak"), used));

void run_all(void)
{
    exported();
    kept_private();
    only_weak();
}
