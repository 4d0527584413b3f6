#include "sched_source.h"

#include "cpu_clock.h"
#include "registry.h"
#include "unwind_cache.h"

#include <bpf/bpf.h>
#include <sched.skel.h>

#define PAGE_BYTES 4096
#define STAT_STATE_FIELD 3
#define STAT_CPU_FIELD 39
#define FLUSHES_BETWEEN_NAMINGS 10
#define HOLDER_HZ 99

struct sched_shared {
    const struct primitive *locks;
    struct cpu_clocks clocks;
};

SOURCE_PROGRAM(sched_bpf)

void sched_follow_run_queue(const struct source *user)
{
    ((struct sched_bpf *)user->used->program)->bss->sched.has_run_queue = true;
}

void sched_follow_holders(const struct source *user)
{
    ((struct sched_bpf *)user->used->program)->bss->sched.follows_holders = true;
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

void sched_set_contended(struct sched_state *state, bool is_contended)
{
    program_of(state)->bss->sched.is_contended[state->base.target->index] = is_contended;
}

static bool attach_all(struct sched_bpf *bpf, GError **error)
{
    const struct sched_settings *sched = &bpf->bss->sched;

    return source_arm_tracepoint(bpf->progs.on_thread_exit, &bpf->links.on_thread_exit, error) &&
           source_arm_tracepoint(bpf->progs.on_switch, &bpf->links.on_switch, error) &&
           ((!sched->has_run_queue && !sched->follows_holders) ||
            source_arm_tracepoint(bpf->progs.on_waking, &bpf->links.on_waking, error)) &&
           (!sched->has_run_queue ||
            source_arm_tracepoint(bpf->progs.on_new_thread, &bpf->links.on_new_thread, error));
}

static void start_clocks(const struct sched_state *state)
{
    struct sched_shared *shared = state->base.source->shared;
    struct sched_bpf *bpf = program_of(state);
    int cause = bpf->bss->sched.follows_holders && !shared->clocks.links
                    ? cpu_clocks_start(&shared->clocks, bpf->progs.on_tick, HOLDER_HZ)
                    : 0;

    if (cause)
        source_warn(&state->base,
                    "the CPU clock cannot be sampled (%s), so a lock's holder that computes is "
                    "shown where it releases the lock.",
                    g_strerror(cause));
}

static void clear(struct source *source)
{
    cpu_clocks_clear(&((struct sched_shared *)source->shared)->clocks);
}

static size_t copy_stack(const struct process *process, uint64_t address, uint8_t *bytes)
{
    size_t size = 0;

    while (size < MAX_COPY_BYTES / 4 &&
           process_read(process, address + size, bytes + size, PAGE_BYTES))
        size += PAGE_BYTES;
    return size;
}

/* The file has the call's number and arguments, and ends in SP and PC. It has no FP, but the
 * first function to use that has saved it. */
static struct block_point point_of(const struct process *process, struct block_points *points,
                                   struct sched_record *record)
{
    g_autofree char *file = g_strdup_printf("task/%u/syscall", record->header.tid);
    g_autofree char *text = proc_read(process_pid(process), file, NULL);
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
    guint count = g_strv_length(words);

    record->syscall = NO_SYSCALL;
    if (count < 3)
        return block_points_of_record(points, record);

    g_autofree uint8_t *bytes = g_malloc(MAX_COPY_BYTES / 4);
    struct stack_sample sample = {g_ascii_strtoull(words[count - 1], NULL, 16),
                                  g_ascii_strtoull(words[count - 2], NULL, 16)};

    record->syscall = (uint16_t)at_most(g_ascii_strtoull(words[0], NULL, 10), NO_SYSCALL);
    sample.memory_address = sample.sp / PAGE_BYTES * PAGE_BYTES;
    sample.memory = cursor_over(bytes, copy_stack(process, sample.memory_address, bytes));
    sample.tid = record->header.tid;
    sample.is_asleep = true;
    record->lock = g_ascii_strtoull(words[1], NULL, 16);
    return block_points_of_step(points, record, &sample);
}

/* Gives a thread its first step, since some will never tell what they were doing. */
static void scan_thread(struct sched_state *state, struct sched_record record)
{
    g_autofree char *file = g_strdup_printf("task/%u/stat", record.header.tid);
    g_autofree char *text = proc_read(state->base.target->pid, file, NULL);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end : "", " ", -1); /* from the second on */
    struct block_point point = {0};

    if (g_strv_length(fields) <= STAT_CPU_FIELD - 2 || strchr("ZX", *fields[STAT_STATE_FIELD - 2]))
        return;
    if (*fields[STAT_STATE_FIELD - 2] == 'R') {
        record.cpu = (uint32_t)g_ascii_strtoull(fields[STAT_CPU_FIELD - 2], NULL, 10);
    } else {
        record.step = SCHED_BLOCK;
        record.is_on_disk = *fields[STAT_STATE_FIELD - 2] == 'D';
        point = point_of(state->base.target->process, state->points, &record);
        if (point.place)
            program_of(state)->bss->sched.waiting[record.header.tid % WAITING_SLOTS] |=
                WAITS_AT_POINT;
    }
    thread_states_step(&state->states, &record, point);
}

static bool arm(void *pointer, GError **error)
{
    uint64_t start_ns = now_ns();
    struct sched_state *state = pointer;
    const struct target *target = state->base.target;
    const struct sched_shared *shared = state->base.source->shared;
    struct sched_bpf *bpf = program_of(state);
    struct unwind_seeds *seeds = &bpf->bss->sched.seeds[target->index];
    struct mark_path *paths = bpf->bss->sched.mark_paths[target->index];

    *seeds = unwind_cache_new_seeds();
    memset(paths, 0, MARK_PATHS * sizeof(*paths));
    state->points = block_points_new(&(struct block_points_options){
        state->base.stacks, state->base.catalog, &bpf->bss->unwind_cache, seeds, shared->locks,
        target, bpf->bss->sched.follows_holders ? paths : NULL, state->base.modes & MODE_ASYNC});
    state->states =
        (struct thread_states){state->base.pid, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (!attach_all(bpf, error))
        return false;
    start_clocks(state);
    bpf_map_update_elem(bpf_map__fd(bpf->maps.targets), &target->pid, &(uint32_t){target->index},
                        BPF_ANY);

    g_autoptr(GArray) tids = proc_threads(target->pid);

    for (guint i = 0; i < tids->len; i++)
        scan_thread(state, (struct sched_record){
                               {.tid = g_array_index(tids, uint32_t, i), start_ns}, SCHED_RUN});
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
    registry_name_thread(state->base.context->registry, state->base.target, tid, name, 0);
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

    if (record->step == SCHED_BLOCK || record->step == SCHED_RELEASE)
        point = block_points_of_record(state->points, record);
    if (record->step == SCHED_SAMPLE && record->header.copy_bytes) {
        point.stack = stacks_of_record(state->base.stacks, &record->header, record->registers);
        point.labels = stacks_last_flow(state->base.stacks).labels;
    }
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
    .clear = clear,
    .state_bytes = sizeof(struct sched_state),
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .release = release,
};
