#include "thread_states.h"

struct thread {
    uint32_t tid;
    uint64_t since_ns;
    struct event_span span; /* that has been going on since then */
    uint32_t early_waker;   /* it may be woken while it is still leaving its core */
    uint32_t cpu;           /* that it was last on */
    uint64_t switched_ns;   /* when it last came to a core or left it */
    uint64_t ran_ns;        /* as in a record, by then; 0 if that is not known */

    struct block_point point; /* where it last blocked */
    struct lock_wait wait;    /* since 0 unless it waits for a lock */
};

static void emit_span(const struct thread_states *states, struct thread *thread, uint64_t time_ns)
{
    struct event event = {EVENT_SPAN, states->pid, thread->tid, thread->since_ns,
                          .span = thread->span};

    if (time_ns <= thread->since_ns)
        return;
    event.labels = thread->span.state >= SPAN_LOCK ? thread->point.labels : 0;
    event.span.ns = time_ns - thread->since_ns;
    thread->since_ns = time_ns;
    thread->span.is_continued = true;
    if (states->spans.consume)
        event_emit(states->spans, &event);
}

static void tell_change(const struct thread_states *states, const struct thread *thread)
{
    if (states->listener.on_change)
        states->listener.on_change(states->listener.context, thread->tid, thread->since_ns,
                                   thread->span.state, &thread->point);
}

static void tell_beginning(const struct thread_states *states, struct thread *thread)
{
    if (thread->wait.since_ns && states->listener.on_wait_begin)
        states->listener.on_wait_begin(states->listener.context, &thread->wait, thread->point.lock);
}

static void change(const struct thread_states *states, struct thread *thread, uint64_t time_ns,
                   struct event_span next)
{
    emit_span(states, thread, time_ns);
    thread->span = next;
    tell_change(states, thread);
}

static void end_wait(const struct thread_states *states, struct thread *thread, uint64_t time_ns)
{
    if (thread->wait.since_ns && states->listener.on_wait_end)
        states->listener.on_wait_end(states->listener.context, &thread->wait,
                                     time_ns - MIN(thread->wait.since_ns, time_ns));
    thread->wait.since_ns = 0;
}

static void block(const struct thread_states *states, struct thread *thread,
                  const struct sched_record *record, struct block_point point)
{
    uint64_t time_ns = record->header.time_ns;
    bool is_at_probed_lock = thread->wait.since_ns && thread->wait.has_probes;
    enum span_state reason = is_at_probed_lock ? SPAN_LOCK : block_reason(point, record);

    emit_span(states, thread, time_ns);
    thread->point = point;
    change(states, thread, time_ns, (struct event_span){reason, .stack = point.stack});
    if (is_at_probed_lock || reason != SPAN_LOCK || !point.lock_type)
        return;
    thread->wait =
        (struct lock_wait){thread->tid, point.lock_type, point.stack, 0, time_ns, point.labels};
    tell_beginning(states, thread);
}

static void wake(const struct thread_states *states, struct thread *thread,
                 const struct sched_record *record)
{
    uint32_t waker =
        syscall_wakes(record->syscall) && record->waker != thread->tid ? record->waker : 0;

    thread->early_waker = waker;
    if (thread->span.state == SPAN_RUNNING)
        return;
    if (!thread->ran_ns)
        thread->ran_ns = MAX(record->ran_ns, 1); /* a new thread has not run yet */
    if (thread->span.state == SPAN_RUNNABLE)
        return;
    thread->span.waker = thread->span.state == SPAN_SLEEP ? 0 : waker;
    change(states, thread, record->header.time_ns, (struct event_span){SPAN_RUNNABLE});
}

static void run(const struct thread_states *states, struct thread *thread, uint64_t time_ns)
{
    if (thread->span.state != SPAN_RUNNABLE && thread->span.state != SPAN_SLEEP)
        thread->span.waker = thread->early_waker;
    thread->early_waker = 0;
    thread->switched_ns = time_ns;
    change(states, thread, time_ns, (struct event_span){SPAN_RUNNING, thread->cpu});
    if (!thread->wait.has_probes)
        end_wait(states, thread, time_ns);
}

