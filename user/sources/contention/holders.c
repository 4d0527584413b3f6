#include "holders.h"

#include "history.h"
#include "word_keys.h"

#include <allocbpf/units.h>

#define MAX_STEPS 4096
/* A signal or a time-out ends a wait without a release. Within this time it may go on. */
#define MAX_BREAK_NS (50 * NS_PER_MS)

/* So many threads wait for a lock, until its next step. */
struct step {
    uint64_t since_ns, waiters;
};

/* One that has been waited for lately. */
struct lock {
    uint64_t number; /* 0 for all of a type that cannot be told apart */
    uint32_t type;
    bool has_probes, is_exclusive;
    uint32_t owner;  /* since the first step, or 0 if only a release will tell */
    uint32_t woken;  /* by the last release, while it has yet to take the lock or to block again */
    uint32_t trying; /* the same, once its wait has ended, for a lock without probes */
    GArray *steps;   /* that are not yet charged. The last one is the present */
    GHashTable *samples; /* the stack of a release -> that of the last sample before one there */
};

struct thread {
    GArray *history;   /* struct deed */
    struct lock *lock; /* that it waits for, or NULL */
    bool is_on_detour;
};

struct charge_key {
    uint64_t lock;
    uint32_t type, tid, stack, labels;
    uint64_t activity;
};

struct charge {
    struct charge_key key;
    uint64_t ns, first_ns, last_ns;
};

/* The end of a time in which one thread held a lock. */
struct tenure {
    struct lock *lock;
    uint32_t tid;
    uint64_t end_ns;
    const struct block_point *release; /* NULL if none was seen */
    guint step;                        /* how far the charging has come */
};

struct holders {
    uint32_t pid;
    struct event_sink sink;
    uint32_t handover_stack, unknown_stack;
    GHashTable *threads; /* id -> struct thread */
    GHashTable *locks;   /* see lock_for -> struct lock */
    GHashTable *charges; /* of struct charge */
    uint64_t needed_ns;  /* no lock has an earlier step */
};

static void free_thread(void *thread)
{
    g_array_unref(((struct thread *)thread)->history);
    g_free(thread);
}

static void free_lock(void *lock)
{
    g_array_unref(((struct lock *)lock)->steps);
    g_hash_table_unref(((struct lock *)lock)->samples);
    g_free(lock);
}

static guint hash_charge(const void *pointer)
{
    const struct charge_key *key = pointer;

    return hash_word(
        GSIZE_TO_POINTER((((key->lock * 31 + key->tid) << 24) + key->stack) * 31 + key->labels));
}

static gboolean charges_equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct charge_key));
}

static uint32_t stack_named(struct catalog *catalog, const char *name)
{
    return catalog_stack(catalog, STACK_EMPTY, catalog_intern(catalog, ID_METHOD, name));
}

struct holders *holders_new(uint32_t pid, struct catalog *catalog, struct event_sink sink)
{
    struct holders holders = {pid,
                              sink,
                              stack_named(catalog, NAME_HANDOVER),
                              stack_named(catalog, NAME_UNKNOWN_HOLDER),
                              g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                              g_hash_table_new_full(hash_word, NULL, NULL, free_lock),
                              g_hash_table_new_full(hash_charge, charges_equal, g_free, NULL),
                              UINT64_MAX};

    return g_memdup2(&holders, sizeof(holders));
}

void holders_free(struct holders *holders)
{
    g_hash_table_unref(holders->threads);
    g_hash_table_unref(holders->locks);
    g_hash_table_unref(holders->charges);
    g_free(holders);
}

static struct thread *known_thread(const struct holders *holders, uint32_t tid)
{
    return g_hash_table_lookup(holders->threads, GUINT_TO_POINTER(tid));
}

static struct thread *thread_for(struct holders *holders, uint32_t tid)
{
    struct thread *thread = find_or_add_word(holders->threads, tid, sizeof(*thread));

    if (!thread->history) {
        thread->history = g_array_new(false, false, sizeof(struct deed));
        g_array_append_vals(thread->history, &(struct deed){0, HOLDER_AWAIT}, 1); /* its start */
    }
    return thread;
}

static struct step *step_at(const struct lock *lock, guint index)
{
    return &g_array_index(lock->steps, struct step, index);
}

