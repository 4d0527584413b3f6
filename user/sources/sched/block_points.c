#include "block_points.h"

#include "unwind_cache.h"
#include "word_keys.h"

#include <sys/syscall.h>

#define NATIVE_MUTEX "native mutex"

static const struct primitive waits[] = {
    {THREADING "Thread.Sleep", SPAN_SLEEP},
    {THREADING "WaitHandle.Wait", SPAN_WAIT},
    {THREADING "Thread.Join", SPAN_WAIT},
    {THREADING "ManualResetEventSlim.", SPAN_WAIT},
    {THREADING "LowLevelLifoSemaphore.", SPAN_WAIT}, /* an idle thread of the pool */
    {"System.Collections.Concurrent.BlockingCollection", SPAN_WAIT},
    {NULL},
};

const struct primitive class_library_locks[] = {
    {THREADING "Monitor.Enter", SPAN_LOCK}, /* these two have the probes */
    {THREADING "Monitor.TryEnter", SPAN_LOCK},
    {THREADING "Monitor.Wait", SPAN_WAIT},
    {THREADING "Lock.", SPAN_LOCK, THREADING "Lock"},
    {THREADING "SemaphoreSlim.", SPAN_LOCK, THREADING "SemaphoreSlim"},
    {THREADING "ReaderWriterLockSlim", SPAN_LOCK, THREADING "ReaderWriterLockSlim"},
    {THREADING "ReaderWriterLock.", SPAN_LOCK, THREADING "ReaderWriterLock"},
    {THREADING "SpinLock.", SPAN_LOCK, THREADING "SpinLock"},
    {NULL},
};

struct block_points {
    struct block_points_options options;
    GArray *all;         /* struct block_point, by their numbers. The first has no stack */
    GHashTable *numbers; /* one of those as a word -> its place */
    GArray *steps;
};

struct block_points *block_points_new(const struct block_points_options *options)
{
    struct block_points points = {*options, g_array_new(false, false, sizeof(struct block_point)),
                                  g_hash_table_new(hash_word, NULL),
                                  g_array_new(false, false, sizeof(struct stack_step))};

    g_array_append_vals(points.all, &(struct block_point){stacks_unknown(options->catalog)}, 1);
    return g_memdup2(&points, sizeof(points));
}

void block_points_free(struct block_points *points)
{
    g_array_unref(points->steps);
    g_hash_table_unref(points->numbers);
    g_array_unref(points->all);
    g_free(points);
}

static const struct primitive *primitive_named(const struct primitive *list, const char *name)
{
    for (; list && list->prefix; list++) {
        if (g_str_has_prefix(name, list->prefix))
            return list;
    }
    return NULL;
}

static const struct symbol *symbol_at(const GArray *steps, guint place)
{
    return g_array_index(steps, struct stack_step, place).symbol;
}

static const char *name_at(const GArray *steps, guint place)
{
    return symbol_at(steps, place)->name ? symbol_at(steps, place)->name : "";
}

static bool is_of_threading(const char *name)
{
    return g_str_has_prefix(name, THREADING) || g_str_has_prefix(name, "Interop");
}

/* One primitive is built on others, so the outermost of a stack's inner frames decides. Sets
 * `depth` to the number of steps that belong to it. */
static struct primitive managed_primitive(const struct block_points *points, guint *depth)
{
    const GArray *steps = points->steps;
    struct primitive found = {0};

    for (guint i = 0; i < steps->len; i++) {
        const struct primitive *primitive = primitive_named(waits, name_at(steps, i));

        primitive =
            primitive ? primitive : primitive_named(points->options.locks, name_at(steps, i));
        if (symbol_at(steps, i)->kind != SYMBOL_MANAGED)
            continue;
        if (!primitive && !is_of_threading(name_at(steps, i)))
            break;
        if (primitive) {
            found = *primitive;
            *depth = i + 1;
        }
    }
    return found;
}

/* The program's own mutex has one frame of the runtime at most above it, the stub of a P/Invoke. */
static struct primitive native_primitive(const GArray *steps)
{
    bool is_in_mutex = false;
    guint at = 0, runtime_frames = 0;