/* A kernel does not always tell of a switch, and a record can be lost. The scheduler's own count of
 * the thread's time on a core shows when that switch was. Also, /proc calls a runnable thread
 * running. */
static void add_missed_switch(const struct thread_states *states, struct thread *thread,
                              const struct sched_record *record)
{
    uint64_t time_ns = record->header.time_ns;
    uint64_t ran_ns = thread->ran_ns ? record->ran_ns - MIN(thread->ran_ns, record->ran_ns) : 0;
    bool was_on_core = record->step != SCHED_RUN;

    if (record->step == SCHED_WAKE || was_on_core == (thread->span.state == SPAN_RUNNING))
        return;
    ran_ns = MIN(ran_ns, time_ns - MIN(thread->switched_ns, time_ns));
    if (was_on_core)
        run(states, thread, time_ns - ran_ns);
    else
        change(states, thread, thread->switched_ns + ran_ns, (struct event_span){SPAN_RUNNABLE});
}

static struct thread *thread_of(struct thread_states *states, const struct sched_record *record)
{
    void *tid = GUINT_TO_POINTER(record->header.tid);
    struct thread *thread = g_hash_table_lookup(states->threads, tid);

    if (!thread) {
        thread =
            g_memdup2(&(struct thread){record->header.tid, record->header.time_ns, {SPAN_RUNNABLE}},
                      sizeof(*thread));
        g_hash_table_insert(states->threads, tid, thread);
    }
    return thread;
}

void thread_states_listen(struct thread_states *states, struct thread_listener listener)
{
    GHashTableIter iterator;

    states->listener = listener;
    g_hash_table_iter_init(&iterator, states->threads);
    for (struct thread *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);) {
        tell_change(states, thread);
        tell_beginning(states, thread);
    }
}

void thread_states_step(struct thread_states *states, const struct sched_record *record,
                        struct block_point point)
{
    struct thread *thread = thread_of(states, record);
    uint64_t time_ns = record->header.time_ns;

    add_missed_switch(states, thread, record);
    if (record->step == SCHED_RUN || record->step == SCHED_YIELD || record->step == SCHED_BLOCK) {
        thread->switched_ns = time_ns;
        thread->ran_ns = record->ran_ns;
    }
    switch (record->step) {
    case SCHED_RUN:
        thread->cpu = record->cpu;
        run(states, thread, time_ns);
        break;
    case SCHED_YIELD:
        change(states, thread, time_ns, (struct event_span){SPAN_RUNNABLE});
        break;
    case SCHED_BLOCK:
        block(states, thread, record, point);
        break;
    case SCHED_WAKE:
        wake(states, thread, record);
        break;
    case SCHED_RELEASE:
    case SCHED_SAMPLE:
        if (states->listener.on_stack)
            states->listener.on_stack(states->listener.context, record, &point);
        break;
    default:
        emit_span(states, thread, time_ns);
        if (states->listener.on_exit)
            states->listener.on_exit(states->listener.context, thread->tid, time_ns);
        g_hash_table_remove(states->threads, GUINT_TO_POINTER(thread->tid));
    }
}

void thread_states_at_lock(struct thread_states *states, const struct sched_record *record,
                           const struct lock_wait *wait)
{
    struct thread *thread = thread_of(states, record);

    add_missed_switch(states, thread, record);
    if (wait)
        thread->wait = *wait;
    else
        end_wait(states, thread, record->header.time_ns);
}

void thread_states_flush(struct thread_states *states, uint64_t time_ns, bool is_last)
{
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, states->threads);
    for (struct thread *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);) {
        emit_span(states, thread, time_ns);
        if (is_last && thread->span.state >= SPAN_LOCK)
            end_wait(states, thread, time_ns);
    }
}
