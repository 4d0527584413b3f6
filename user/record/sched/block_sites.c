#include "block_sites.h"

#include "exact/teacher.h"
#include "word_keys.h"

#include <sys/syscall.h>

#define THREADING "System.Threading."
#define NATIVE_MUTEX "native mutex"

/* The class library is the same on both runtimes. One of these is built on others, so the outermost
 * of a stack's inner frames decides. */
static const struct primitive {
    const char *prefix;
    enum span_state state;
    const char *lock_type;
} primitives[] = {
    {THREADING "Monitor.Enter", SPAN_LOCK}, /* these two have probes of their own */
    {THREADING "Monitor.TryEnter", SPAN_LOCK},
    {THREADING "Lock.", SPAN_LOCK, THREADING "Lock"},
    {THREADING "SemaphoreSlim.", SPAN_LOCK, THREADING "SemaphoreSlim"},
    {THREADING "ReaderWriterLockSlim", SPAN_LOCK, THREADING "ReaderWriterLockSlim"},
    {THREADING "ReaderWriterLock.", SPAN_LOCK, THREADING "ReaderWriterLock"},
    {THREADING "SpinLock.", SPAN_LOCK, THREADING "SpinLock"},
    {THREADING "Thread.Sleep", SPAN_SLEEP},
    {THREADING "Monitor.Wait", SPAN_WAIT},
    {THREADING "WaitHandle.Wait", SPAN_WAIT},
    {THREADING "Thread.Join", SPAN_WAIT},
    {THREADING "ManualResetEventSlim.", SPAN_WAIT},
    {THREADING "LowLevelLifoSemaphore.", SPAN_WAIT}, /* an idle thread of the pool */
    {"System.Collections.Concurrent.BlockingCollection", SPAN_WAIT},
};

struct block_sites {
    struct stacks *stacks;
    struct catalog *catalog;
    struct lesson_table *lessons;
    const struct lesson_seeds *seeds;
    GArray *all;         /* struct block_site, by what is taught. The first has no stack */
    GHashTable *numbers; /* one of those as a word -> its place */
    GArray *steps;
};

struct block_sites *block_sites_new(struct symbolizer *symbolizer, struct catalog *catalog,
                                    struct lesson_table *lessons, const struct lesson_seeds *seeds)
{
    struct block_sites sites = {stacks_new(symbolizer, catalog),
                                catalog,
                                lessons,
                                seeds,
                                g_array_new(false, false, sizeof(struct block_site)),
                                g_hash_table_new(hash_word, NULL),
                                g_array_new(false, false, sizeof(struct stack_step))};

    g_array_append_vals(sites.all, &(struct block_site){stacks_unknown(catalog)}, 1);
    return g_memdup2(&sites, sizeof(sites));
}

void block_sites_free(struct block_sites *sites)
{
    g_array_unref(sites->steps);
    g_hash_table_unref(sites->numbers);
    g_array_unref(sites->all);
    stacks_free(sites->stacks);
    g_free(sites);
}

static const struct primitive *primitive_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++) {
        if (g_str_has_prefix(name, primitives[i].prefix))
            return &primitives[i];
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

/* Sets `depth` to the number of steps that belong to the primitive. */
static struct primitive managed_primitive(const GArray *steps, guint *depth)
{
    struct primitive found = {0};

    for (guint i = 0; i < steps->len; i++) {
        const struct primitive *primitive = primitive_named(name_at(steps, i));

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

struct block_site block_sites_of_sample(struct block_sites *sites,
                                        const struct stack_sample *sample)
{
    uint32_t stack = stacks_with_steps(sites->stacks, sample, sites->steps);
    guint depth = 0;
    struct primitive primitive = managed_primitive(sites->steps, &depth);

    if (!primitive.prefix)
        primitive = native_primitive(sites->steps);
    else if (primitive.state ==
             SPAN_LOCK) /* the method that waits is the one that wants the lock */
        stack = stacks_of_steps(sites->stacks, sites->steps, depth);

    struct block_site site = {
        stack,
        primitive.lock_type ? catalog_intern(sites->catalog, NAME_OF_TYPE, primitive.lock_type) : 0,
        primitive.state};
    void *key =
        GSIZE_TO_POINTER((uint64_t)stack << 32 | (uint64_t)site.lock_type << 4 | site.state);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(sites->numbers, key));

    if (!number) {
        number = g_array_append_val(sites->all, site)->len - 1;
        g_hash_table_insert(sites->numbers, key, GUINT_TO_POINTER(number));
    }
    teach_stack(sites->lessons, *sites->seeds, sites->steps, number);
    return site;
}

struct block_site block_sites_of_record(struct block_sites *sites,
                                        const struct sched_record *record)
{
    if (!record->header.copy_bytes)
        return g_array_index(sites->all, struct block_site,
                             record->site < sites->all->len ? record->site : 0);

    struct stack_sample sample =
        stack_sample_of(&record->header, record->pc, record->sp, record->bp);

    return block_sites_of_sample(sites, &sample);
}

void block_sites_flush(struct block_sites *sites, bool is_last)
{
    stacks_name_late(sites->stacks, is_last);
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
enum span_state block_reason(struct block_site site, const struct sched_record *record)
{
    enum span_state by_call = reason_of_syscall(record->syscall);
    bool is_of_runtime = !site.state || (site.state == SPAN_LOCK && !site.lock_type);

    if (record->is_paused &&
        (record->syscall == SYS_rt_sigsuspend || (is_of_runtime && by_call != SPAN_IO)))
        return SPAN_COLLECTION;
    if (record->syscall == NO_SYSCALL && record->is_on_disk)
        return SPAN_IO; /* a page fault */
    return site.state ? site.state : by_call;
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
