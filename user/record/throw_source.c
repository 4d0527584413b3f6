/* Each exception that is thrown, with its type and stack. */
#include "notices.h"

#include <allocbpf/units.h>

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_EXCEPTIONS;
}

static void *arm(const struct source_context *context, void *program, struct target *target,
                 GError **error)
{
    return notices_arm(context, program, target, 1U << PROBE_THROW, sizeof(struct notice_watch),
                       error);
}

static uint32_t type_id(const struct notice_watch *watch, uint64_t handle)
{
    return source_type_id(watch->context->catalog,
                          symbolizer_type(watch->target->symbolizer, handle));
}

static bool take_unsent(void *pointer, const void *entry, const struct unsent_sum *sum)
{
    const struct notice_watch *watch = pointer;
    const struct unsent_key *key = entry;

    if (sum)
        event_emit(
            watch->context->sink,
            &(struct event){EVENT_THROW, (uint32_t)watch->target->pid, key->tid, now_ns(),
                            .alloc = {type_id(watch, key->type_handle),
                                      stacks_unknown(watch->context->catalog), 0, sum->weight}});
    return key->target == watch->target->index;
}

static void take_sums(void *pointer)
{
    struct notice_watch *watch = pointer;

    source_take_unsent(bpf_map__fd(watch->program->maps.unsent), sizeof(struct unsent_key),
                       take_unsent, watch);
}

static void consume(void *pointer, const struct record_header *record)
{
    struct notice_watch *watch = pointer;
    const struct notice_record *notice = notice_in(record, PROBE_THROW);

    if (!notice)
        return;

    struct event event = notices_event(watch, EVENT_THROW, record);

    event.alloc = (struct event_alloc){type_id(watch, notice->subject),
                                       stacks_of_notice(watch->stacks, notice), 0, 1, 1};
    event_emit(watch->context->sink, &event);
}

const struct source_ops throw_source = {
    .is_wanted = is_wanted,
    .open = notices_open,
    .close = notices_close,
    .arm = arm,
    .consume = consume,
    .take_sums = take_sums,
    .flush = notices_flush,
    .disarm = notices_disarm,
    .release = notices_release,
};
