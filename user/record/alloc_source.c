/* Sampled allocations. The pacer decides when probes are armed, this file gives the records their
 * names, and the estimator gives them their weights. See docs/sampling.md.
 * For --gc alone, only the large objects are sampled. */
#include "lifetime/follower.h"
#include "sampling/buffer_walk.h"
#include "sampling/estimator.h"
#include "sampling/pacer.h"
#include "sampling/site_search.h"
#include "sampling/trap_cost.h"
#include "source.h"
#include "stacks.h"

#include <alloc.skel.h>
#include <allocbpf/units.h>
#include <math.h>

/* Reading the counters of thousands of threads takes milliseconds. */
#define MAX_SHARE_OF_TIME_IN_COUNTERS 300
#define WALKS_TO_JUDGE 20

struct alloc_watch {
    const struct source_context *context;
    struct alloc_bpf *program;
    struct target *target;
    struct pacer *pacer;
    struct probe_set *thread_ends;
    struct estimator *estimator;
    struct stacks *stacks;
    struct site_search *search;
    GArray *threads; /* room for the counters */
    uint64_t next_reading_ns;
    uint64_t walks, failed_walks, late_walks;
};

static bool is_wanted(const struct record_config *config)
{
    return (config->modes & MODE_ALLOC || config->modes & MODE_GC) && !(config->modes & MODE_EXACT);
}

SOURCE_PROGRAM(alloc_bpf)

static void read_counters(struct alloc_watch *watch)
{
    const struct runtime *runtime = watch->target->runtime;
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), total = 0;

    if (watch->context->config->modes & MODE_ALLOC && runtime->has_counters &&
        runtime->ops->read_counters(runtime, watch->threads, &total))
        estimator_note_counters(watch->estimator, watch->threads,
                                total + watch->program->bss->uncounted_bytes[watch->target->index]);
    watch->next_reading_ns =
        now_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * MAX_SHARE_OF_TIME_IN_COUNTERS;
}

static uint32_t type_id_of_handle(const struct alloc_watch *watch, uint64_t handle)
{
    return source_type_id(watch->context->catalog,
                          symbolizer_type(watch->target->symbolizer, handle));
}

static void take_estimate(void *pointer, const struct event *event)
{
    const struct alloc_watch *watch = pointer;

    event_emit(watch->context->sink, event);
    if (watch->target->follower)
        follower_weigh(watch->target->follower, event);
}

static void release(void *pointer)
{
    struct alloc_watch *watch = pointer;

    pacer_free(watch->pacer);
    probe_set_free(watch->thread_ends);
    site_search_free(watch->search);
    estimator_free(watch->estimator);
    stacks_free(watch->stacks);
    g_array_unref(watch->threads);
    g_free(watch);
}

static bool arm_thread_ends(struct alloc_watch *watch, GError **error)
{
    struct probe_set_options probes =
        source_probes(watch->program->obj, watch->target,
                      watch->context->config->modes & MODE_ALLOC ? 1U << PROBE_THREAD_END : 0);

    probes.program = watch->program->progs.on_thread_end;
    watch->thread_ends = probe_set_new_armed(watch->context->uprobes, &probes, error);
    return watch->thread_ends != NULL;
}

static void *arm(const struct source_context *context, void *skeleton, struct target *target,
                 GError **error)
{
    struct alloc_watch *watch = g_new0(struct alloc_watch, 1);
    struct alloc_bpf *program = skeleton;
    const unsigned roles[] = {
        [LANE_SMALL] = context->config->modes & MODE_ALLOC
                           ? 1U << PROBE_REFILL | 1U << PROBE_DIRECT | 1U << PROBE_PLACED_SMALL
                           : 0,
        [LANE_LARGE] = 1U << PROBE_LARGE | 1U << PROBE_PLACED_LARGE,
    };
    struct pacer_options pacing = {
        .pid = target->pid,
        .first_lane = target->index * LANES_PER_TARGET,
        .slots = program->bss->slots,
        .costs_fd = bpf_map__fd(program->maps.costs),
        .overhead_percent = context->config->overhead_percent,
        .trap_ns = trap_cost_measure_ns(
            context->uprobes, (struct probe_set_options){program->obj, .target = target->index,
                                                         .program = program->progs.on_alloc}),
        .are_links_quick = uprobes_are_quick(context->uprobes),
    };

    *watch = (struct alloc_watch){context, program, target};
    watch->stacks = stacks_new(target->symbolizer, context->catalog);
    watch->search = site_search_new(&(struct site_search_options){
        .program_fd = bpf_program__fd(program->progs.on_bump),
        .target = target->index,
        .history = &program->bss->bumps[target->index],
        .wanted_after_ns = &program->bss->wanted_after_ns[target->index],
        .handled_ns = &program->bss->handled_ns[target->index],
    });
    watch->threads = g_array_new(false, false, sizeof(struct thread_bytes));
    watch->estimator = estimator_new(&(struct estimator_options){
        .pid = (uint32_t)target->pid,
        .buffer_bytes = target->runtime->buffer_bytes,
        .unknown_type = source_type_id(context->catalog, NULL),
        .unknown_stack = stacks_unknown(context->catalog),
        .sink = {take_estimate, watch},
    });
    for (int lane = 0; lane < LANES_PER_TARGET; lane++) {
        struct probe_set_options probes = source_probes(program->obj, target, roles[lane]);

        probes.program = program->progs.on_alloc;
        pacing.probes[lane] = probe_set_new(context->uprobes, &probes);
    }
    watch->pacer = pacer_start(&pacing, error);
    if (!watch->pacer || !arm_thread_ends(watch, error)) {
        release(watch);
        return NULL;
    }
    read_counters(watch);
    return watch;
}

