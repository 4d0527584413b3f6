/* Sampled allocations. The pacer decides when probes are armed, this file gives the records their
 * names, and the estimator gives them their weights. See docs/internals/sampling.md.
 * For --gc alone, only the large objects are sampled. */
#include "buffer_walk.h"
#include "estimator.h"
#include "lifetime/lifetime_source.h"
#include "pacer.h"
#include "site_search.h"
#include "source.h"

#include <alloc.skel.h>
#include <allocbpf/units.h>
#include <math.h>

/* Reading the counters of thousands of threads takes milliseconds. */
#define MAX_SHARE_OF_TIME_IN_COUNTERS 300
#define LEAST_WALKS 20

struct alloc_state {
    struct source_state base;
    struct alloc_bpf *program;
    struct pacer *pacer;
    struct estimator *estimator;
    struct site_search search;
    GArray *threads; /* room for the counters */
    uint64_t next_reading_ns;
    uint64_t walks, failed_walks, late_walks;
};

SOURCE_PROGRAM(alloc_bpf)

static void read_counters(struct alloc_state *state)
{
    const struct runtime *runtime = state->base.runtime;
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), total = 0;

    if (state->base.modes & MODE_ALLOC && runtime->has_counters &&
        runtime->ops->read_counters(runtime, state->threads, &total))
        estimator_note_counters(
            state->estimator, state->threads,
            total + state->program->bss->uncounted_bytes[state->base.target->index]);
    state->next_reading_ns =
        now_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * MAX_SHARE_OF_TIME_IN_COUNTERS;
}

static void take_estimate(void *pointer, const struct event *event)
{
    const struct source_state *state = pointer;
    struct object_tracker *tracker = lifetime_tracker(state);

    event_emit(state->sink, event);
    if (tracker)
        object_tracker_weigh(tracker, event);
}

static void release(void *pointer)
{
    struct alloc_state *state = pointer;

    pacer_free(state->pacer);
    site_search_clear(&state->search);
    estimator_free(state->estimator);
    g_array_unref(state->threads);
}

static bool arm(void *pointer, GError **error)
{
    struct alloc_state *state = pointer;
    struct alloc_bpf *program = state->program = state->base.source->program;
    unsigned thread_ends = state->base.modes & MODE_ALLOC ? 1U << PROBE_THREAD_END : 0;

    site_search_init(&state->search, &state->base);
    state->threads = g_array_new(false, false, sizeof(struct thread_bytes));
    state->estimator = estimator_new(&(struct estimator_options){
        .pid = state->base.pid,
        .buffer_bytes = state->base.runtime->buffer_bytes,
        .unknown_type = source_type_id(state->base.catalog, NULL),
        .unknown_stack = stacks_unknown(state->base.catalog),
        .sink = {take_estimate, state},
    });
    state->pacer = pacer_start(&state->base, error);
    /* Those on the ends of threads stay armed. */
    if (!state->pacer ||
        !source_arm(&state->base, program->progs.on_thread_end, thread_ends, error))
        return false;
    read_counters(state);
    return true;
}

static struct sample sample_of(const struct alloc_state *state, const struct alloc_record *record)
{
    return (struct sample){
        .tid = record->header.tid,
        .time_ns = record->header.time_ns,
        .context = record->context,
        .group = record->role == PROBE_LARGE ? GROUP_LARGE : GROUP_SMALL,
        .interval = record->interval,
        .hit_share = record->hit_ppm / 1e6,
        .weight = (double)record->weight / WEIGHT_ONE,
        .thinning = record->thinning,
        .type = source_type_at(&state->base, record->type_handle),
        .size_bytes = record->size_bytes,
    };
}

/* A small object is sampled with a chance of about its size over the buffer's. */
static void track(const struct alloc_state *state, const struct alloc_record *record,
                  const struct sample *sample, uint32_t stack)
{
    bool is_small = sample->group == GROUP_SMALL;
    uint64_t bytes = MAX(sample->size_bytes, is_small ? state->base.runtime->buffer_bytes : 0);

    object_tracker_add(
        lifetime_tracker(&state->base),
        &(struct newborn){sample->tid, sample->type, stack, record->type_handle, sample->size_bytes,
                          sample->time_ns, (double)bytes * sample->weight * sample->thinning,
                          .placed_by = is_small ? PROBE_PLACED_SMALL : PROBE_PLACED_LARGE,
                          .arming = (uint32_t)record->arming});
}

static void note_large(const struct alloc_state *state, const struct sample *sample, uint32_t stack)
{
    if (state->base.modes & MODE_GC &&
        sample->size_bytes >= state->base.runtime->large_object_bytes)
        event_emit(state->base.sink,
                   &(struct event){
                       EVENT_LARGE, state->base.pid, sample->tid, sample->time_ns,
                       .alloc = {sample->type, stack,
                                 (uint64_t)llround(sample->weight * (double)sample->size_bytes),
                                 (uint64_t)(sample->weight + g_random_double()), 1}});
}

static void consume_alloc(struct alloc_state *state, const struct alloc_record *record)
{
    struct sample sample = sample_of(state, record);
    uint32_t stack = stacks_of_record(state->base.stacks, &record->header, record->registers);

    if (state->base.modes & MODE_ALLOC)
        estimator_add_object(state->estimator, &sample, stack);
    if (lifetime_tracker(&state->base))
        track(state, record, &sample, stack);
    note_large(state, &sample, stack);
}

/* The pointer also moves for a new buffer, and then its step is no object. */
static void consume_bump(struct alloc_state *state, const struct alloc_record *record)
{
    uint32_t stack = site_search_shift(
        &state->search, stacks_of_record(state->base.stacks, &record->header, record->registers));
    struct type_info *type = symbolizer_type(state->base.target->symbolizer, record->type_handle);

    if (stack && type && record->size_bytes >= type->base_bytes &&
        record->size_bytes <=
            (type->element_bytes ? state->base.runtime->buffer_bytes : type->base_bytes + 7))
        estimator_add_sighting(state->estimator, source_type_id(state->base.catalog, type), stack,
                               record->size_bytes);
}