static struct step present_of(const struct lock *lock)
{
    return *step_at(lock, lock->steps->len - 1);
}

/* Charges the waiting from the deed's time to `end_ns`. Calls come in the order of time. */
static void charge(struct holders *holders, struct tenure *tenure, struct deed deed,
                   uint64_t end_ns)
{
    const struct lock *lock = tenure->lock;
    uint64_t ns = 0;

    for (;; tenure->step++) {
        const struct step *step = step_at(lock, tenure->step);
        uint64_t next_ns = tenure->step + 1 < lock->steps->len ? step[1].since_ns : UINT64_MAX;
        uint64_t from_ns = MAX(step->since_ns, deed.since_ns), to_ns = MIN(next_ns, end_ns);

        ns += to_ns > from_ns ? (to_ns - from_ns) * step->waiters : 0;
        if (next_ns >= end_ns)
            break;
    }
    if (!ns)
        return;

    bool is_nobodys = deed.activity == HOLDER_UNKNOWN || deed.activity == HOLDER_HANDOVER;
    struct charge fresh = {
        {lock->number, lock->type, tenure->tid, deed.stack, deed.labels, deed.activity},
        .first_ns = deed.since_ns};

    if (is_nobodys)
        fresh.key =
            (struct charge_key){lock->number, lock->type, .activity = deed.activity,
                                .stack = deed.activity == HOLDER_UNKNOWN ? holders->unknown_stack
                                                                         : holders->handover_stack};

    struct charge *sum = g_hash_table_lookup(holders->charges, &fresh);

    if (!sum)
        g_hash_table_add(holders->charges, sum = g_memdup2(&fresh, sizeof(fresh)));
    sum->ns += ns;
    sum->last_ns = end_ns;
}

/* Most holds are shorter than a tick of the clock. So running that has no sample of its own goes to
 * the last one of a hold that ended at the same place, or else to that place. */
static struct deed with_a_stack(const struct tenure *tenure, struct deed deed)
{
    void *key = GUINT_TO_POINTER(tenure->release ? tenure->release->stack : STACK_EMPTY);

    if (deed.stack) {
        g_hash_table_insert(tenure->lock->samples, key, GUINT_TO_POINTER(deed.stack));
        return deed;
    }
    if (!tenure->release)
        return (struct deed){deed.since_ns, HOLDER_UNKNOWN};
    deed.stack = GPOINTER_TO_UINT(g_hash_table_lookup(tenure->lock->samples, key));
    deed.stack = deed.stack ? deed.stack : tenure->release->stack;
    deed.labels = tenure->release->labels;
    return deed;
}

/* Whether it is a sample from while threads waited. Any other may be from outside the lock. */
static bool is_sample_of(const struct tenure *tenure, const struct deed *deed)
{
    const struct lock *lock = tenure->lock;
    guint at = tenure->step;

    if (deed->activity != HOLDER_RUNNING || !deed->stack || deed->since_ns >= tenure->end_ns ||
        deed->since_ns < step_at(lock, 0)->since_ns)
        return false;
    while (at + 1 < lock->steps->len && step_at(lock, at + 1)->since_ns <= deed->since_ns)
        at++;
    return step_at(lock, at)->waiters;
}

static void charge_history(struct holders *holders, struct tenure *tenure, const GArray *history)
{
    const struct deed *deeds = (const void *)history->data;
    uint64_t time_ns = step_at(tenure->lock, 0)->since_ns;
    guint begun = history_count_by(history, time_ns);

    /* With none begun, the first turn is for the time before its history. */
    for (guint next = begun; next <= history->len && time_ns < tenure->end_ns; next++) {
        struct deed deed = next ? deeds[next - 1] : (struct deed){0};
        uint64_t end_ns =
            next < history->len ? MIN(deeds[next].since_ns, tenure->end_ns) : tenure->end_ns;

        /* A run's first sample also stands for its beginning. */
        if (deed.activity == HOLDER_RUNNING && !is_sample_of(tenure, &deed))
            deed = next < history->len && is_sample_of(tenure, &deeds[next])
                       ? deeds[next]
                       : (struct deed){.activity = HOLDER_RUNNING};
        deed.since_ns = time_ns;
        if (deed.activity == HOLDER_RUNNING)
            deed = with_a_stack(tenure, deed);
        else if (deed.activity == HOLDER_AWAIT && tenure->release)
            deed = (struct deed){time_ns, HOLDER_AWAIT, tenure->release->stack,
                                 tenure->release->labels};
        else if (deed.activity == HOLDER_AWAIT || deed.lock == tenure->lock->number)
            deed.activity = HOLDER_UNKNOWN; /* it cannot have held the lock then */
        charge(holders, tenure, deed, end_ns);
        time_ns = end_ns;
    }
}

