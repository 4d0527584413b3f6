/* Sampled allocations. The pacer decides when probes are armed, this file gives the records their
 * names, and the estimator gives them their weights. See docs/internals/sampling.md.
 * For --gc alone, only the large objects are sampled. */
#include "alloc_source.h"

#include "buffer_walk.h"
#include "bursts.h"
#include "lifetime/lifetime_source.h"
#include "newborns.h"
#include "pacer.h"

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
    struct bursts *bursts;
    struct newborns *newborns; /* with --lifetime */
    GArray *threads;           /* room for the counters */
    uint64_t next_reading_ns;
    uint64_t walks, failed_walks, late_walks;
};

SOURCE_PROGRAM(alloc_bpf)

extern const struct source_ops alloc_source;

const _Atomic double *alloc_unspent(const struct source_state *peer)
{
    const struct alloc_state *state = source_peer(peer, &alloc_source);

    return state ? pacer_unspent(state->pacer) : NULL;
}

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

static void take_estimate(void *pointer, const struct event *event, uint32_t size_class)
{
    const struct source_state *state = pointer;
    struct object_tracker *tracker = lifetime_tracker(state);

    event_emit(state->sink, event);
    if (tracker)
        object_tracker_weigh(tracker, &event->alloc, size_class);
}

static void release(void *pointer)
{
    struct alloc_state *state = pointer;

    pacer_free(state->pacer);
    newborns_free(state->newborns);
    bursts_free(state->bursts);
    estimator_free(state->estimator);
    g_array_unref(state->threads);
}

static bool arm(void *pointer, GError **error)
{
    struct alloc_state *state = pointer;
    struct alloc_bpf *program = state->program = state->base.source->program;
    unsigned thread_ends = state->base.modes & MODE_ALLOC ? 1U << PROBE_THREAD_END : 0;

    state->threads = g_array_new(false, false, sizeof(struct thread_bytes));
    state->estimator = estimator_new(&(struct estimator_options){
        .pid = state->base.pid,
        .buffer_bytes = state->base.runtime->buffer_bytes,
        .unknown_type = source_type_id(state->base.catalog, NULL),
        .unknown_stack = stacks_unknown(state->base.catalog),
        .seed = (uint64_t)g_random_int() << 32 | g_random_int(),
        .take = take_estimate,
        .context = state,
    });
    state->bursts = bursts_new(&state->base, state->estimator);
    state->newborns = state->base.modes & MODE_LIFETIME ? newborns_new(&state->base) : NULL;
    state->pacer = pacer_start(&state->base, error);
    /* Those on the ends of threads stay armed. */
    if (!state->pacer ||
        !source_arm(&state->base, program->progs.on_thread_end, thread_ends, error))
        return false;
    read_counters(state);
    return true;
}

static enum group_kind group_of(unsigned role)
{
    return role == PROBE_LARGE ? GROUP_LARGE : GROUP_SMALL;
}

static struct hit hit_of(const struct alloc_record *record)
{
    return (struct hit){
        .tid = record->header.tid,
        .time_ns = record->header.time_ns,
        .context = record->context,
        .group = group_of(record->role),
        .interval = record->interval,
        .length_ns = record->length_ns,
        .weight = (double)record->weight / WEIGHT_ONE,
        .cost_ns = record->hit_ns,
        .thinning = record->thinning,
        .is_refill = record->role == PROBE_REFILL,
    };
}

static void note_large(const struct alloc_state *state, const struct hit *hit,
                       const struct sample *sample)
{
    double weight = hit->weight * hit->thinning;

    if (state->base.modes & MODE_GC &&
        sample->size_bytes >= state->base.runtime->large_object_bytes)
        event_emit(state->base.sink,
                   &(struct event){EVENT_LARGE, state->base.pid, hit->tid, hit->time_ns,
                                   .alloc = {sample->type, sample->stack,
                                             (uint64_t)llround(weight * (double)sample->size_bytes),
                                             (uint64_t)(weight + g_random_double()), 1},
                                   .labels = sample->labels});
}

static void consume_alloc(struct alloc_state *state, const struct alloc_record *record)
{
    struct hit hit = hit_of(record);
    struct type_info *type = symbolizer_type(state->base.target->symbolizer, record->type_handle);
    struct stack_sample stack = stack_sample_of(&record->header, record->registers);
    struct sample sample = {source_type_id(state->base.catalog, type),
                            stacks_of_object(state->base.stacks, &stack, type, NULL),
                            record->size_bytes};

    sample.labels = stacks_last_flow(state->base.stacks).labels;
    note_large(state, &hit, &sample);
    if (!(state->base.modes & MODE_ALLOC))
        return;

    unsigned burst_length = estimator_add_sample(state->estimator, &hit, &sample);

    if (burst_length)
        bursts_want_site(state->bursts, record, &sample, burst_length);
    if (state->newborns)
        newborns_add_sample(state->newborns, record, &hit, &sample);
}