static void add_walked(struct alloc_state *state, const struct alloc_record *record,
                       const struct sample *sample, const struct walked_size_class *size_class)
{
    uint32_t type = source_type_id(state->base.catalog, size_class->type);

    if (record->role == PROBE_THREAD_END) {
        if (estimator_add_left(state->estimator, sample, type, size_class->bytes,
                               size_class->count))
            site_search_want_thread(&state->search);
    } else if (estimator_add_walked(state->estimator, sample, type, size_class->bytes,
                                    size_class->count)) {
        site_search_start(&state->search, sample->tid, record->context);
    }
}

static void consume_buffer(struct alloc_state *state, const struct alloc_record *record)
{
    struct sample sample = sample_of(state, record);
    uint32_t margin_bytes = state->base.runtime->buffer_margin_bytes;
    struct buffer_walk walk;

    buffer_walk(&walk, state->base.target->symbolizer,
                cursor_over(record + 1, record->header.copy_bytes), margin_bytes);
    for (size_t i = 0; i < walk.size_class_count; i++)
        add_walked(state, record, &sample, &walk.size_classes[i]);
    state->walks++;
    if (!walk.bytes_left && walk.size_class_count)
        return;
    if (process_is_gone(state->base.target->process)) {
        state->late_walks++;
        /* Without a known type, not even the buffer's start is found. */
        if (!walk.bytes_left)
            walk.bytes_left = MAX(record->header.copy_bytes, margin_bytes) - margin_bytes;
    } else {
        state->failed_walks += walk.bytes_left > 0;
    }
    if (!walk.bytes_left)
        return;
    /* The sampled object's type is the next best guess, and is right on average. */
    estimator_add_walked(state->estimator, &sample, sample.type, walk.bytes_left,
                         sample.size_bytes ? walk.bytes_left / sample.size_bytes : 1);
}

static void consume(void *pointer, const struct record_header *record)
{
    struct alloc_state *state = pointer;

    if (record->kind == RECORD_ALLOC)
        consume_alloc(state, (const struct alloc_record *)record);
    else if (record->kind == RECORD_BUFFER)
        consume_buffer(state, (const struct alloc_record *)record);
    else if (record->kind == RECORD_BUMP)
        consume_bump(state, (const struct alloc_record *)record);
    else if (record->kind == RECORD_FIRST_BUFFER)
        site_search_take_thread(&state->search, (const struct thread_record *)record);
    else if (record->kind == RECORD_UNLOAD)
        read_counters(state); /* it may be the runtime's shutdown, and so the last chance */
}

static void tick(void *pointer)
{
    struct alloc_state *state = pointer;

    site_search_tick(&state->search);
    if (now_ns() >= state->next_reading_ns)
        read_counters(state);
}

static void take_overflow(void *pointer, const void *entry, const struct overflow_total *total)
{
    struct alloc_state *state = pointer;
    const struct overflow_key *key = entry;

    if (state->base.modes & MODE_ALLOC)
        estimator_add_overflow(state->estimator,
                               &(struct sample){
                                   .tid = key->tid,
                                   .time_ns = now_ns(),
                                   .group = key->role == PROBE_LARGE ? GROUP_LARGE : GROUP_SMALL,
                                   .weight = (double)total->weight / WEIGHT_ONE,
                                   .thinning = 1,
                                   .type = source_type_at(&state->base, key->type_handle),
                                   .size_bytes = total->weighted_bytes / total->weight,
                               });
}

static bool sees_thread_ends(const struct runtime *runtime)
{
    for (guint i = 0; i < runtime->probes->len; i++) {
        if (g_array_index(runtime->probes, struct probe, i).point.role == PROBE_THREAD_END)
            return true;
    }
    return false;
}

static void warn_at_end(const struct alloc_state *state)
{
    if (state->walks >= LEAST_WALKS && state->failed_walks > state->walks / LEAST_WALKS)
        source_warn(&state->base,
                    "its allocation buffers are not laid out as expected, so the figures for types "
                    "are no better than those for methods.");
    if (state->late_walks > state->walks / LEAST_WALKS)
        source_warn(&state->base,
                    "it ended before its newest types could be read, so they are [unknown].");
    if (!state->base.runtime->has_counters)
        source_warn(&state->base,
                    "the runtime's count of bytes was not found, so totals are rough. With "
                    "--overhead 100 they do not depend on it.");
    else if (!sees_thread_ends(state->base.runtime))
        source_warn(&state->base,
                    "the place where its threads end was not found, so what brief threads allocate "
                    "counts under the wrong types. --exact does not depend on it.");
    if (pacer_has_failed(state->pacer))
        source_warn(&state->base,
                    "some intervals could not be armed, so their allocations were not sampled.");
}

static void flush(void *pointer, bool is_last)
{
    struct alloc_state *state = pointer;

    if (!(state->base.modes & MODE_ALLOC))
        return;
    read_counters(state);
    estimator_settle(state->estimator, now_ns(), is_last);
    pacer_take_progress(state->pacer, state->base.progress);
    if (is_last)
        warn_at_end(state);
}

static void disarm(void *state)
{
    pacer_stop(((struct alloc_state *)state)->pacer);
}

const struct source_ops alloc_source = {
    .modes = MODE_ALLOC | MODE_GC,
    .unless = MODE_EXACT,
    .allows_delay = true,
    .open = open_program,
    .state_bytes = sizeof(struct alloc_state),
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .take_overflow = take_overflow,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