/* Charges all of the lock's waiting so far. The thread may be 0. */
static void settle(struct holders *holders, struct lock *lock, uint64_t time_ns, uint32_t tid,
                   const struct block_point *release)
{
    struct step present = present_of(lock);
    struct tenure tenure = {lock, tid, MAX(time_ns, present.since_ns), release};
    const struct thread *thread = lock->woken || !lock->number ? NULL : known_thread(holders, tid);

    if (thread)
        charge_history(holders, &tenure, thread->history);
    else
        charge(holders, &tenure,
               (struct deed){step_at(lock, 0)->since_ns,
                             lock->woken ? HOLDER_HANDOVER : HOLDER_UNKNOWN},
               tenure.end_ns);
    g_array_set_size(lock->steps, 1);
    *step_at(lock, 0) = (struct step){tenure.end_ns, present.waiters};
    lock->woken = lock->trying = 0;
}

static void add_step(struct holders *holders, struct lock *lock, uint64_t time_ns, int more)
{
    struct step present = present_of(lock);

    if (lock->steps->len >= MAX_STEPS)
        settle(holders, lock, time_ns, lock->owner, NULL);
    g_array_append_vals(lock->steps,
                        &(struct step){MAX(time_ns, present.since_ns), present.waiters + more}, 1);
}

static struct lock *lock_for(struct holders *holders, const struct lock_wait *wait)
{
    /* The type of a monitor may be corrected while it is waited for. */
    struct lock *lock = find_or_add_word(
        holders->locks, wait->lock ? wait->lock : ~(uint64_t)wait->type, sizeof(*lock));

    if (!lock->steps) {
        *lock = (struct lock){wait->lock, .has_probes = wait->has_probes, wait->is_exclusive,
                              .steps = g_array_new(false, true, sizeof(struct step)),
                              g_hash_table_new(NULL, NULL)};
        g_array_append_vals(lock->steps, &(struct step){wait->since_ns}, 1);
    }
    lock->type = wait->type;
    holders->needed_ns = MIN(holders->needed_ns, wait->since_ns);
    return lock;
}

void holders_begin_wait(struct holders *holders, const struct lock_wait *wait, uint32_t owner)
{
    holders_end_wait(holders, wait->tid, wait->since_ns); /* its end was lost */

    struct thread *thread = thread_for(holders, wait->tid);
    struct lock *lock = lock_for(holders, wait);
    struct step present = present_of(lock);
    bool is_anew = !present.waiters &&
                   (lock->steps->len == 1 || wait->since_ns > present.since_ns + MAX_BREAK_NS);

    if (lock->trying == wait->tid) {
        lock->woken = wait->tid; /* in vain */
        lock->owner = 0;
    }
    if (is_anew || lock->trying == wait->tid ||
        (owner && owner != lock->owner && (lock->owner || lock->woken)))
        settle(holders, lock, wait->since_ns, 0, NULL);
    if (is_anew || owner)
        lock->owner = owner;
    add_step(holders, lock, wait->since_ns, 1);
    thread->lock = lock;
}

void holders_end_wait(struct holders *holders, uint32_t tid, uint64_t time_ns)
{
    struct thread *thread = known_thread(holders, tid);
    struct lock *lock = thread ? g_steal_pointer(&thread->lock) : NULL;

    if (!lock)
        return;
    add_step(holders, lock, time_ns, -1);
    if (lock->woken == tid) {
        settle(holders, lock, time_ns, 0, NULL);
        lock->owner = lock->is_exclusive ? tid : 0;
        lock->trying = lock->has_probes ? 0 : tid;
    } else if (lock->owner && !present_of(lock).waiters) {
        settle(holders, lock, time_ns, lock->owner, NULL);
    }
}

