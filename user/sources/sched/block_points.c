#include "block_points.h"

#include "lock_place.h"
#include "unwind_cache.h"
#include "word_keys.h"

#include <sys/syscall.h>

#define MAX_SEARCHES 16 /* in vain, for the lock at one point */

static const struct primitive waits[] = {
    {THREADING "Thread.Sleep", SPAN_SLEEP},
    {THREADING "WaitHandle.Wait", SPAN_WAIT},
    {THREADING "Thread.Join", SPAN_WAIT},
    {THREADING "ManualResetEventSlim.", SPAN_WAIT},
    {THREADING "LowLevelLifoSemaphore.", SPAN_WAIT, .is_idle = true},
    {"System.Collections.Concurrent.BlockingCollection", SPAN_WAIT},
    {NULL},
};

const struct primitive class_library_locks[] = {
    {THREADING "Monitor.Enter", SPAN_LOCK}, /* these two have the probes */
    {THREADING "Monitor.TryEnter", SPAN_LOCK},
    {THREADING "Monitor.Exit", SPAN_LOCK},
    {THREADING "Monitor.Wait", SPAN_WAIT},
    {THREADING "Lock.", SPAN_LOCK, .lock_type = THREADING "Lock"},
    {THREADING "Lock+", SPAN_LOCK, .lock_type = THREADING "Lock"},
    {THREADING "SemaphoreSlim.", SPAN_LOCK, .lock_type = THREADING "SemaphoreSlim"},
    {THREADING "ReaderWriterLockSlim", SPAN_LOCK, .lock_type = THREADING "ReaderWriterLockSlim"},
    {THREADING "ReaderWriterLock.", SPAN_LOCK, .lock_type = THREADING "ReaderWriterLock"},
    {THREADING "SpinLock.", SPAN_LOCK, .lock_type = THREADING "SpinLock"},
    {NULL},
};

struct block_points {
    struct block_points_options options;
    GArray *all;          /* struct block_point, by their numbers. The first has no stack */
    GHashTable *numbers;  /* one of those as a word -> its number */
    GHashTable *searches; /* a stack -> how often its lock was not found */
    GArray *steps;
};

struct block_points *block_points_new(const struct block_points_options *options)
{
    struct block_points points = {*options, g_array_new(false, false, sizeof(struct block_point)),
                                  g_hash_table_new(hash_word, NULL), g_hash_table_new(NULL, NULL),
                                  g_array_new(false, false, sizeof(struct stack_step))};

    g_array_append_vals(points.all, &(struct block_point){stacks_unknown(options->catalog)}, 1);
    return g_memdup2(&points, sizeof(points));
}

void block_points_free(struct block_points *points)
{
    g_array_unref(points->steps);
    g_hash_table_unref(points->numbers);
    g_hash_table_unref(points->searches);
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

static guint first_managed(const GArray *steps)
{
    guint at = 0;

    while (at < steps->len && symbol_at(steps, at)->kind != SYMBOL_MANAGED)
        at++;
    return at;
}

static bool is_in_mutex(const GArray *steps)
{
    for (guint at = first_managed(steps); at-- > 0;) {
        if (strstr(name_at(steps, at), "pthread_mutex_") ||
            strstr(name_at(steps, at), "pthread_rwlock_"))
            return true;
    }
    return false;
}

/* The program's own mutex has one frame of the runtime at most above it, the stub of a P/Invoke. */
static bool is_own_mutex(const GArray *steps)
{
    guint managed = first_managed(steps), runtime_frames = 0;

    for (guint at = 0; at < managed; at++)
        runtime_frames += symbol_at(steps, at)->kind == SYMBOL_RUNTIME;
    return managed < steps->len && runtime_frames <= 1 && !is_of_threading(name_at(steps, managed));
}

/* For a lock of the class library, whose methods are the `depth` innermost steps. */
static void find_lock(const struct block_points *points, const struct sched_record *record,
                      const struct stack_sample *sample, const char *type, guint depth,
                      struct block_point *point)
{
    const struct stack_step *steps = (const void *)points->steps->data;

    if (record->point) {
        point->place = record->point >> POINT_NUMBER_BITS;
        point->lock = point->place ? record->lock : 0;
    } else if (depth < points->steps->len) {
        point->place =
            lock_place_find(&(struct lock_search){points->options.target, sample, type,
                                                  steps[first_managed(points->steps)].sp,
                                                  steps[depth].sp, points->options.mark_paths},
                            &point->lock);
    }
}

/* A lock that has moved before its stack was read is not found, so a point gets more chances. */
static bool is_worth_another_search(struct block_points *points, struct block_point point)
{
    void *stack = GUINT_TO_POINTER(point.stack);

    if (point.place != PLACE_UNKNOWN)
        return false;

    guint searches = GPOINTER_TO_UINT(g_hash_table_lookup(points->searches, stack));

    g_hash_table_insert(points->searches, stack, GUINT_TO_POINTER(MIN(searches + 1, MAX_SEARCHES)));
    return searches < MAX_SEARCHES;
}

static void cache(struct block_points *points, struct block_point point)
{
    /* The stack tells whether it is idle. */
    void *key = GSIZE_TO_POINTER((uint64_t)point.stack << 32 | (uint64_t)point.lock_type << 4 |
                                 (uint64_t)point.is_detour << 3 | point.state);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(points->numbers, key));

    if (!number && points->all->len > MAX_POINT_NUMBER)
        return;
    if (!number) {
        number = g_array_append_val(points->all, point)->len - 1;
        g_hash_table_insert(points->numbers, key, GUINT_TO_POINTER(number));
    }
    unwind_cache_add_stack(points->options.unwind_cache, *points->options.seeds, points->steps,
                           number | (guint)point.place << POINT_NUMBER_BITS);
}

