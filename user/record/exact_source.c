/* Every allocation. BPF names most stacks by itself; this file unwinds the rest, teaches them to
 * it, and passes each object on, by way of the windows if there are any. See docs/exact.md. */
#include "exact/counter_check.h"
#include "exact/loaded_names.h"
#include "exact/teacher.h"
#include "exact/thread_watches.h"
#include "exact/window_feed.h"
#include "lifetime/follower.h"
#include "stacks.h"

#include <allocbpf/units.h>
#include <inttypes.h>

struct exact_watch {
    struct exact_context exact;
    struct stacks *stacks;
    GArray *steps;
    struct probe_set *probes;
    struct thread_watches *threads; /* or NULL */
    struct counter_check *counters;
    struct loaded_names loaded;
    uint64_t unknown_objects, last_unknown_pc; /* from allocators that are not understood */
    uint64_t misses, checked, wrong;

    /* NULL without windows. */
    struct windows *windows;
    struct window_feed *feed;
};

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_EXACT;
}

SOURCE_PROGRAM(exact_bpf)

static void release(void *pointer)
{
    struct exact_watch *watch = pointer;

    if (watch->feed)
        watch->feed->ops->free(watch->feed);
    thread_watches_free(watch->threads);
    probe_set_free(watch->probes);
    g_free(watch->counters);
    windows_free(watch->windows);
    stacks_free(watch->stacks);
    g_array_unref(watch->steps);
    g_free(watch);
}

/* The windows first: that can take a while, in which the ring would fill with raw stacks. */
static bool arm_probes(struct exact_watch *watch, GError **error)
{
    const struct exact_context *exact = &watch->exact;
    struct probe_set_options probes =
        exact_probes(exact, exact->program->progs.on_object, PROBE_EXACT);

    probes.roles |= 1U << PROBE_PLACED_EXACT;
    if (watch->windows) {
        watch->feed = (exact->source->config->windows.is_marker ? marker_feed_new : event_feed_new)(
            exact, watch->windows, error);
        if (!watch->feed)
            return false;
    }
    watch->probes = probe_set_new_armed(exact->source->uprobes, &probes, error);
    if (!watch->probes || (exact->target->runtime->needs_watchpoints &&
                           !(watch->threads = thread_watches_new(exact, error))))
        return false;
    watch->counters = counter_check_new(exact);
    if (watch->windows)
        windows_start(watch->windows, now_ns());
    return true;
}

static void *arm(const struct source_context *context, void *skeleton, struct target *target,
                 GError **error)
{
    struct exact_watch *watch = g_new0(struct exact_watch, 1);
    struct exact_bpf *program = skeleton;

    watch->exact =
        (struct exact_context){context, program, target, &program->bss->targets[target->index]};
    *watch->exact.shared = (struct exact_target){
        .seeds = {teacher_new_seed()},
        .is_marked = context->config->windows.is_marker,
        .is_nested = process_own_pid(target->process) != target->pid,
        .is_checked = g_getenv("ALLOCBPF_CHECK_WALKER") != NULL,
    };
    if (context->config->modes & MODE_WINDOW) {
        watch->windows = windows_new((uint32_t)target->pid, context->catalog, context->sink);
        if (context->config->modes & MODE_TIMELINE)
            windows_tell_ends(watch->windows);
    }
    watch->stacks = stacks_new(target->symbolizer, context->catalog);
    watch->loaded = (struct loaded_names){target, context->sink};
    watch->steps = g_array_new(false, false, sizeof(struct stack_step));
    if (arm_probes(watch, error))
        return watch;
    release(watch);
    return NULL;
}

static uint32_t type_id(const struct exact_watch *watch, uint64_t handle)
{
    return source_type_id(watch->exact.source->catalog,
                          symbolizer_type(watch->exact.target->symbolizer, handle));
}

static void consume_object(struct exact_watch *watch, const struct object_record *record)
{
    const struct object object = {
        .time_ns = record->header.time_ns,
        .size_bytes = record->size_bytes,
        .type = type_id(watch, record->type_handle),
        .stack = record->stack,
        .tid = record->header.tid,
        .thread = record->own_tid,
    };
    struct event event = event_of_object((uint32_t)watch->exact.target->pid, &object);
    const struct source_context *context = watch->exact.source;
    const struct target *target = watch->exact.target;

    if (watch->feed) {
        watch->feed->ops->add_object(watch->feed, &object);
        return;
    }
    event_emit(context->sink, &event);
    event.kind = EVENT_LARGE;
    if (context->config->modes & MODE_GC &&
        object.size_bytes >= target->runtime->large_object_bytes)
        event_emit(context->sink, &event);
    if (target->follower)
        follower_add(target->follower,
                     &(struct newborn){object.tid, object.type, object.stack, record->type_handle,
                                       object.size_bytes, object.time_ns, (double)object.size_bytes,
                                       record->address, PROBE_PLACED_EXACT});
}

