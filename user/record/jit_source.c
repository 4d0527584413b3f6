/* The time that each method takes to compile. */
#include "notices.h"

#define MAX_NESTING 32

/* A compilation can run a class's constructor, and so begin others. One that fails has no end. */
struct compilation {
    uint64_t method, sp, begin_ns, nested_ns;
};

struct compiling_thread {
    size_t depth;
    struct compilation open[MAX_NESTING];
};

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_JIT;
}

static void *arm(const struct source_context *context, void *program, struct target *target,
                 GError **error)
{
    return notices_arm(context, program, target, 1U << PROBE_JIT, sizeof(struct notice_watch),
                       error);
}

static void begin(struct compiling_thread *thread, const struct notice_record *notice)
{
    while (thread->depth && thread->open[thread->depth - 1].sp <= notice->sp)
        thread->depth--;
    if (thread->depth < MAX_NESTING)
        thread->open[thread->depth++] =
            (struct compilation){notice->subject, notice->sp, notice->header.time_ns};
}

/* An end that does not tell its method is in the same function as the beginning. */
static bool is_end_of(const struct compilation *compilation, const struct notice_record *notice)
{
    return notice->subject ? notice->subject == compilation->method : notice->sp <= compilation->sp;
}

static void end(struct notice_watch *watch, struct compiling_thread *thread,
                const struct notice_record *notice)
{
    struct event event = notices_event(watch, EVENT_JIT, &notice->header);
    size_t depth = thread->depth;

    while (depth && !is_end_of(&thread->open[depth - 1], notice))
        depth--;
    if (!depth)
        return;
    thread->depth = depth - 1;

    struct compilation *ended = &thread->open[thread->depth];
    uint64_t ns = notice->header.time_ns - ended->begin_ns;

    if (thread->depth)
        ended[-1].nested_ns += ns;
    event.jit = (struct event_jit){stacks_of_method(watch->stacks, ended->method),
                                   ns - MIN(ended->nested_ns, ns)};
    event_emit(watch->context->sink, &event);
}

static void consume(void *watch, const struct record_header *record)
{
    const struct notice_record *notice = notice_in(record, PROBE_JIT);

    if (!notice)
        return;

    struct compiling_thread *thread = notices_thread(watch, record->tid, sizeof(*thread));

    if (notice->is_beginning)
        begin(thread, notice);
    else
        end(watch, thread, notice);
}

const struct source_ops jit_source = {
    .is_wanted = is_wanted,
    .open = notices_open,
    .close = notices_close,
    .arm = arm,
    .consume = consume,
    .flush = notices_flush,
    .disarm = notices_disarm,
    .release = notices_release,
};