void holders_release(struct holders *holders, uint32_t tid, uint64_t time_ns, uint32_t woken,
                     const struct block_point *point)
{
    const struct thread *waiter = known_thread(holders, woken);
    struct lock *lock = waiter && !waiter->is_on_detour ? waiter->lock : NULL;

    if (!lock || !lock->number)
        return;
    /* A thread that spins can take a lock from its owner without a wake, at some unknown time. */
    settle(holders, lock, time_ns, !lock->owner || lock->owner == tid ? tid : 0, point);
    lock->owner = 0;
    lock->woken = woken;
}

static enum holder_activity activity_of(enum span_state state)
{
    static const enum holder_activity activities[SPAN_THREAD_STATES] = {
        [SPAN_RUNNING] = HOLDER_RUNNING, [SPAN_RUNNABLE] = HOLDER_RUNNING,
        [SPAN_LOCK] = HOLDER_LOCK,       [SPAN_IO] = HOLDER_IO,
        [SPAN_SLEEP] = HOLDER_SLEEP,     [SPAN_COLLECTION] = HOLDER_GC,
        [SPAN_WAIT] = HOLDER_WAIT};

    return activities[state];
}

void holders_change(struct holders *holders, uint32_t tid, uint64_t time_ns, enum span_state state,
                    const struct block_point *point)
{
    struct thread *thread = thread_for(holders, tid);
    GArray *history = thread->history;
    struct deed deed = {time_ns, activity_of(state)};

    if (state < SPAN_LOCK) {
        if (!history->len ||
            g_array_index(history, struct deed, history->len - 1).activity != HOLDER_RUNNING)
            history_add(history, deed, holders->needed_ns);
        return;
    }
    thread->is_on_detour = point->is_detour;
    if (thread->lock && thread->lock->woken == tid && !point->is_detour)
        settle(holders, thread->lock, time_ns, 0, NULL); /* another was quicker */
    if (point->is_idle) {
        /* Whatever it releases next was taken by work that it has not begun. */
        g_array_set_size(history, 0);
        deed = (struct deed){0, HOLDER_AWAIT};
    } else {
        deed = (struct deed){time_ns, deed.activity, point->stack, point->labels,
                             thread->lock ? thread->lock->number : 0};
    }
    history_add(history, deed, holders->needed_ns);
}

void holders_sample(struct holders *holders, uint32_t tid, uint64_t time_ns,
                    const struct block_point *point)
{
    history_add(thread_for(holders, tid)->history,
                (struct deed){time_ns, HOLDER_RUNNING, point->stack, point->labels},
                holders->needed_ns);
}

void holders_forget(struct holders *holders, uint32_t tid, uint64_t time_ns)
{
    holders_end_wait(holders, tid, time_ns);
    g_hash_table_remove(holders->threads, GUINT_TO_POINTER(tid));
}

bool holders_flush(struct holders *holders, uint64_t time_ns, bool is_last)
{
    bool is_contended = g_hash_table_size(holders->locks);
    GHashTableIter iterator;

    holders->needed_ns = UINT64_MAX;
    g_hash_table_iter_init(&iterator, holders->locks);
    for (struct lock *lock; g_hash_table_iter_next(&iterator, NULL, (void **)&lock);) {
        struct step present = present_of(lock);
        bool is_over = !present.waiters && time_ns > present.since_ns + MAX_BREAK_NS;

        if (is_over || is_last)
            settle(holders, lock, present.since_ns, lock->owner, NULL);
        if (is_over)
            g_hash_table_iter_remove(&iterator);
        else
            holders->needed_ns = MIN(holders->needed_ns, step_at(lock, 0)->since_ns);
    }
    g_hash_table_iter_init(&iterator, holders->charges);
    for (struct charge *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);) {
        const struct charge_key *key = &sum->key;

        event_emit(holders->sink,
                   &(struct event){EVENT_HOLDER, holders->pid, key->tid, sum->first_ns,
                                   .wait = {key->type, key->stack, sum->ns, key->lock,
                                            sum->last_ns - sum->first_ns, key->activity},
                                   .labels = key->labels});
    }
    g_hash_table_remove_all(holders->charges);
    return is_contended;
}