static void consume_miss(struct exact_watch *watch, const struct miss_record *miss)
{
    const __u64 *registers = miss->registers;
    struct stack_sample sample = stack_sample_of(&miss->object.header, registers[REG_PC],
                                                 registers[REG_SP], registers[REG_FP]);
    struct object_record object = miss->object;

    if (!object.type_handle && watch->threads &&
        !thread_watches_describe(watch->threads, miss, &object)) {
        watch->unknown_objects++;
        watch->last_unknown_pc = registers[REG_PC];
        return;
    }
    if (!miss->object.type_handle && watch->threads)
        counter_check_note_bump(watch->counters, object.size_bytes);
    object.stack = stacks_with_steps(watch->stacks, &sample, watch->steps);
    teach_stack(&watch->exact.program->bss->lessons, watch->exact.shared->seeds, watch->steps,
                object.stack);
    watch->misses++;
    watch->checked += miss->object.stack != 0;
    watch->wrong += miss->object.stack && miss->object.stack != object.stack;
    consume_object(watch, &object);
}

static void consume_gc(struct exact_watch *watch, const struct gc_record *record)
{
    watch->exact.shared->seeds.transient = teacher_new_seed();
    counter_check_note_gc(watch->counters, record);
}

/* This may be the runtime's shutdown, and so the last moment to read it. */
static void consume_unload(struct exact_watch *watch)
{
    watch->exact.shared->seeds.code = teacher_new_seed();
    if (!watch->probes)
        return;
    counter_check_read(watch->counters);
    loaded_names_list(&watch->loaded);
}

static void consume(void *pointer, const struct record_header *record)
{
    struct exact_watch *watch = pointer;

    if (record->kind == RECORD_OBJECT)
        consume_object(watch, (const struct object_record *)record);
    else if (record->kind == RECORD_MISS)
        consume_miss(watch, (const struct miss_record *)record);
    else if (record->kind == RECORD_THREAD && watch->threads)
        thread_watches_add(watch->threads, (const struct thread_record *)record);
    else if (record->kind == RECORD_GC)
        consume_gc(watch, (const struct gc_record *)record);
    else if (record->kind == RECORD_UNLOAD)
        consume_unload(watch);
    else if (watch->feed)
        watch->feed->ops->consume(watch->feed, record);
}

static void tick(void *pointer)
{
    struct exact_watch *watch = pointer;

    if (watch->feed && watch->feed->ops->tick)
        watch->feed->ops->tick(watch->feed);
}

/* They have no times, so they cannot be put into windows. The ring has counted them as lost. */
static bool take_unsent(void *pointer, const void *entry, const struct unsent_sum *sum)
{
    struct exact_watch *watch = pointer;
    const struct unsent_key *key = entry;

    if (sum && !watch->windows)
        event_emit(watch->exact.source->sink,
                   &(struct event){
                       EVENT_ALLOC, (uint32_t)watch->exact.target->pid, key->tid, now_ns(),
                       .alloc = {type_id(watch, key->type_handle),
                                 key->stack ? (uint32_t)key->stack
                                            : stacks_unknown(watch->exact.source->catalog),
                                 sum->weighted_bytes, sum->weight, key->stack ? sum->weight : 0}});
    return key->target == watch->exact.target->index;
}

static void take_sums(void *pointer)
{
    struct exact_watch *watch = pointer;

    source_take_unsent(bpf_map__fd(watch->exact.program->maps.unsent), sizeof(struct unsent_key),
                       take_unsent, watch);
}

static void warn_at_end(const struct exact_watch *watch)
{
    const struct exact_context *exact = &watch->exact;
    g_autofree char *comparison = g_strdup_printf("the kernel's walker knew %" PRIu64 " of %" PRIu64
                                                  " stacks, and %" PRIu64 " were wrong.",
                                                  watch->checked, watch->misses, watch->wrong);
    g_autofree char *unknown = g_strdup_printf(
        "its allocator at %#" PRIx64 " is not understood, so objects are missing: %" PRIu64
        ". Launch it instead: allocbpf --exact -- COMMAND",
        watch->last_unknown_pc, watch->unknown_objects);

    counter_check_conclude(watch->counters);
    if (exact->shared->is_checked)
        source_warn(exact->source, exact->target, comparison);
    if (watch->unknown_objects)
        source_warn_of_gap(exact->source, exact->target, unknown);
    if (watch->windows && windows_have_overflowed(watch->windows))
        source_warn_of_gap(
            exact->source, exact->target,
            "a thread had more than " G_STRINGIFY(
                MAX_WINDOW_DEPTH) " windows open. "
                                  "A window must end on the thread that began it. If the events' "
                                  "names do not pair up, give --window NAME:START,STOP.");
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct exact_watch *watch = pointer;

    (void)progress;
    if (watch->threads)
        thread_watches_sweep(watch->threads);
    if (watch->feed && is_last)
        watch->feed->ops->finish(watch->feed);
    if (watch->windows)
        windows_flush(watch->windows);
    stacks_name_late(watch->stacks, is_last);
    if (is_last) {
        loaded_names_list(&watch->loaded);
        warn_at_end(watch);
    } else {
        loaded_names_list_if_due(&watch->loaded);
        counter_check_read(watch->counters);
    }
}

static void disarm(void *pointer)
{
    struct exact_watch *watch = pointer;

    counter_check_read(watch->counters);
    if (watch->feed)
        watch->feed->ops->disarm(watch->feed);
    g_clear_pointer(&watch->probes, probe_set_free);
    if (watch->threads)
        thread_watches_disarm(watch->threads);
}

const struct source_ops exact_source = {
    .is_wanted = is_wanted,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .take_sums = take_sums,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
