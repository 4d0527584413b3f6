/* --timeline and --contention, which both rest on the scheduler's tracepoints and the runtime's
 * monitors. It comes first in the list, so that threads' lives begin when the recording does. */
#include "exact/teacher.h"
#include "sched/cores.h"
#include "sched/monitor_ids.h"
#include "sched/thread_scan.h"
#include "source.h"

#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <sched.skel.h>

#define CORE_READING_NS (80 * NS_PER_MS) /* so once for each tick, however many targets */
#define FLUSHES_BETWEEN_NAMINGS 10

struct sched_program {
    struct sched_bpf *bpf;
    struct cores cores;
};

struct sched_watch {
    const struct source_context *context;
    struct sched_program *program;
    const struct target *target;
    struct probe_set *probes;
    struct block_sites *sites;
    struct monitor_ids *monitors;
    struct thread_lives *lives;
    GHashTable *names; /* tid -> as it was last told */
    uint64_t flushes;
};

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_CONTENTION || config->modes & MODE_TIMELINE;
}

static void *open_program(struct bpf_object_skeleton **skeleton)
{
    struct sched_program *program = g_new0(struct sched_program, 1);

    program->bpf = sched_bpf__open();
    *skeleton = program->bpf ? program->bpf->skeleton : NULL;
    return program;
}

static void close_program(void *pointer)
{
    struct sched_program *program = pointer;

    cores_clear(&program->cores);
    sched_bpf__destroy(program->bpf);
    g_free(program);
}

static bool attach_all(struct sched_bpf *bpf, bool has_timeline, GError **error)
{
    bpf->bss->has_timeline = has_timeline;
    return source_arm_tracepoint(bpf->progs.on_thread_exit, &bpf->links.on_thread_exit, error) &&
           source_arm_tracepoint(bpf->progs.on_switch, &bpf->links.on_switch, error) &&
           (!has_timeline ||
            (source_arm_tracepoint(bpf->progs.on_waking, &bpf->links.on_waking, error) &&
             source_arm_tracepoint(bpf->progs.on_new_thread, &bpf->links.on_new_thread, error)));
}

static void tell_name(struct sched_watch *watch, uint32_t tid, const char *name)
{
    if (!g_strcmp0(g_hash_table_lookup(watch->names, GUINT_TO_POINTER(tid)), name))
        return;
    g_hash_table_insert(watch->names, GUINT_TO_POINTER(tid), g_strdup(name));
    source_name_thread(watch->context, (uint32_t)watch->target->pid, tid, name);
}

/* A thread gets its name after it has begun to run. */
static void tell_names(struct sched_watch *watch, bool are_all)
{
    g_autoptr(GArray) tids = proc_threads(watch->target->pid);

    for (guint i = 0; i < tids->len; i++) {
        uint32_t tid = (uint32_t)g_array_index(tids, pid_t, i);
        g_autofree char *file = g_strdup_printf("task/%u/comm", tid);
        g_autofree char *name =
            are_all || !g_hash_table_contains(watch->names, GUINT_TO_POINTER(tid))
                ? proc_read(watch->target->pid, file, NULL)
                : NULL;

        if (name)
            tell_name(watch, tid, g_strchomp(name));
    }
}

static void disarm(void *watch)
{
    g_clear_pointer(&((struct sched_watch *)watch)->probes, probe_set_free);
}

static void release(void *pointer)
{
    struct sched_watch *watch = pointer;

    bpf_map_delete_elem(bpf_map__fd(watch->program->bpf->maps.targets), &watch->target->pid);
    g_hash_table_unref(watch->names);
    thread_lives_free(watch->lives);
    monitor_ids_free(watch->monitors);
    block_sites_free(watch->sites);
    g_free(watch);
}

static void *arm(const struct source_context *context, void *pointer, struct target *target,
                 GError **error)
{
    uint64_t start_ns = now_ns();
    struct sched_program *program = pointer;
    struct sched_bpf *bpf = program->bpf;
    const struct record_config *config = context->config;
    struct lesson_seeds *seeds = &bpf->bss->seeds[target->index];
    struct sched_watch watch = {context, program, target};

    *seeds = (struct lesson_seeds){teacher_new_seed(), teacher_new_seed()};
    if (!attach_all(bpf, config->modes & MODE_TIMELINE, error) ||
        !(watch.probes = source_arm(context, bpf->obj, target, 1U << PROBE_MONITOR, error)))
        return NULL;
    bpf_map_update_elem(bpf_map__fd(bpf->maps.targets), &target->pid, &(uint32_t){target->index},
                        BPF_ANY);
    watch.sites = block_sites_new(target->symbolizer, context->catalog, &bpf->bss->lessons, seeds);
    watch.monitors = monitor_ids_new(target, context->catalog);
    watch.lives = thread_lives_new(&(struct lives_options){(uint32_t)target->pid, context->sink,
                                                           config->modes & MODE_TIMELINE,
                                                           config->modes & MODE_CONTENTION});
    watch.names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (config->modes & MODE_TIMELINE && !program->cores.read_ns)
        cores_read(&program->cores, context->sink);
    scan_threads(target->process, start_ns, watch.sites, watch.lives);
    return g_memdup2(&watch, sizeof(watch));
}

static void take_step(struct sched_watch *watch, const struct sched_record *record)
{
    struct block_site site = {0};
    struct event_wait monitor = {0};

    if (record->step == SCHED_BLOCK || record->step == SCHED_CONTEND)
        site = block_sites_of_record(watch->sites, record);
    if (record->step == SCHED_CONTEND)
        monitor = monitor_ids_find(watch->monitors, record);
    if (record->step == SCHED_EXIT) {
        g_autofree char *name = g_strndup(record->name, sizeof(record->name));

        tell_name(watch, record->header.tid, name);
        g_hash_table_remove(watch->names, GUINT_TO_POINTER(record->header.tid));
    }
    thread_lives_step(watch->lives, record, site, monitor);
}

static void consume(void *pointer, const struct record_header *record)
{
    struct sched_watch *watch = pointer;
    struct lesson_seeds *seeds = &watch->program->bpf->bss->seeds[watch->target->index];

    if (record->kind == RECORD_SCHED) {
        take_step(watch, (const struct sched_record *)record);
    } else if (record->kind == RECORD_GC) {
        seeds->transient = teacher_new_seed();
        monitor_ids_note_collection(watch->monitors);
    } else if (record->kind == RECORD_UNLOAD) {
        seeds->code = teacher_new_seed();
    }
}

static void tick(void *pointer)
{
    const struct sched_watch *watch = pointer;

    if (watch->context->config->modes & MODE_TIMELINE &&
        now_ns() - watch->program->cores.read_ns > CORE_READING_NS)
        cores_read(&watch->program->cores, watch->context->sink);
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct sched_watch *watch = pointer;

    (void)progress;
    tell_names(watch, is_last || watch->flushes++ % FLUSHES_BETWEEN_NAMINGS == 0);
    block_sites_flush(watch->sites, is_last);
    thread_lives_flush(watch->lives, is_last ? now_ns() : watch->context->drained_ns, is_last);
    if (is_last && watch->context->config->modes & MODE_TIMELINE)
        cores_read(&watch->program->cores, watch->context->sink);
}

const struct source_ops sched_source = {
    .is_wanted = is_wanted,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
