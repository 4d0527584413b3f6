/* Waits for locks. A monitor has probes, and a wait for any other lock shows in the stack of a
 * thread that blocks. The timeline needs both too, to tell such a wait from others. */
#include "holders.h"
#include "lock_ids.h"
#include "process/proc.h"
#include "sched/sched_source.h"

#include <contention.skel.h>
#include <sched.skel.h>

_Static_assert(sizeof(struct contention_bpf__bss) == sizeof(struct sched_bpf__bss) &&
                   offsetof(struct contention_bpf__bss, sched) ==
                       offsetof(struct sched_bpf__bss, sched),
               "the two programs share their globals");

struct contention_state {
    struct source_state base;
    struct sched_state *sched;
    struct lock_ids *ids;
    struct holders *holders; /* NULL if only the timeline is recorded */

    /* NULL unless the process has a PID namespace of its own: its id for a thread -> ours. */
    GHashTable *outer_tids;
    bool are_tids_fresh; /* they were read since the last flush */
};

static const struct probe_finders finders = {
    {[RUNTIME_CORECLR] = monitor_find_in_coreclr, [RUNTIME_MONO] = monitor_find_in_mono},
    sizeof(struct sync_table)};

SOURCE_PROGRAM(contention_bpf)

static void setup(struct source *source)
{
    sched_set_locks(source, class_library_locks);
    if (source->context->config->modes & MODE_CONTENTION)
        sched_follow_holders(source);
    sched_share_globals(source, ((struct contention_bpf *)source->program)->maps.bss);
}

static void on_wait_end(void *pointer, const struct lock_wait *wait, uint64_t ns)
{
    const struct contention_state *state = pointer;

    event_emit(state->base.sink,
               &(struct event){EVENT_WAIT, state->base.pid, wait->tid, wait->since_ns,
                               .wait = {wait->type, wait->stack, ns, wait->lock,
                                        .is_no_monitor = !wait->has_probes},
                               .labels = wait->labels});
    holders_end_wait(state->holders, wait->tid, wait->since_ns + ns);
}

static void on_wait_begin(void *pointer, struct lock_wait *wait, uint64_t mark)
{
    struct contention_state *state = pointer;

    wait->lock = lock_ids_of_mark(state->ids, wait, mark);
    wait->is_exclusive =
        wait->type == catalog_intern(state->base.catalog, ID_TYPE, THREADING "Lock");
    holders_begin_wait(state->holders, wait, 0);
    sched_set_contended(state->sched, true);
}

static void on_change(void *state, uint32_t tid, uint64_t time_ns, enum span_state span,
                      const struct block_point *point)
{
    holders_change(((struct contention_state *)state)->holders, tid, time_ns, span, point);
}

static void on_thread_exit(void *state, uint32_t tid, uint64_t time_ns)
{
    holders_forget(((struct contention_state *)state)->holders, tid, time_ns);
}

static void on_stack(void *pointer, const struct sched_record *record,
                     const struct block_point *point)
{
    const struct contention_state *state = pointer;
    const struct record_header *header = &record->header;

    if (record->step == SCHED_RELEASE)
        holders_release(state->holders, header->tid, header->time_ns, (uint32_t)record->woken,
                        point);
    else if (point->stack)
        holders_sample(state->holders, header->tid, header->time_ns, point);
}

static bool arm(void *pointer, GError **error)
{
    struct contention_state *state = pointer;
    const struct source_state *base = &state->base;

    state->sched = source_peer(base, &sched_source);
    state->ids = lock_ids_new(base, runtime_found(base->runtime, &finders));
    if (!source_arm(&state->base, NULL, ALL_ROLES, error))
        return false;
    if (!(base->modes & MODE_CONTENTION))
        return true;
    if (proc_status_number(base->target->pid, "NSpid") != (uint64_t)base->target->pid)
        state->outer_tids = g_hash_table_new(NULL, NULL);
    state->holders = holders_new(base->pid, base->catalog, base->sink);
    thread_states_listen(&state->sched->states,
                         (struct thread_listener){on_wait_end, on_wait_begin, on_change,
                                                  on_thread_exit, on_stack, state});
    return true;
}

/* Our id for the thread that a monitor names, or 0. */
static uint32_t outer_tid(struct contention_state *state, uint64_t inner)
{
    if (!inner || inner > INT32_MAX || !state->outer_tids)
        return inner > INT32_MAX ? 0 : (uint32_t)inner;
    if (!state->are_tids_fresh &&
        !g_hash_table_contains(state->outer_tids, GSIZE_TO_POINTER(inner))) {
        g_autoptr(GArray) tids = proc_threads(state->base.target->pid);

        state->are_tids_fresh = true;
        g_hash_table_remove_all(state->outer_tids);
        for (guint i = 0; i < tids->len; i++) {
            pid_t tid = g_array_index(tids, pid_t, i);

            g_hash_table_insert(state->outer_tids,
                                GSIZE_TO_POINTER(proc_status_number(tid, "NSpid")),
                                GINT_TO_POINTER(tid));
        }
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(state->outer_tids, GSIZE_TO_POINTER(inner)));
}

static void begin_wait(struct contention_state *state, const struct wait_record *record)
{
    const struct sched_record *thread = &record->thread;
    struct block_point point = block_points_of_record(state->sched->points, thread);

    /* The monitor inside a SemaphoreSlim is a part of that. */
    if (point.lock_type)
        return;

    struct lock_id monitor = lock_ids_of_monitor(state->ids, record);
    const struct lock_wait wait = {thread->header.tid, monitor.type,           point.stack,
                                   monitor.number,     thread->header.time_ns, point.labels,
                                   .has_probes = true, .is_exclusive = true};

    thread_states_at_lock(&state->sched->states, thread, &wait);
    if (state->holders)
        holders_begin_wait(state->holders, &wait, outer_tid(state, record->owner));
}

static void consume(void *pointer, const struct record_header *record)
{
    struct contention_state *state = pointer;

    if (record->kind == RECORD_WAIT_BEGIN)
        begin_wait(state, (const struct wait_record *)record);
    else if (record->kind == RECORD_WAIT_END)
        thread_states_at_lock(&state->sched->states, (const struct sched_record *)record, NULL);
    else
        lock_ids_note(state->ids, record);
}

static void flush(void *pointer, bool is_last)
{
    struct contention_state *state = pointer;

    state->are_tids_fresh = false;
    if (state->holders)
        sched_set_contended(
            state->sched, holders_flush(state->holders, state->base.context->drained_ns, is_last));
}

static void release(void *pointer)
{
    struct contention_state *state = pointer;

    lock_ids_free(state->ids);
    g_clear_pointer(&state->holders, holders_free);
    g_clear_pointer(&state->outer_tids, g_hash_table_unref);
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
    .flush = flush,
    .release = release,
};