static void consume_bump(struct alloc_state *state, const struct alloc_record *record)
{
    const struct sample *object = bursts_add(state->bursts, record);

    if (state->newborns)
        newborns_add_sighting(state->newborns, record, object);
}

/* Returns the bytes that are no objects. */
static uint64_t check_walk(struct alloc_state *state, const struct alloc_record *record,
                           const struct buffer_walk *walk)
{
    uint32_t margin_bytes = state->base.runtime->buffer_margin_bytes;

    state->walks++;
    if (!walk->bytes_left && walk->size_class_count)
        return 0;
    if (!process_is_gone(state->base.target->process)) {
        state->failed_walks += walk->bytes_left > 0;
        return walk->bytes_left;
    }
    state->late_walks++;
    /* Without a known type, not even the buffer's start is found. */
    return walk->bytes_left ? walk->bytes_left
                            : MAX(record->header.copy_bytes, margin_bytes) - margin_bytes;
}

static void consume_buffer(struct alloc_state *state, const struct alloc_record *record)
{
    const struct runtime *runtime = state->base.runtime;
    struct hit hit = hit_of(record);
    struct buffer_walk walk;
    struct walked objects[MAX_SIZE_CLASSES_IN_BUFFER + 1];
    size_t count = 0;

    buffer_walk(&walk, state->base.target->symbolizer,
                cursor_over(record + 1, record->header.copy_bytes), runtime->buffer_margin_bytes,
                record->size_bytes);
    for (; count < walk.size_class_count; count++) {
        const struct walked_size_class *found = &walk.size_classes[count];

        objects[count] = (struct walked){source_type_id(state->base.catalog, found->type),
                                         found->bytes, found->count};
    }
    objects[count] = (struct walked){source_type_id(state->base.catalog, NULL),
                                     check_walk(state, record, &walk)};
    count += objects[count].bytes > 0;
    if (record->role != PROBE_THREAD_END)
        estimator_add_buffer(state->estimator, &hit, objects, count);
    else if (estimator_add_last_buffer(state->estimator, &hit, objects, count))
        bursts_want_thread(state->bursts);
    if (state->newborns)
        newborns_add_buffer(state->newborns, record, &hit, &walk);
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
    else if (record->kind == RECORD_BURST_START)
        bursts_start(state->bursts, (const struct thread_record *)record);
    else if (record->kind == RECORD_UNLOAD)
        read_counters(state); /* it may be the runtime's shutdown, and so the last chance */
}

static void tick(void *pointer)
{
    struct alloc_state *state = pointer;

    bursts_tick(state->bursts, false);
    if (now_ns() >= state->next_reading_ns)
        read_counters(state);
}

static bool rest(void *state, bool is_resting)
{
    pacer_rest(((struct alloc_state *)state)->pacer, is_resting);
    return true;
}

static void take_overflow(void *pointer, const void *entry, const struct overflow_total *total)
{
    struct alloc_state *state = pointer;
    const struct overflow_key *key = entry;

    if (state->base.modes & MODE_ALLOC)
        estimator_add_overflow(state->estimator,
                               &(struct hit){key->tid, now_ns(), .group = group_of(key->role),
                                             .weight = (double)total->weight / WEIGHT_ONE},
                               &(struct sample){source_type_at(&state->base, key->type_handle),
                                                stacks_unknown(state->base.catalog),
                                                total->weighted_bytes / total->weight});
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

/* Later, the count would have bytes whose samples go to the next epoch. */
static void prepare_flush(void *state)
{
    read_counters(state);
}

static void flush(void *pointer, bool is_last)
{
    struct alloc_state *state = pointer;

    if (!(state->base.modes & MODE_ALLOC))
        return;
    bursts_tick(state->bursts, is_last);
    estimator_settle(state->estimator,
                     &(struct epoch_end){now_ns(),
                                         pacer_take_progress(state->pacer, state->base.progress),
                                         bursts_are_lacking(state->bursts), is_last});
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
    .rest = rest,
    .take_overflow = take_overflow,
    .prepare_flush = prepare_flush,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
