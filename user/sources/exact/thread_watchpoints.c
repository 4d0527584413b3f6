#include "thread_watchpoints.h"

#include "stacks.h"
#include "watchpoint.h"
#include "word_keys.h"

#include <allocbpf/error.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_PTHREAD_BYTES 4096
#define LISTING_ATTEMPTS 10

struct thread_watchpoints {
    const struct exact_context *exact;
    struct probe_set *refills;
    GHashTable *threads; /* tid -> struct watchpoint */
    uint64_t hits;       /* of those that have been closed */
};

static gboolean close_thread(void *key, void *watchpoint, void *context)
{
    struct thread_watchpoints *self = context;

    self->hits += watchpoint_stop(watchpoint);
    watchpoint_close(watchpoint);
    bpf_map_delete_elem(bpf_map__fd(self->exact->program->maps.watched),
                        &(uint32_t){GPOINTER_TO_UINT(key)});
    return true;
}

/* Returns 0, also for a thread that has ended, or else an errno. */
static int add_watchpoint(struct thread_watchpoints *self, uint32_t tid, uint64_t context)
{
    const struct exact_context *exact = self->exact;
    struct watchpoint *old = g_hash_table_lookup(self->threads, GUINT_TO_POINTER(tid));
    struct watchpoint watchpoint;

    if (old)
        close_thread(GUINT_TO_POINTER(tid), old, self);

    bool is_open = watchpoint_open(
        &watchpoint, tid, context + exact->base.runtime->buffer_next_offset,
        bpf_program__fd(exact->program->progs.on_watchpoint), exact->base.target->index);
    int cause = is_open || errno == ESRCH ? 0 : errno;

    g_hash_table_insert(self->threads, GUINT_TO_POINTER(tid),
                        g_memdup2(&watchpoint, sizeof(watchpoint)));
    if (is_open && !ioctl(watchpoint.event_fd, PERF_EVENT_IOC_ENABLE, 0))
        bpf_map_update_elem(bpf_map__fd(exact->program->maps.watched), &tid,
                            &(struct watched_thread){context, true}, BPF_ANY);
    return cause;
}

/* The C library keeps a thread's list of robust mutexes inside its pthread structure, and the
 * kernel knows where that list is. So no thread need be stopped to find out which is which. */
static GTree *threads_by_robust_list(pid_t pid)
{
    g_autoptr(GArray) tids = proc_threads(pid);
    GTree *tree = g_tree_new_with_data(compare_words, NULL);

    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        void *list = NULL;
        size_t size = 0;

        if (!syscall(SYS_get_robust_list, tid, &list, &size))
            g_tree_insert(tree, list, GINT_TO_POINTER(tid));
    }
    return tree;
}

/* Returns 0 or an errno: EAGAIN if the runtime's threads and the kernel's do not match just now. */
static int watch_listed_threads(struct thread_watchpoints *self)
{
    const struct runtime *runtime = self->exact->base.runtime;
    g_autoptr(GArray) contexts = g_array_new(false, false, sizeof(struct thread_bytes));
    uint64_t total = 0;
    int cause = 0;

    if (!runtime->has_counters || !runtime->ops->read_counters(runtime, contexts, &total))
        return EAGAIN;

    g_autoptr(GTree) tids = threads_by_robust_list(self->exact->base.target->pid);

    for (guint i = 0; i < contexts->len && !cause; i++) {
        uint64_t context = g_array_index(contexts, struct thread_bytes, i).context;
        uint64_t pthread = runtime->ops->thread_of_context(runtime, context);
        GTreeNode *node = g_tree_lower_bound(tids, GSIZE_TO_POINTER(pthread));

        if (!node || GPOINTER_TO_SIZE(g_tree_node_key(node)) - pthread > MAX_PTHREAD_BYTES)
            return EAGAIN;
        cause = add_watchpoint(self, GPOINTER_TO_UINT(g_tree_node_value(node)), context);
    }
    return cause;
}