struct block_point block_points_of_step(struct block_points *points,
                                        const struct sched_record *record,
                                        const struct stack_sample *sample)
{
    struct stacks *stacks = points->options.stacks;
    struct block_point point = {stacks_of_object(stacks, sample, NULL, points->steps),
                                .is_detour = is_in_mutex(points->steps)};
    guint depth = 0;
    struct primitive primitive = managed_primitive(points, &depth);

    point.labels = stacks_last_flow(stacks).labels;
    if (primitive.state == SPAN_LOCK) {
        /* A lock is released in a finally block, whose frame is a part of its method's. */
        depth += record->step == SCHED_RELEASE && depth + 1 < points->steps->len &&
                 symbol_at(points->steps, depth) == symbol_at(points->steps, depth + 1);
        /* At a lock, the method that waits is the one that wants it. */
        point.stack = stacks_of_steps(stacks, points->steps, depth);
    } else if (!primitive.prefix && point.is_detour) {
        point.is_detour = !is_own_mutex(points->steps);
        primitive =
            (struct primitive){NULL, SPAN_LOCK, .lock_type = point.is_detour ? NULL : NATIVE_MUTEX};
    }
    point.state = primitive.state;
    point.is_idle = primitive.is_idle;
    if (primitive.lock_type)
        point.lock_type = catalog_intern(points->options.catalog, ID_TYPE, primitive.lock_type);
    if (primitive.lock_type && record->step == SCHED_BLOCK && points->options.mark_paths) {
        point.place = primitive.prefix ? PLACE_UNKNOWN : PLACE_FUTEX;
        if (primitive.prefix)
            find_lock(points, record, sample, primitive.lock_type, depth, &point);
        else
            point.lock = record->lock;
    }
    if (points->options.unwind_cache && !record->point && !is_worth_another_search(points, point))
        cache(points, point);
    return point;
}

struct block_point block_points_of_sample(struct block_points *points,
                                          const struct stack_sample *sample)
{
    return block_points_of_step(points, &(struct sched_record){.step = SCHED_SAMPLE}, sample);
}

const GArray *block_points_last_steps(const struct block_points *points)
{
    return points->steps;
}

struct block_point block_points_of_record(struct block_points *points,
                                          const struct sched_record *record)
{
    if (record->header.copy_bytes) {
        struct stack_sample sample = stack_sample_of(&record->header, record->registers);

        return block_points_of_step(points, record, &sample);
    }

    guint number = record->point & MAX_POINT_NUMBER;
    struct block_point point =
        g_array_index(points->all, struct block_point, number < points->all->len ? number : 0);

    if (points->options.has_flows)
        point.stack = stacks_unknown(points->options.catalog);
    point.labels = 0;
    point.lock = record->point >> POINT_NUMBER_BITS ? record->lock : 0;
    return point;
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