static struct sample sample_of(const struct alloc_watch *watch, const struct alloc_record *record)
{
    return (struct sample){
        .tid = record->header.tid,
        .time_ns = record->header.time_ns,
        .context = record->context,
        .lane = record->role == PROBE_LARGE ? LANE_LARGE : LANE_SMALL,
        .slot = record->slot,
        .hit_share = record->hit_ppm / 1e6,
        .weight = (double)record->weight / WEIGHT_ONE,
        .thinning = record->thinning,
        .type = type_id_of_handle(watch, record->type_handle),
        .size_bytes = record->size_bytes,
    };
}

static uint32_t stack_id(const struct alloc_watch *watch, const struct alloc_record *record)
{
    struct stack_sample stack =
        stack_sample_of(&record->header, record->pc, record->sp, record->bp);

    return stacks_of_allocation(watch->stacks, &stack);
}

/* A small object is a trigger with a chance of about its size over the buffer's. */
static void follow(const struct alloc_watch *watch, const struct alloc_record *record,
                   const struct sample *sample, uint32_t stack)
{
    bool is_small = sample->lane == LANE_SMALL;
    uint64_t bytes = MAX(sample->size_bytes, is_small ? watch->target->runtime->buffer_bytes : 0);

    follower_add(watch->target->follower,
                 &(struct newborn){sample->tid, sample->type, stack, record->type_handle,
                                   sample->size_bytes, sample->time_ns,
                                   (double)bytes * sample->weight * sample->thinning,
                                   .placed_by = is_small ? PROBE_PLACED_SMALL : PROBE_PLACED_LARGE,
                                   .arming = (uint32_t)record->arming});
}

static void note_large(const struct alloc_watch *watch, const struct sample *sample, uint32_t stack)
{
    if (watch->context->config->modes & MODE_GC &&
        sample->size_bytes >= watch->target->runtime->large_object_bytes)
        event_emit(watch->context->sink,
                   &(struct event){
                       EVENT_LARGE, (uint32_t)watch->target->pid, sample->tid, sample->time_ns,
                       .alloc = {sample->type, stack,
                                 (uint64_t)llround(sample->weight * (double)sample->size_bytes),
                                 (uint64_t)(sample->weight + g_random_double()), 1}});
}

static void consume_alloc(struct alloc_watch *watch, const struct alloc_record *record)
{
    struct sample sample = sample_of(watch, record);
    uint32_t stack = stack_id(watch, record);

    if (watch->context->config->modes & MODE_ALLOC)
        estimator_add_object(watch->estimator, &sample, stack);
    if (watch->target->follower)
        follow(watch, record, &sample, stack);
    note_large(watch, &sample, stack);
}

/* The pointer also moves for a new buffer, and then its step is no object. */
static void consume_bump(struct alloc_watch *watch, const struct alloc_record *record)
{
    uint32_t stack = site_search_shift(watch->search, stack_id(watch, record));
    struct type_info *type = symbolizer_type(watch->target->symbolizer, record->type_handle);

    if (stack && type && record->size_bytes >= type->base_bytes &&
        record->size_bytes <=
            (type->element_bytes ? watch->target->runtime->buffer_bytes : type->base_bytes + 7))
        estimator_add_sighting(watch->estimator, source_type_id(watch->context->catalog, type),
                               stack, record->size_bytes);
}

static void add_walked(struct alloc_watch *watch, const struct alloc_record *record,
                       const struct sample *sample, const struct walked_shape *shape)
{
    uint32_t type = source_type_id(watch->context->catalog, shape->type);

    if (record->role == PROBE_THREAD_END) {
        if (estimator_add_left(watch->estimator, sample, type, shape->bytes, shape->count))
            site_search_want_thread(watch->search);
    } else if (estimator_add_walked(watch->estimator, sample, type, shape->bytes, shape->count)) {
        site_search_start(watch->search, sample->tid,
                          record->context + watch->target->runtime->buffer_next_offset);
    }
}

