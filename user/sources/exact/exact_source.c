/* Every allocation. BPF names most stacks by itself; this file unwinds the rest, adds them to the
 * unwind cache, and passes each object on, by way of the windows if there are any. See
 * docs/internals/exact.md. */
#include "coverage_check.h"
#include "lifetime/lifetime_source.h"
#include "thread_watchpoints.h"
#include "unwind_cache.h"
#include "window_feed.h"

#include <allocbpf/units.h>
#include <inttypes.h>

#define REST_PER_LISTING 50

struct exact_state {
    struct exact_context exact;
    GArray *steps;
    struct thread_watchpoints *threads; /* or NULL */
    struct coverage_check *coverage;
    uint64_t next_listing_ns;
    uint64_t unknown_objects, last_unknown_pc; /* from allocators that are not understood */
    uint64_t misses, checked, wrong;

    /* NULL without windows. */
    struct windows *windows;
    struct window_feed *feed;
};

SOURCE_PROGRAM(exact_bpf)

static bool prepare_launch(const struct record_config *config, char ***environment,
                           GError **error G_GNUC_UNUSED)
{
    *environment = runtime_prepare_exact_launch(*environment);
    /* `dotnet test` kills a host that takes 100 ms to exit, and its last events would be lost. */
    if (config->windows.name)
        *environment =
            g_environ_setenv(*environment, "VSTEST_TESTHOST_SHUTDOWN_TIMEOUT", "30000", false);
    return true;
}

static void release(void *pointer)
{
    struct exact_state *state = pointer;

    if (state->feed)
        state->feed->ops->free(state->feed);
    thread_watchpoints_free(state->threads);
    g_free(state->coverage);
    windows_free(state->windows);
    g_array_unref(state->steps);
}

/* The windows first: that can take a while, in which the ring would fill with raw stacks. */
static bool arm_probes(struct exact_state *state, GError **error)
{
    struct exact_context *exact = &state->exact;

    if (state->windows) {
        state->feed = (exact->base.context->config->windows.is_marker
                           ? marker_feed_new
                           : event_feed_new)(exact, state->windows, error);
        if (!state->feed)
            return false;
    }
    if (!source_arm(&exact->base, exact->program->progs.on_object,
                    1U << PROBE_EXACT | 1U << PROBE_PLACED_EXACT, error) ||
        (exact->base.runtime->needs_watchpoints &&
         !(state->threads = thread_watchpoints_new(exact, error))))
        return false;
    state->coverage = coverage_check_new(exact);
    if (state->windows)
        windows_start(state->windows, now_ns());
    return true;
}

static bool arm(void *pointer, GError **error)
{
    struct exact_state *state = pointer;
    const struct source_context *context = state->exact.base.context;
    const struct target *target = state->exact.base.target;
    const struct window_source *windows = &context->config->windows;

    state->exact.program = state->exact.base.source->program;
    state->exact.shared = &state->exact.program->bss->targets[target->index];
    *state->exact.shared = (struct exact_target){
        .seeds = unwind_cache_new_seeds(),
        .is_marked = windows->is_marker && windows->scope != SCOPE_PROCESS,
        .is_nested = process_own_pid(target->process) != target->pid,
        .is_checked = g_getenv("ALLOCBPF_CHECK_WALKER") != NULL,
        .follows_activities = windows->scope == SCOPE_ASYNC,
    };
    if (context->config->modes & MODE_WINDOW)
        state->windows = windows_new(&(struct windows_options){
            (uint32_t)target->pid, context->sink, windows->scope,
            target->runtime->ops->timers_lose_context ? REACH_BUT_TIMERS : REACH_ALL,
            context->config->modes & MODE_TIMELINE});
    state->steps = g_array_new(false, false, sizeof(struct stack_step));
    return arm_probes(state, error);
}

static void consume_object(struct exact_state *state, const struct object_record *record)
{
    const struct object object = {
        .time_ns = record->header.time_ns,
        .size_bytes = record->size_bytes,
        .type = source_type_at(&state->exact.base, record->type_handle),
        .stack = record->stack,
        .tid = record->header.tid,
        .thread = record->own_tid,
        .labels = stacks_last_flow(state->exact.base.stacks).labels, /* then each is a miss */
        .activity = record->activity,
    };
    const struct source_state *base = &state->exact.base;
    struct event event = event_of_object(base->pid, &object);

    if (state->feed) {
        state->feed->ops->add_object(state->feed, &object);
        return;
    }
    event_emit(base->sink, &event);
    event.kind = EVENT_LARGE;
    if (base->modes & MODE_GC && object.size_bytes >= base->runtime->large_object_bytes)
        event_emit(base->sink, &event);
    if (base->modes & MODE_LIFETIME)
        object_tracker_add(lifetime_tracker(base),
                           &(struct newborn){object.tid, object.type, object.stack,
                                             record->type_handle, object.size_bytes, object.time_ns,
                                             (double)object.size_bytes, record->address,
                                             PROBE_PLACED_EXACT,
                                             .labels = stacks_last_flow(base->stacks).route});
}

