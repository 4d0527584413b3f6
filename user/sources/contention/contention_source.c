/* Waits for locks. A monitor has probes, and a wait for any other lock shows in the stack of a
 * thread that blocks. The timeline needs both too, to tell such a wait from others. */
#include "monitor_ids.h"
#include "sched/sched_source.h"
#include "word_keys.h"

#include <contention.skel.h>
#include <sched.skel.h>

_Static_assert(sizeof(struct contention_bpf__bss) == sizeof(struct sched_bpf__bss) &&
                   offsetof(struct contention_bpf__bss, sched) ==
                       offsetof(struct sched_bpf__bss, sched),
               "the two programs share their globals");

struct contention_state {
    struct source_state base;
    struct sched_state *sched;
    struct monitor_ids ids;
};

static const struct primitive locks[] = {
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

static const struct probe_finders finders = {
    {[RUNTIME_CORECLR] = monitor_find_in_coreclr, [RUNTIME_MONO] = monitor_find_in_mono},
    sizeof(struct sync_table)};

SOURCE_PROGRAM(contention_bpf)

static void setup(struct source *source)
{
    sched_set_locks(source, locks);
    sched_share_globals(source, ((struct contention_bpf *)source->program)->maps.bss);
}

static void emit_wait(void *pointer, const struct lock_wait *wait, uint64_t ns)
{
    const struct source_state *state = pointer;

    event_emit(state->sink,
               &(struct event){EVENT_WAIT, state->pid, wait->tid, wait->since_ns,
                               .wait = {wait->type, wait->stack, .ns = ns, .lock = wait->lock}});
}

static bool arm(void *pointer, GError **error)
{
    struct contention_state *state = pointer;

    state->sched = source_peer(&state->base, &sched_source);
    state->ids = (struct monitor_ids){&state->base, runtime_found(state->base.runtime, &finders),
                                      g_hash_table_new_full(hash_word, NULL, NULL, g_free), 1};
    state->sched->states.on_wait = state->base.modes & MODE_CONTENTION ? emit_wait : NULL;
    state->sched->states.listener = state;
    return source_arm(&state->base, NULL, ALL_ROLES, error);
}

static void begin_wait(struct contention_state *state, const struct wait_record *record)
{
    const struct sched_record *thread = &record->thread;
    struct block_point point = block_points_of_record(state->sched->points, thread);
    struct monitor_id monitor = monitor_ids_find(&state->ids, record);

    thread_states_at_lock(&state->sched->states, thread,
                          &(struct lock_wait){thread->header.tid, monitor.type, point.stack,
                                              monitor.number, thread->header.time_ns});
}

static void consume(void *pointer, const struct record_header *record)
{
    struct contention_state *state = pointer;

    if (record->kind == RECORD_WAIT_BEGIN)
        begin_wait(state, (const struct wait_record *)record);
    else if (record->kind == RECORD_WAIT_END)
        thread_states_at_lock(&state->sched->states, (const struct sched_record *)record, NULL);
    else if (record->kind == RECORD_GC)
        state->ids.collections++;
}

static void release(void *state)
{
    g_hash_table_unref(((struct contention_state *)state)->ids.monitors);
}

const struct source_ops contention_source = {
    .modes = MODE_CONTENTION | MODE_TIMELINE,
    .uses = &sched_source,
    .open = open_program,
    .setup = setup,
    .finders = &finders,
    .state_bytes = sizeof(struct contention_state),
    .arm = arm,
    .consume = consume,
    .release = release,
};