static void consume_buffer(struct alloc_watch *watch, const struct alloc_record *record)
{
    struct sample sample = sample_of(watch, record);
    struct buffer_walk walk;

    buffer_walk(&walk, watch->target->symbolizer,
                cursor_over(record + 1, record->header.copy_bytes),
                watch->target->runtime->buffer_margin_bytes);
    for (size_t i = 0; i < walk.shape_count; i++)
        add_walked(watch, record, &sample, &walk.shapes[i]);
    watch->walks++;
    if (!walk.bytes_left)
        return;
    if (process_is_gone(watch->target->process))
        watch->late_walks++;
    else
        watch->failed_walks++;
    /* The trigger's type is the next best guess, and is right on average. */
    estimator_add_walked(watch->estimator, &sample, sample.type, walk.bytes_left,
                         sample.size_bytes ? walk.bytes_left / sample.size_bytes : 1);
}

static void consume_thread(struct alloc_watch *watch, const struct thread_record *record)
{
    site_search_take_thread(watch->search, record,
                            record->context + watch->target->runtime->buffer_next_offset);
}

static void consume(void *watch, const struct record_header *record)
{
    if (record->kind == RECORD_ALLOC)
        consume_alloc(watch, (const struct alloc_record *)record);
    else if (record->kind == RECORD_BUFFER)
        consume_buffer(watch, (const struct alloc_record *)record);
    else if (record->kind == RECORD_BUMP)
        consume_bump(watch, (const struct alloc_record *)record);
    else if (record->kind == RECORD_THREAD)
        consume_thread(watch, (const struct thread_record *)record);
    else if (record->kind == RECORD_UNLOAD)
        read_counters(watch); /* it may be the runtime's shutdown, and so the last chance */
}

static void tick(void *pointer)
{
    struct alloc_watch *watch = pointer;

    site_search_tick(watch->search);
    if (now_ns() >= watch->next_reading_ns)
        read_counters(watch);
}

static bool take_unsent(void *pointer, const void *entry, const struct unsent_sum *sum)
{
    struct alloc_watch *watch = pointer;
    const struct unsent_key *key = entry;

    if (sum)
        estimator_add_unsent(watch->estimator,
                             &(struct sample){
                                 .tid = key->tid,
                                 .time_ns = now_ns(),
                                 .lane = key->role == PROBE_LARGE ? LANE_LARGE : LANE_SMALL,
                                 .weight = (double)sum->weight / WEIGHT_ONE,
                                 .thinning = 1,
                                 .type = type_id_of_handle(watch, key->type_handle),
                                 .size_bytes = sum->weighted_bytes / sum->weight,
                             });
    return key->target == watch->target->index;
}

static void take_sums(void *pointer)
{
    struct alloc_watch *watch = pointer;

    if (watch->context->config->modes & MODE_ALLOC)
        source_take_unsent(bpf_map__fd(watch->program->maps.unsent), sizeof(struct unsent_key),
                           take_unsent, watch);
}

static bool sees_thread_ends(const struct runtime *runtime)
{
    for (guint i = 0; i < runtime->probes->len; i++) {
        if (g_array_index(runtime->probes, struct probe, i).site.role == PROBE_THREAD_END)
            return true;
    }
    return false;
}

static void warn_at_end(const struct alloc_watch *watch)
{
    if (watch->walks >= WALKS_TO_JUDGE && watch->failed_walks > watch->walks / WALKS_TO_JUDGE)
        source_warn(watch->context, watch->target,
                    "its allocation buffers are not laid out as expected, so the figures for types "
                    "are no better than those for methods.");
    if (watch->late_walks > watch->walks / WALKS_TO_JUDGE)
        source_warn(watch->context, watch->target,
                    "it ended before its newest types could be read, so they are [unknown].");
    if (!watch->target->runtime->has_counters)
        source_warn(watch->context, watch->target,
                    "the runtime's count of bytes was not found, so totals are rough. With "
                    "--overhead 100 they do not depend on it.");
    else if (!sees_thread_ends(watch->target->runtime))
        source_warn(watch->context, watch->target,
                    "the place where its threads end was not found, so what brief threads allocate "
                    "counts under the wrong types. --exact does not depend on it.");
    if (pacer_has_failed(watch->pacer))
        source_warn(watch->context, watch->target,
                    "some time slots could not be armed, so their allocations were not sampled.");
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct alloc_watch *watch = pointer;

    stacks_name_late(watch->stacks, is_last);
    if (!(watch->context->config->modes & MODE_ALLOC))
        return;
    read_counters(watch);
    estimator_settle(watch->estimator, now_ns(), is_last);
    pacer_take_progress(watch->pacer, progress);
    if (is_last)
        warn_at_end(watch);
}

static void disarm(void *pointer)
{
    struct alloc_watch *watch = pointer;

    pacer_stop(watch->pacer);
    probe_set_disarm(watch->thread_ends);
}

const struct source_ops alloc_source = {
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