static bool start(struct thread_watchpoints *self, GError **error)
{
    const struct exact_context *exact = self->exact;
    const struct module *module = exact->base.runtime->managed->module;
    const GArray *functions = elf_image_functions(module->image);
    const struct code_range *last =
        &g_array_index(functions, struct code_range, functions->len - 1);
    struct probe_set_options refills =
        source_probes(&exact->base, exact->program->progs.on_refill, 1U << PROBE_REFILL);
    int cause = watchpoints_work() ? EAGAIN : ENODEV;

    exact->shared->runtime_start =
        module->bias + g_array_index(functions, struct code_range, 0).start;
    exact->shared->runtime_end = module->bias + last->start + last->size;
    if (cause == EAGAIN &&
        !(self->refills = probe_set_new_armed(exact->base.context->uprobes, &refills, error)))
        return false;
    for (int i = 0; i < LISTING_ATTEMPTS && cause == EAGAIN; i++)
        cause = watch_listed_threads(self);
    return !cause ||
           fail(error, ERROR_FAILED,
                "every allocation of a running %s can be seen only with a hardware watchpoint on "
                "each thread, and %s.\nLaunch the program instead: allocbpf --exact -- COMMAND",
                exact->base.runtime->description,
                cause == ENODEV   ? "this machine has none"
                : cause == ENOSPC ? "a debugger or another profiler has taken them all"
                : cause == EAGAIN ? "its threads were not found"
                                  : g_strerror(cause));
}

struct thread_watchpoints *thread_watchpoints_new(const struct exact_context *exact, GError **error)
{
    struct thread_watchpoints *self = g_new0(struct thread_watchpoints, 1);

    /* An earlier target may have had the same index. */
    per_cpu_sum(bpf_map__fd(exact->program->maps.watchpoint_hits), exact->base.target->index,
                &self->hits, 1);
    self->exact = exact;
    self->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (start(self, error))
        return self;
    thread_watchpoints_free(self);
    return NULL;
}

static void close_all(struct thread_watchpoints *self)
{
    g_clear_pointer(&self->refills, probe_set_free);
    g_hash_table_foreach_remove(self->threads, close_thread, self);
}

void thread_watchpoints_free(struct thread_watchpoints *self)
{
    if (!self)
        return;
    close_all(self);
    g_hash_table_unref(self->threads);
    g_free(self);
}

void thread_watchpoints_add(struct thread_watchpoints *self, const struct thread_record *record)
{
    struct watched_thread thread = {0};

    /* One that was listed meanwhile is no longer held, and would run between two watchpoints. */
    bpf_map_lookup_elem(bpf_map__fd(self->exact->program->maps.watched), &record->header.tid,
                        &thread);
    if (self->refills && !thread.is_armed)
        add_watchpoint(self, record->header.tid,
                       record->context); /* on failure BPF notes the gap */
}

static uint64_t value_at(const struct miss_record *miss, const struct probe_argument *argument)
{
    struct stack_sample stack = stack_sample_of(&miss->object.header, (struct stack_registers){0});
    uint64_t value = (uint64_t)argument->offset;

    if (argument->reg < CPU_REGISTER_COUNT)
        value += miss->registers[argument->reg];
    return argument->loads ? cursor_uint_at(stack.memory, value - stack.memory_address, 8) : value;
}

bool thread_watchpoints_describe(struct thread_watchpoints *self, const struct miss_record *miss,
                                 struct object_record *object)
{
    const struct exact_context *exact = self->exact;
    const struct runtime *runtime = exact->base.runtime;
    int sites_fd = bpf_map__fd(exact->program->maps.bump_points);
    uint64_t pc = miss->registers[REG_PC], key = unwind_key_of_rule(exact->shared->seeds.code, pc);
    struct bump_point site;

    if (bpf_map_lookup_elem(sites_fd, &key, &site)) {
        if (!runtime->ops->describe_bump(runtime, pc, &site))
            return false;
        bpf_map_update_elem(sites_fd, &key, &site, BPF_ANY);
    }
    object->type_handle = value_at(miss, &site.type);
    object->address = value_at(miss, &site.object);
    object->size_bytes -= object->address;
    return true;
}

static gboolean close_if_ended(void *tid, void *watchpoint, void *context)
{
    const struct thread_watchpoints *self = context;
    g_autofree char *path =
        g_strdup_printf("/proc/%d/task/%u", self->exact->base.target->pid, GPOINTER_TO_UINT(tid));

    return access(path, F_OK) && close_thread(tid, watchpoint, context);
}

void thread_watchpoints_sweep(struct thread_watchpoints *self)
{
    g_hash_table_foreach_remove(self->threads, close_if_ended, self);
}

/* The kernel skips a perf event's program if it finds its CPU in the middle of other BPF work. */
void thread_watchpoints_disarm(struct thread_watchpoints *self)
{
    const struct exact_context *exact = self->exact;
    bool has_unwatched_thread = exact->shared->has_unwatched_thread;
    uint64_t handled;

    close_all(self);
    per_cpu_sum(bpf_map__fd(exact->program->maps.watchpoint_hits), exact->base.target->index,
                &handled, 1);
    if (has_unwatched_thread || self->hits > handled)
        source_warn_of_gap(&exact->base,
                           "the hardware watchpoints missed some allocations. A launch needs none: "
                           "allocbpf --exact -- COMMAND");
}
