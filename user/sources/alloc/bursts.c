#include "bursts.h"

#include "watchpoint.h"

#include <alloc.skel.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#define SHARE_OF_OVERHEAD 0.15
#define MAX_CREDIT_NS NS_PER_S
#define PATIENCE_NS (200 * NS_PER_MS) /* for the hits */
#define FIRST_COME_NS                                                                              \
    (50 * NS_PER_MS) /* then another site may take the place of one that is wanted */
#define MAX_FAILURES 4
#define MAX_HIT_NS (50 * NS_PER_US)

struct bursts {
    const struct source_state *state;
    struct estimator *estimator;
    struct burst_state *shared; /* with the BPF programs */
    int own_watchpoint_fd;
    bool has_checked, is_lacking;
    uint64_t next_ns;
    unsigned failures; /* the last ones that found no loop. They make bursts rarer */

    /* The one that is wanted or running. */
    uint64_t since_ns;   /* 0 if there is none */
    struct sample start; /* its type is 0 for a new thread */
    unsigned length, count;
    struct watchpoint watchpoint;
    struct hit first;
    uint64_t last_ns, least_hit_ns;
    struct stack_sample last_stack; /* its bytes are ours */
    struct sample objects[MAX_BURST + 1];
};

struct bursts *bursts_new(const struct source_state *state, struct estimator *estimator)
{
    const struct alloc_bpf *program = state->source->program;
    struct bursts *bursts = g_new0(struct bursts, 1);

    bursts->state = state;
    bursts->estimator = estimator;
    bursts->shared = &program->bss->bursts[state->target->index];
    bursts->own_watchpoint_fd = -1;
    bursts->watchpoint = NO_WATCHPOINT;
    return bursts;
}

static void cancel(struct bursts *bursts)
{
    bursts->shared->wanted_site = bursts->shared->wanted_after_ns = 0;
    watchpoint_close(&bursts->watchpoint); /* a thread has only four */
    bursts->since_ns = bursts->count = 0;
}

void bursts_free(struct bursts *bursts)
{
    if (!bursts)
        return;
    cancel(bursts);
    g_free((void *)bursts->last_stack.memory.bytes);
    close_if_open(bursts->own_watchpoint_fd);
    g_free(bursts);
}

static void charge(struct bursts *bursts, uint64_t cost_ns)
{
    double share = SHARE_OF_OVERHEAD * config_allocation_percent(bursts->state->context->config) /
                   100 * bursts->state->target->share;

    bursts->next_ns = MAX(bursts->next_ns, now_ns() - at_most(MAX_CREDIT_NS, now_ns())) +
                      (uint64_t)((double)cost_ns / share);
}

static bool is_running(const struct bursts *bursts)
{
    return bursts->watchpoint.event_fd >= 0;
}

static bool want(struct bursts *bursts, struct sample start, unsigned length)
{
    if (!bursts->has_checked) {
        bursts->own_watchpoint_fd = watchpoints_prepare();
        bursts->is_lacking = bursts->own_watchpoint_fd < 0;
        bursts->has_checked = true;
    }
    if (bursts->own_watchpoint_fd < 0 || is_running(bursts) ||
        now_ns() < MAX(bursts->next_ns, bursts->since_ns + FIRST_COME_NS))
        return false;
    cancel(bursts);
    bursts->since_ns = now_ns();
    bursts->start = start;
    bursts->length = length;
    return true;
}

static void start(struct bursts *bursts, uint32_t tid, uint64_t context)
{
    const struct source_state *state = bursts->state;
    const struct alloc_bpf *program = state->source->program;

    cancel(bursts);
    bursts->shared->history = (struct bump_history){0};
    bursts->first = (struct hit){tid, bursts->since_ns = now_ns()};
    bursts->least_hit_ns = MAX_HIT_NS;
    bursts->is_lacking =
        tid &&
        !watchpoint_open(&bursts->watchpoint, tid, context + state->runtime->buffer_next_offset,
                         bpf_program__fd(program->progs.on_bump), state->target->index) &&
        errno != ESRCH;
    /* This turns it on and sets its limit in one step. */
    if (is_running(bursts))
        ioctl(bursts->watchpoint.event_fd, PERF_EVENT_IOC_REFRESH, bursts->length);
}

