#include "sched_source.h"

#include "thread_scan.h"
#include "unwind_cache.h"

#include <bpf/bpf.h>
#include <sched.skel.h>

#define FLUSHES_BETWEEN_NAMINGS 10

struct sched_shared {
    const struct primitive *locks;
};

SOURCE_PROGRAM(sched_bpf)

void sched_follow_run_queue(const struct source *user)
{
    ((struct sched_bpf *)user->used->program)->bss->sched.has_run_queue = true;
}

void sched_set_locks(const struct source *user, const struct primitive *locks)
{
    ((struct sched_shared *)user->used->shared)->locks = locks;
}

void sched_share_globals(const struct source *user, struct bpf_map *bss)
{
    bpf_map__reuse_fd(bss, bpf_map__fd(((struct sched_bpf *)user->used->program)->maps.bss));
}

static struct sched_bpf *program_of(const struct sched_state *state)
{
    return state->base.source->program;
}

static bool attach_all(struct sched_bpf *bpf, GError **error)
{
    return source_arm_tracepoint(bpf->progs.on_thread_exit, &bpf->links.on_thread_exit, error) &&
           source_arm_tracepoint(bpf->progs.on_switch, &bpf->links.on_switch, error) &&
           (!bpf->bss->sched.has_run_queue ||
            (source_arm_tracepoint(bpf->progs.on_waking, &bpf->links.on_waking, error) &&
             source_arm_tracepoint(bpf->progs.on_new_thread, &bpf->links.on_new_thread, error)));
}

static bool arm(void *pointer, GError **error)
{
    uint64_t start_ns = now_ns();
    struct sched_state *state = pointer;
    const struct target *target = state->base.target;
    const struct sched_shared *shared = state->base.source->shared;
    struct sched_bpf *bpf = program_of(state);
    struct unwind_seeds *seeds = &bpf->bss->sched.seeds[target->index];

    *seeds = unwind_cache_new_seeds();
    state->points = block_points_new(&(struct block_points_options){
        state->base.stacks, state->base.catalog, &bpf->bss->unwind_cache, seeds, shared->locks});
    state->states =
        (struct thread_states){state->base.pid, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (!attach_all(bpf, error))
        return false;
    bpf_map_update_elem(bpf_map__fd(bpf->maps.targets), &target->pid, &(uint32_t){target->index},
                        BPF_ANY);
    scan_threads(target->process, start_ns, state->points, &state->states);
    return true;
}

static void release(void *pointer)
{
    struct sched_state *state = pointer;

    bpf_map_delete_elem(bpf_map__fd(program_of(state)->maps.targets), &state->base.target->pid);
    g_hash_table_unref(state->states.threads);
    block_points_free(state->points);
}

static void tell_name(struct sched_state *state, uint32_t tid, const char *name)
{
    if (!g_strcmp0(g_hash_table_lookup(state->base.threads, GUINT_TO_POINTER(tid)), name))
        return;
    g_hash_table_insert(state->base.threads, GUINT_TO_POINTER(tid), g_strdup(name));
    source_name_thread(state->base.context, state->base.pid, tid, name);
}

/* A thread gets its name after it has begun to run. */
static void tell_names(struct sched_state *state, bool are_all)
{
    g_autoptr(GArray) tids = proc_threads(state->base.target->pid);

    for (guint i = 0; i < tids->len; i++) {
        uint32_t tid = (uint32_t)g_array_index(tids, pid_t, i);
        g_autofree char *file = g_strdup_printf("task/%u/comm", tid);
        g_autofree char *name =
            are_all || !g_hash_table_contains(state->base.threads, GUINT_TO_POINTER(tid))
                ? proc_read(state->base.target->pid, file, NULL)
                : NULL;

        if (name)
            tell_name(state, tid, g_strchomp(name));
    }
}

static void take_step(struct sched_state *state, const struct sched_record *record)
{
    struct block_point point = {0};

    if (record->step == SCHED_BLOCK)
        point = block_points_of_record(state->points, record);
    if (record->step == SCHED_EXIT) {
        g_autofree char *name = g_strndup(record->name, sizeof(record->name));

        tell_name(state, record->header.tid, name);
        g_hash_table_remove(state->base.threads, GUINT_TO_POINTER(record->header.tid));
    }
    thread_states_step(&state->states, record, point);
}

static void consume(void *pointer, const struct record_header *record)
{
    struct sched_state *state = pointer;

    if (record->kind == RECORD_SCHED)
        take_step(state, (const struct sched_record *)record);
    unwind_cache_note(&program_of(state)->bss->sched.seeds[state->base.target->index], record);
}

static void flush(void *pointer, bool is_last)
{
    struct sched_state *state = pointer;

    tell_names(state, is_last || state->flushes++ % FLUSHES_BETWEEN_NAMINGS == 0);
    thread_states_flush(&state->states, is_last ? now_ns() : state->base.context->drained_ns,
                        is_last);
}

const struct source_ops sched_source = {
    .open = open_program,
    .shared_bytes = sizeof(struct sched_shared),
    .state_bytes = sizeof(struct sched_state),
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .release = release,
};
