#include "process_watch.h"

#include "find_process.h"
#include "target.h"
#include "word_keys.h"

#include <allocbpf/error.h>

#define SCAN_US 250000
#define LONGEST_WAIT_NS (10 * NS_PER_S)
#define AGE_PER_WAIT 4

/* A process as it was at the last look. */
struct sight {
    struct proc_state state;
    bool is_settled; /* its program has been handed over, or refused */
    uint64_t next_ns, scan;
};

struct process_watch {
    struct watch_options options;
    GThread *thread;
    GHashTable *sights; /* by PID */
    atomic_bool is_stopping;
    GAsyncQueue *wakeups;

    /* What waits to be handed over, while the thread waits for that. */
    pid_t pid;
    struct target *target;
    GError *error;
};

static gboolean hand_over(void *pointer)
{
    struct process_watch *watch = pointer;

    watch->options.on_target(watch->options.context, watch->pid, g_steal_pointer(&watch->target),
                             watch->error);
    g_clear_error(&watch->error);
    g_async_queue_push(watch->wakeups, watch);
    return G_SOURCE_REMOVE;
}

static bool is_picked(const struct process_watch *watch, struct process *process)
{
    const GPtrArray *names = watch->options.names;

    for (guint i = 0; i < names->len; i++) {
        if (process_has_name(process, names->pdata[i]))
            return true;
    }
    return !names->len;
}

static void try_to_record(struct process_watch *watch, pid_t pid, struct sight *sight)
{
    g_autoptr(Process) process = process_open(pid, NULL);

    if (!process || !runtime_is_loaded(process))
        return;
    sight->is_settled = true;
    if (!is_picked(watch, process))
        return;

    uint64_t age_ns = process_age_ns(process);

    watch->pid = pid;
    watch->target = target_open(pid, watch->options.sources, watch->options.config, &watch->error);
    if (watch->target ||
        (!process_is_gone(process) && !target_may_open_later(watch->error, age_ns))) {
        g_idle_add_full(G_PRIORITY_DEFAULT, hand_over, watch, NULL);
        g_async_queue_pop(watch->wakeups);
        return;
    }
    g_clear_error(&watch->error);
    sight->is_settled = false;
    sight->state.threads = 0; /* so that it is tried again */
}

/* Reading a process's maps is dear, but a runtime starts threads as it is loaded. */
static void look_at(struct process_watch *watch, pid_t pid, struct sight *sight)
{
    struct proc_state last = sight->state, state = sight->state = proc_state_of(pid);
    bool is_new = state.start_ticks != last.start_ticks || state.stack_start != last.stack_start;

    sight->is_settled &= !is_new;
    sight->next_ns = now_ns() + MIN(state.age_ns / AGE_PER_WAIT, LONGEST_WAIT_NS);
    if (!sight->is_settled && state.threads > 1 && (is_new || state.threads != last.threads))
        try_to_record(watch, pid, sight);
}

static gboolean is_gone(G_GNUC_UNUSED void *pid, void *sight, void *scan)
{
    return ((struct sight *)sight)->scan != *(uint64_t *)scan;
}

static void *watch_processes(void *pointer)
{
    struct process_watch *watch = pointer;

    for (uint64_t scan = 1; !watch->is_stopping; scan++) {
        g_autoptr(GArray) pids = list_processes();

        for (guint i = 0; i < pids->len && !watch->is_stopping; i++) {
            pid_t pid = g_array_index(pids, pid_t, i);
            struct sight *sight = find_or_add_word(watch->sights, (uint64_t)pid, sizeof(*sight));

            sight->scan = scan;
            if (now_ns() >= sight->next_ns)
                look_at(watch, pid, sight);
        }
        g_hash_table_foreach_remove(watch->sights, is_gone, &scan);
        if (!watch->is_stopping)
            g_async_queue_timeout_pop(watch->wakeups, SCAN_US);
    }
    return NULL;
}

struct process_watch *process_watch_start(const struct watch_options *options)
{
    struct process_watch *watch = g_new0(struct process_watch, 1);

    watch->options = *options;
    watch->sights = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    watch->wakeups = g_async_queue_new();
    watch->thread = g_thread_new("watch", watch_processes, watch);
    return watch;
}

void process_watch_free(struct process_watch *watch)
{
    if (!watch)
        return;
    watch->is_stopping = true;
    g_async_queue_push(watch->wakeups, watch);
    g_thread_join(watch->thread);
    g_idle_remove_by_data(watch);
    target_free(watch->target);
    g_clear_error(&watch->error);
    g_async_queue_unref(watch->wakeups);
    g_hash_table_unref(watch->sights);
    g_free(watch);
}
