/* Waits for locks. A monitor has probes, and a wait for any other lock shows in the stack of a
 * thread that blocks. The timeline needs both too, to tell such a wait from others. */
#include "monitor_probes.h"
#include "sched/sched_source.h"
#include "word_keys.h"

#include <contention.skel.h>
#include <sched.skel.h>

_Static_assert(sizeof(struct contention_bpf__bss) == sizeof(struct sched_bpf__bss) &&
                   offsetof(struct contention_bpf__bss, sched) ==
                       offsetof(struct sched_bpf__bss, sched),
               "the two programs share their globals");

#define MAX_MONITORS 1000000
#define SYNC_ROW_BYTES 16
#define SYNC_ROW_OBJECT 8

struct monitor_id {
    uint32_t type;
    uint64_t number;
};

struct monitor {
    uint64_t read_at; /* that count of collections */
    struct monitor_id known;
    uint32_t last_type;
    bool is_sure; /* of the type; else another is no other monitor */
};

struct contention_state {
    struct source_state base;
    struct sched_state *sched;
    const struct sync_table *table;
    GHashTable *monitors; /* address -> struct monitor */
    uint64_t collections; /* from 1. After each, any monitor may have passed to another object */
    uint64_t last_number;
};

static const struct probe_finders finders = {
    {[RUNTIME_CORECLR] = monitor_find_in_coreclr, [RUNTIME_MONO] = monitor_find_in_mono},
    sizeof(struct sync_table)};

SOURCE_PROGRAM(contention_bpf)

static void setup(struct source *source)
{
    sched_set_locks(source, class_library_locks);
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
    state->table = runtime_found(state->base.runtime, &finders);
    state->monitors = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    state->collections = 1;
    state->sched->states.on_wait = state->base.modes & MODE_CONTENTION ? emit_wait : NULL;
    state->sched->states.listener = state;
    return source_arm(&state->base, NULL, ALL_ROLES, error);
}

/* 0 if it cannot be read. */
static uint64_t type_in_table(const struct contention_state *state, uint64_t monitor)
{
    struct memory_reader reader = process_reader(state->base.target->process);
    uint64_t index =
        memory_field(&reader, monitor, state->table->index_offset, 4) & SYNC_INDEX_MASK;
    uint64_t rows = memory_pointer(&reader, state->table->address, 0);
    uint64_t object = memory_pointer(&reader, rows, index * SYNC_ROW_BYTES + SYNC_ROW_OBJECT);
    uint64_t type = memory_pointer(&reader, object, 0);

    return reader.failed ? 0 : type & ~TYPE_TAG_MASK;
}

/* A runtime uses a dead object's monitor again, which shows only if the type differs. */
static struct monitor_id identify(struct contention_state *state, const struct wait_record *record)
{
    if (g_hash_table_size(state->monitors) > MAX_MONITORS)
        g_hash_table_remove_all(state->monitors);

    struct monitor *monitor = find_or_add_word(state->monitors, record->monitor, sizeof(*monitor));

    if (monitor->read_at == state->collections)
        return monitor->known;

    uint64_t handle =
        state->table->address ? type_in_table(state, record->monitor) : record->type_handle;
    struct type_info *type = symbolizer_type(state->base.target->symbolizer, handle);
    uint32_t type_id = source_type_id(state->base.catalog, type);

    /* An object read as it moves can seem to have any type, so a new one must show twice. */
    if (!monitor->known.number || (type && type_id != monitor->known.type &&
                                   (record->type_handle || type_id == monitor->last_type)))
        monitor->known = (struct monitor_id){type_id, monitor->known.number && !monitor->is_sure
                                                          ? monitor->known.number
                                                          : ++state->last_number};
    monitor->is_sure |= record->type_handle || (type && type_id == monitor->last_type);
    monitor->last_type = type_id;
    monitor->read_at = monitor->is_sure && type_id == monitor->known.type ? state->collections : 0;
    return monitor->known;
}

static void begin_wait(struct contention_state *state, const struct wait_record *record)
{
    const struct sched_record *thread = &record->thread;
    struct block_point point = block_points_of_record(state->sched->points, thread);
    struct monitor_id monitor = identify(state, record);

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
        state->collections++;
}

static void release(void *state)
{
    g_hash_table_unref(((struct contention_state *)state)->monitors);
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