static void consume_miss(struct exact_state *state, const struct miss_record *miss)
{
    const __u64 *registers = miss->registers;
    struct stack_sample sample = stack_sample_of(
        &miss->object.header,
        (struct stack_registers){registers[REG_PC], registers[REG_SP], registers[REG_FP]});
    struct object_record object = miss->object;

    if (!object.type_handle && state->threads &&
        !thread_watchpoints_describe(state->threads, miss, &object)) {
        state->unknown_objects++;
        state->last_unknown_pc = registers[REG_PC];
        return;
    }
    if (!miss->object.type_handle && state->threads)
        coverage_check_note_bump(state->coverage, object.size_bytes);
    object.stack = stacks_of_object(
        state->exact.base.stacks, &sample,
        symbolizer_type(state->exact.base.target->symbolizer, object.type_handle), state->steps);
    unwind_cache_add_stack(&state->exact.program->bss->unwind_cache, state->exact.shared->seeds,
                           state->steps, object.stack);
    state->misses++;
    state->checked += miss->object.stack != 0;
    state->wrong += miss->object.stack && miss->object.stack != object.stack;
    consume_object(state, &object);
}

static void emit_loaded(void *pointer, bool is_type, const char *name)
{
    const struct source_state *state = pointer;

    event_emit(state->sink, &(struct event){EVENT_LOADED, state->pid, .time_ns = now_ns(),
                                            .loaded = {is_type, name}});
}

/* So that a limit can tell code that allocates nothing from a mistyped filter. */
static void list_loaded(struct exact_state *state)
{
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    symbolizer_list_loaded(state->exact.base.target->symbolizer, emit_loaded, state);
    state->next_listing_ns =
        now_ns() + REST_PER_LISTING * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* This may be the runtime's shutdown, and so the last moment to read it. */
static void consume_unload(struct exact_state *state)
{
    if (!state->exact.base.probes)
        return;
    coverage_check_read(state->coverage);
    list_loaded(state);
}

static void consume(void *pointer, const struct record_header *record)
{
    struct exact_state *state = pointer;

    if (record->kind < RECORD_OWN)
        unwind_cache_note(&state->exact.shared->seeds, record);
    if (record->kind == RECORD_OBJECT)
        consume_object(state, (const struct object_record *)record);
    else if (record->kind == RECORD_MISS)
        consume_miss(state, (const struct miss_record *)record);
    else if (record->kind == RECORD_THREAD && state->threads)
        thread_watchpoints_add(state->threads, (const struct thread_record *)record);
    else if (record->kind == RECORD_GC)
        coverage_check_note_gc(state->coverage, (const struct gc_record *)record);
    else if (record->kind == RECORD_UNLOAD)
        consume_unload(state);
    else if (state->feed)
        state->feed->ops->consume(state->feed, record);
}

static void tick(void *pointer)
{
    struct exact_state *state = pointer;

    if (state->feed && state->feed->ops->tick)
        state->feed->ops->tick(state->feed);
}

/* They have no times, so they cannot be put into windows. The ring has counted them as lost. */
static void take_overflow(void *pointer, const void *entry, const struct overflow_total *total)
{
    const struct source_state *state = pointer;
    const struct overflow_key *key = entry;
    struct event_alloc objects = {
        source_type_at(state, key->type_handle),
        key->stack ? (uint32_t)key->stack : stacks_unknown(state->catalog), total->weighted_bytes,
        total->weight, key->stack ? total->weight : 0};

    if (!(state->modes & MODE_WINDOW))
        event_emit(state->sink,
                   &(struct event){EVENT_ALLOC, state->pid, key->tid, now_ns(), .alloc = objects});
}

static void warn_at_end(const struct exact_state *state)
{
    const struct source_state *base = &state->exact.base;

    coverage_check_conclude(state->coverage);
    if (state->exact.shared->is_checked)
        source_warn(base,
                    "the kernel's walker knew %" PRIu64 " of %" PRIu64 " stacks, and %" PRIu64
                    " were wrong.",
                    state->checked, state->misses, state->wrong);
    if (state->unknown_objects)
        source_warn_of_gap(base,
                           "its allocator at %#" PRIx64
                           " is not understood, so objects are missing: %" PRIu64
                           ". Launch it instead: allocbpf --exact -- COMMAND",
                           state->last_unknown_pc, state->unknown_objects);
    if (state->windows && windows_why_lost(state->windows))
        source_warn_of_gap(base, "%s", windows_why_lost(state->windows));
}

static void flush(void *pointer, bool is_last)
{
    struct exact_state *state = pointer;

    if (state->threads)
        thread_watchpoints_sweep(state->threads);
    if (state->feed && is_last)
        state->feed->ops->finish(state->feed);
    if (state->windows)
        windows_flush(state->windows, is_last);
    if (is_last || now_ns() >= state->next_listing_ns)
        list_loaded(state);
    if (is_last)
        warn_at_end(state);
    else
        coverage_check_read(state->coverage);
}

static void disarm(void *pointer)
{
    struct exact_state *state = pointer;

    coverage_check_read(state->coverage);
    if (state->feed)
        state->feed->ops->disarm(state->feed);
    g_clear_pointer(&state->exact.base.probes, probe_set_free);
    if (state->threads)
        thread_watchpoints_disarm(state->threads);
}

const struct source_ops exact_source = {
    .modes = MODE_EXACT,
    .holds_often = true,
    .open = open_program,
    .prepare_launch = prepare_launch,
    .state_bytes = sizeof(struct exact_state),
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .take_overflow = take_overflow,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
