#include "hooks.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/sdt.h>

#define FIRST_GAUGES 128
#define HOOKS_BETWEEN_GAUGES 127 /* a prime, so as not to fall into step with a loop */

const char *hook_patterns;
static _Thread_local unsigned hooks_since_gauge;

bool hooks_start(void)
{
    const char *text = getenv(HOOK_PATTERNS_VARIABLE);

    hook_patterns = text ? strdup(text) : NULL; /* the program may change its environment */
    return hook_patterns;
}

void hooks_greet(void)
{
    static atomic_flag has_greeted = ATOMIC_FLAG_INIT;

    for (int left = atomic_flag_test_and_set(&has_greeted) ? 0 : FIRST_GAUGES; left; left--)
        hooks_fire(0, left > 1 ? HOOK_GAUGE : HOOK_LEAVE);
}

/* After a trap the CPU mispredicts returns, so a gauge has as many as a hook. */
__attribute__((noinline)) KEEPS_REGISTERS static void fire_gauge(void)
{
    STAP_PROBE2(allocbpf, hook, (uintptr_t)HOOK_GAUGE, (uintptr_t)0);
}

__attribute__((noinline)) KEEPS_REGISTERS static void gauge(void)
{
    fire_gauge();
    hooks_since_gauge = 0;
}

void hooks_fire(uintptr_t method, uintptr_t step)
{
    if (++hooks_since_gauge == HOOKS_BETWEEN_GAUGES)
        gauge();
    STAP_PROBE2(allocbpf, hook, step, method);
}
