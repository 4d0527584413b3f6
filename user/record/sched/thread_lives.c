#include "thread_lives.h"

struct life {
    uint32_t tid;
    uint64_t since_ns;
    struct event_span span; /* that has been going on since then */
    uint32_t early_waker;   /* it may be woken while it is still leaving its core */
    uint32_t cpu;           /* that it was last on */
    uint64_t switched_ns;   /* when it last came to a core or left it */
    uint64_t ran_ns;        /* as in a record, by then; 0 if that is not known */

    uint64_t wait_since_ns; /* 0 unless it waits for a lock */
    struct event_wait wait;
};

struct thread_lives {
    struct lives_options options;
    GHashTable *threads; /* tid -> struct life */
};

struct thread_lives *thread_lives_new(const struct lives_options *options)
{
    struct thread_lives lives = {*options, g_hash_table_new_full(NULL, NULL, NULL, g_free)};

    return g_memdup2(&lives, sizeof(lives));
}

void thread_lives_free(struct thread_lives *lives)
{
    g_hash_table_unref(lives->threads);
    g_free(lives);
}

static void emit_span(const struct thread_lives *lives, struct life *life, uint64_t time_ns)
{
    struct event event = {EVENT_SPAN, lives->options.pid, life->tid, life->since_ns,
                          .span = life->span};

    if (time_ns <= life->since_ns)
        return;
    event.span.ns = time_ns - life->since_ns;
    life->since_ns = time_ns;
    life->span.is_continued = true;
    if (lives->options.has_spans)
        event_emit(lives->options.sink, &event);
}

static void change(const struct thread_lives *lives, struct life *life, uint64_t time_ns,
                   struct event_span next)
{
    emit_span(lives, life, time_ns);
    life->span = next;
}

static void end_wait(const struct thread_lives *lives, struct life *life, uint64_t time_ns)
{
    struct event event = {EVENT_WAIT, lives->options.pid, life->tid, life->wait_since_ns,
                          .wait = life->wait};

    event.wait.ns = time_ns - MIN(life->wait_since_ns, time_ns);
    if (life->wait_since_ns && lives->options.has_waits)
        event_emit(lives->options.sink, &event);
    life->wait_since_ns = 0;
}

static void block(const struct thread_lives *lives, struct life *life,
                  const struct sched_record *record, struct block_site site)
{
    bool is_at_monitor = life->wait_since_ns && life->wait.lock;
    enum span_state reason = is_at_monitor ? SPAN_LOCK : block_reason(site, record);

    change(lives, life, record->header.time_ns, (struct event_span){reason, .stack = site.stack});
    if (is_at_monitor || reason != SPAN_LOCK || !site.lock_type)
        return;
    life->wait = (struct event_wait){site.lock_type, site.stack};
    life->wait_since_ns = record->header.time_ns;
}

static void wake(const struct thread_lives *lives, struct life *life,
                 const struct sched_record *record)
{
    uint32_t waker =
        syscall_wakes(record->syscall) && record->waker != life->tid ? record->waker : 0;

    life->early_waker = waker;
    if (life->span.state == SPAN_RUNNING)
        return;
    if (!life->ran_ns)
        life->ran_ns = MAX(record->ran_ns, 1); /* a new thread has not run yet */
    if (life->span.state == SPAN_RUNNABLE)
        return;
    life->span.waker = life->span.state == SPAN_SLEEP ? 0 : waker;
    change(lives, life, record->header.time_ns, (struct event_span){SPAN_RUNNABLE});
}

static void run(const struct thread_lives *lives, struct life *life, uint64_t time_ns)
{
    if (life->span.state != SPAN_RUNNABLE && life->span.state != SPAN_SLEEP)
        life->span.waker = life->early_waker;
    life->early_waker = 0;
    life->switched_ns = time_ns;
    change(lives, life, time_ns, (struct event_span){SPAN_RUNNING, life->cpu});
    if (!life->wait.lock)
        end_wait(lives, life, time_ns);
}

/* A kernel does not always tell of a switch, and a record can be lost. The scheduler's own count of
 * the thread's time on a core shows when that switch was. Also, /proc calls a runnable thread
 * running. */
static void add_missed_switch(const struct thread_lives *lives, struct life *life,
                              const struct sched_record *record)
{
    uint64_t time_ns = record->header.time_ns;
    uint64_t ran_ns = life->ran_ns ? record->ran_ns - MIN(life->ran_ns, record->ran_ns) : 0;
    bool was_on_core = record->step != SCHED_RUN;

    if (record->step == SCHED_WAKE || was_on_core == (life->span.state == SPAN_RUNNING))
        return;
    ran_ns = MIN(ran_ns, time_ns - MIN(life->switched_ns, time_ns));
    if (was_on_core)
        run(lives, life, time_ns - ran_ns);
    else
        change(lives, life, life->switched_ns + ran_ns, (struct event_span){SPAN_RUNNABLE});
}

static struct life *life_of(struct thread_lives *lives, const struct sched_record *record)
{
    void *tid = GUINT_TO_POINTER(record->header.tid);
    struct life *life = g_hash_table_lookup(lives->threads, tid);

    if (!life) {
        life =
            g_memdup2(&(struct life){record->header.tid, record->header.time_ns, {SPAN_RUNNABLE}},
                      sizeof(*life));
        g_hash_table_insert(lives->threads, tid, life);
    }
    return life;
}

void thread_lives_step(struct thread_lives *lives, const struct sched_record *record,
                       struct block_site site, struct event_wait monitor)
{
    struct life *life = life_of(lives, record);
    uint64_t time_ns = record->header.time_ns;

    add_missed_switch(lives, life, record);
    if (record->step == SCHED_RUN || record->step == SCHED_YIELD || record->step == SCHED_BLOCK) {
        life->switched_ns = time_ns;
        life->ran_ns = record->ran_ns;
    }
    switch (record->step) {
    case SCHED_RUN:
        life->cpu = record->cpu;
        run(lives, life, time_ns);
        break;
    case SCHED_YIELD:
        change(lives, life, time_ns, (struct event_span){SPAN_RUNNABLE});
        break;
    case SCHED_BLOCK:
        block(lives, life, record, site);
        break;
    case SCHED_WAKE:
        wake(lives, life, record);
        break;
    case SCHED_CONTEND: /* an earlier wait's end was lost, or an exception ended it */
        life->wait = (struct event_wait){monitor.type, site.stack, .lock = monitor.lock};
        life->wait_since_ns = time_ns;
        break;
    case SCHED_ACQUIRE:
        end_wait(lives, life, time_ns);
        break;
    default:
        emit_span(lives, life, time_ns);
        g_hash_table_remove(lives->threads, GUINT_TO_POINTER(life->tid));
    }
}

void thread_lives_flush(struct thread_lives *lives, uint64_t time_ns, bool is_last)
{
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, lives->threads);
    for (struct life *life; g_hash_table_iter_next(&iterator, NULL, (void **)&life);) {
        emit_span(lives, life, time_ns);
        if (is_last && life->span.state >= SPAN_LOCK)
            end_wait(lives, life, time_ns);
    }
}
