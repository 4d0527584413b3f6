/* How a thread of the thread pool is known. Its stack does not tell once it is logical. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Where one waits for work, on .NET. */
#define POOL_IDLE_FRAME "System.Threading.LowLevelLifoSemaphore."

/* By its name in the kernel, on .NET or on Mono. */
static inline bool thread_is_pool_worker(const char *name)
{
    return g_str_has_prefix(name, ".NET TP Worker") || g_str_has_prefix(name, "Thread Pool Wor");
}
