#include "wait_kinds.h"

#include "my_code.h"
#include "pool_workers.h"

#include <allocbpf/work.h>

#define TASK "System.Threading.Tasks.Task."
#define QUEUE "System.Collections.Concurrent.BlockingCollection"

/* Each list has the beginnings of names. */

static const char *const idle_loops[] = {
    POOL_IDLE_FRAME,
    "Microsoft.AspNetCore.Builder.WebApplication.Run",
    "Microsoft.AspNetCore.Hosting.WebHostExtensions.Run",
    "Microsoft.AspNetCore.Hosting.WebHostExtensions.WaitForShutdown",
    "Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.Run",
    "Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.WaitForShutdown",
    NULL,
};

static const char *const waits_for_input[] = {
    "System.Console.Read",
    "System.IO.SyncTextReader",
    "System.IO.StdInReader.",
    "System.Net.HttpListener.GetContext",
    "System.Net.Sockets.Socket.Accept",
    "OpenTelemetry.", /* its exporters have threads of their own */
    NULL,
};

static const char *const waits_for_tasks[] = {
    TASK "InternalWait",
    TASK "SpinThenBlockingWait",
    TASK "Wait",
    "System.Runtime.CompilerServices.TaskAwaiter",
    NULL,
};

static const char *const joins[] = {"System.Threading.Tasks.Parallel.",
                                    "System.Threading.Tasks.TaskReplicator",
                                    "System.Linq.Parallel.", NULL};

static const char *const runtime_work[] = {ALL_WORK, NULL};

static bool is_among(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool takes_from_queue(const char *name)
{
    return g_str_has_prefix(name, QUEUE) && (strstr(name, ".TryTake") || strstr(name, ".Take") ||
                                             strstr(name, "GetConsumingEnumerable"));
}

/* Only the library's frames above the program's innermost tell. Those below may be anyone's. */
struct wait_frames wait_frames_of(const struct name_table *names, uint32_t stack)
{
    struct located_frame frames[MAX_STACK_DEPTH];
    size_t depth = name_table_located(names, stack, frames);
    struct wait_frames found = {0};
    const char *caller = NULL;
    bool has_managed = false, is_join = false;

    for (size_t i = 0; i < depth && !caller; i++) {
        const char *name = frames[i].name;

        if (code_kind_of(name) != CODE_MANAGED)
            continue;
        has_managed = true;
        found.is_idle |= is_among(name, idle_loops);
        found.is_idle_if_apart |= is_among(name, waits_for_input) || takes_from_queue(name);
        found.is_sync_over_async |= is_among(name, waits_for_tasks);
        found.is_in_sleep |= g_str_has_prefix(name, "System.Threading.Thread.Sleep");
        is_join |= is_among(name, joins);
        caller = frames[i].is_mine || !method_is_of_framework(name) ? name : NULL;
    }
    found.is_sync_over_async &= !is_join;
    found.is_in_runtime = has_managed && g_strv_contains(runtime_work, frames[0].name);
    found.is_in_main =
        caller && (g_str_has_suffix(caller, ".Main") || g_str_has_suffix(caller, ".<Main>$"));
    /* The compiler's <Main> waits for an async Main. A stack that was lost may have been work. */
    found.is_idle |= (caller && g_str_has_suffix(caller, ".<Main>")) ||
                     (!has_managed && !(depth && !strcmp(frames[0].name, NAME_UNKNOWN)));
    found.is_idle_if_apart |= has_managed && !caller;
    return found;
}

enum wait_kind wait_kind_of(struct wait_frames frames, enum span_state state)
{
    switch (state) {
    case SPAN_LOCK:
        return WAIT_FOR_LOCK;
    case SPAN_IO:
        return WAIT_FOR_IO;
    case SPAN_COLLECTION:
        return WAIT_FOR_GC;
    case SPAN_SLEEP:
        return WAIT_IN_SLEEP;
    default:
        break;
    }
    if (frames.is_in_runtime)
        return WAIT_FOR_RUNTIME;
    if (frames.is_sync_over_async)
        return WAIT_FOR_TASK;
    return frames.is_in_sleep ? WAIT_IN_SLEEP
                              : WAIT_FOR_OTHER; /* inlined, so the recorder missed it */
}