/* A long loop is still running, and then no thread need wait, nor any interval come. */
void bursts_want_site(struct bursts *bursts, const struct alloc_record *record,
                      const struct sample *sample, unsigned length)
{
    if (!want(bursts, *sample, length))
        return;
    if (!bursts->failures)
        start(bursts, record->header.tid, record->context);
    if (!is_running(bursts))
        bursts->shared->wanted_site = burst_site_of(record->type_handle, record->registers.sp);
}

void bursts_want_thread(struct bursts *bursts)
{
    if (!bursts->shared->wanted_after_ns && want(bursts, (struct sample){0}, MAX_BURST))
        bursts->shared->wanted_after_ns = now_ns();
}

void bursts_start(struct bursts *bursts, const struct thread_record *record)
{
    if (bursts->since_ns && !is_running(bursts))
        start(bursts, record->header.tid, record->context);
    bursts->shared->handled_ns = MAX(bursts->shared->handled_ns, record->header.time_ns);
    charge(bursts, at_most(now_ns() - record->header.time_ns,
                           bursts->start.type ? MAX_SITE_WAIT_NS : MAX_THREAD_WAIT_NS));
}

/* The last hit's object has no type yet. */
static void finish(struct bursts *bursts)
{
    bool is_loop = estimator_add_burst(bursts->estimator, &bursts->first,
                                       bursts->start.type ? &bursts->start : NULL, bursts->objects,
                                       MAX(bursts->count, 1) - 1);

    bursts->failures = is_loop ? 0 : MIN(bursts->failures + 1, MAX_FAILURES);
    charge(bursts, bursts->count * bursts->least_hit_ns * MAX(bursts->failures, 1));
    cancel(bursts);
}

/* The pointer also moves for a new buffer, and back after an attempt. Such a step is no object. */
static bool is_object(const struct type_info *type, uint64_t size_bytes, uint64_t large_bytes)
{
    return type && !type->is_filler && size_bytes >= type->base_bytes &&
           size_bytes < (type->element_bytes ? large_bytes : type->base_bytes + 8);
}

/* An object's type comes with the next hit, and its line depends on that. */
static void keep_stack(struct bursts *bursts, const struct alloc_record *record)
{
    struct stack_sample stack = stack_sample_of(&record->header, record->registers);

    g_free((void *)bursts->last_stack.memory.bytes);
    stack.memory = cursor_over(g_memdup2(stack.memory.bytes, stack.memory.size), stack.memory.size);
    bursts->last_stack = stack;
}

const struct sample *bursts_add(struct bursts *bursts, const struct alloc_record *record)
{
    const struct source_state *state = bursts->state;

    if (!is_running(bursts) || record->header.tid != bursts->first.tid ||
        record->header.time_ns < bursts->first.time_ns)
        return NULL;

    struct type_info *type = symbolizer_type(state->target->symbolizer, record->type_handle);
    struct sample *before = bursts->count ? &bursts->objects[bursts->count - 1] : NULL;

    if (!is_object(type, record->size_bytes, state->runtime->large_object_bytes))
        type = NULL;
    if (before) {
        *before = (struct sample){type ? source_type_id(state->catalog, type) : 0,
                                  stacks_of_object(state->stacks, &bursts->last_stack, type, NULL),
                                  type ? record->size_bytes : 0};
        before->labels = stacks_last_flow(state->stacks).labels;
    }
    keep_stack(bursts, record);
    bursts->least_hit_ns = MIN(bursts->least_hit_ns, record->header.time_ns - bursts->last_ns);
    bursts->last_ns = record->header.time_ns;
    bursts->count++;
    if (bursts->count >= bursts->length)
        finish(bursts);
    return type ? before : NULL;
}

void bursts_tick(struct bursts *bursts, bool is_due)
{
    if (is_running(bursts) && (is_due || now_ns() >= bursts->since_ns + PATIENCE_NS))
        finish(bursts);
}

bool bursts_are_lacking(const struct bursts *bursts)
{
    return bursts->is_lacking;
}