    for (; at < steps->len && symbol_at(steps, at)->kind != SYMBOL_MANAGED; at++) {
        is_in_mutex |= strstr(name_at(steps, at), "pthread_mutex_") ||
                       strstr(name_at(steps, at), "pthread_rwlock_");
        runtime_frames += symbol_at(steps, at)->kind == SYMBOL_RUNTIME;
    }

    bool is_own = at < steps->len && runtime_frames <= 1 && !is_of_threading(name_at(steps, at));

    return is_in_mutex ? (struct primitive){NULL, SPAN_LOCK, is_own ? NATIVE_MUTEX : NULL}
                       : (struct primitive){0};
}

struct block_point block_points_of_sample(struct block_points *points,
                                          const struct stack_sample *sample)
{
    uint32_t stack = stacks_of_object(points->options.stacks, sample, NULL, points->steps);
    guint depth = 0;
    struct primitive primitive = managed_primitive(points, &depth);

    /* At a lock, the method that waits is the one that wants it. */
    if (!primitive.prefix)
        primitive = native_primitive(points->steps);
    else if (primitive.state == SPAN_LOCK)
        stack = stacks_of_steps(points->options.stacks, points->steps, depth);

    struct block_point point = {
        stack,
        primitive.lock_type ? catalog_intern(points->options.catalog, ID_TYPE, primitive.lock_type)
                            : 0,
        primitive.state};
    void *key =
        GSIZE_TO_POINTER((uint64_t)stack << 32 | (uint64_t)point.lock_type << 4 | point.state);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(points->numbers, key));

    if (!number) {
        number = g_array_append_val(points->all, point)->len - 1;
        g_hash_table_insert(points->numbers, key, GUINT_TO_POINTER(number));
    }
    if (points->options.unwind_cache)
        unwind_cache_add_stack(points->options.unwind_cache, *points->options.seeds, points->steps,
                               number);
    return point;
}

const GArray *block_points_last_steps(const struct block_points *points)
{
    return points->steps;
}

struct block_point block_points_of_record(struct block_points *points,
                                          const struct sched_record *record)
{
    if (!record->header.copy_bytes)
        return g_array_index(points->all, struct block_point,
                             record->point < points->all->len ? record->point : 0);

    struct stack_sample sample = stack_sample_of(&record->header, record->registers);

    return block_points_of_sample(points, &sample);
}

static enum span_state reason_of_syscall(unsigned number)
{
    switch (number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return SPAN_SLEEP;
    case SYS_futex:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_pause:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_restart_syscall:
    case SYS_mmap: /* these wait for the kernel's lock on the address space */
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_membarrier:
    case NO_SYSCALL:
        return SPAN_WAIT;
    default:
        return SPAN_IO;
    }
}

/* Mono can stop any thread for a collection with a signal. */
enum span_state block_reason(struct block_point point, const struct sched_record *record)
{
    enum span_state by_call = reason_of_syscall(record->syscall);
    bool is_of_runtime = !point.state || (point.state == SPAN_LOCK && !point.lock_type);

    if (record->is_paused &&
        (record->syscall == SYS_rt_sigsuspend || (is_of_runtime && by_call != SPAN_IO)))
        return SPAN_COLLECTION;
    if (record->syscall == NO_SYSCALL && record->is_on_disk)
        return SPAN_IO; /* a page fault */
    return point.state ? point.state : by_call;
}

bool syscall_wakes(unsigned number)
{
    static const unsigned waking[] = {SYS_futex,    SYS_exit,    SYS_write,    SYS_writev,
                                      SYS_sendto,   SYS_sendmsg, SYS_sendmmsg, SYS_close,
                                      SYS_shutdown, SYS_connect, SYS_read,     SYS_recvfrom,
                                      SYS_recvmsg,  SYS_kill,    SYS_tgkill};

    for (size_t i = 0; i < G_N_ELEMENTS(waking); i++) {
        if (waking[i] == number)
            return true;
    }
    return false;
}
