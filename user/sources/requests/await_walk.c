#include "await_walk.h"

#include <allocbpf/units.h>

#define TIMER_SLACK_MS 10 /* the runtime's clock is coarse */

/* Only the awaiter of its present await is not cleared. That begins with its task or its source. */
static uint64_t awaited_by(struct flow_reader *reader, uint64_t object,
                           const struct flow_node *node)
{
    const struct flow_target *target = &reader->target;
    struct flow_type holder = flow_type_of(target, flow_handle_of(target, object));
    uint64_t machine =
        holder.kind == FLOW_BOX_OF_CLASS ? flow_field(target, object, holder.other) : object;

    for (const uint16_t *offset = flow_types_get(reader->types, node->type_handle)->awaiters;
         *offset; offset++) {
        uint64_t word = flow_field(target, machine, *offset);

        if (flow_is_in_heap(target, word))
            return word;
    }
    return 0;
}

/* A timer that is due needs a thread of the pool, too. */
static bool is_overdue(struct flow_reader *reader, uint64_t delay)
{
    struct coreclr_objects *objects = flow_types_objects(reader->types);
    uint64_t timer = coreclr_value(objects, delay, "_timer", sizeof(timer));
    uint64_t start_ms = coreclr_value(objects, timer, "_startTicks", sizeof(start_ms));

    return start_ms &&
           start_ms + coreclr_value(objects, timer, "_dueTime", sizeof(uint32_t)) + TIMER_SLACK_MS <
               now_ns() / NS_PER_MS;
}

static enum request_part part_at(struct flow_reader *reader, uint64_t object,
                                 const struct known_type *type, const struct flow_node *node)
{
    if (node->kind == FLOW_TASK && node->other)
        return node->state & TASK_STARTED ? PART_RUNNING : PART_QUEUED;
    if (type->is_delay && is_overdue(reader, object))
        return PART_QUEUED;
    return type->is_lock ? PART_LOCK : PART_AWAITING;
}

struct request_place await_walk(struct flow_reader *reader, struct catalog *catalog, uint64_t root)
{
    const struct flow_target *target = &reader->target;
    struct request_place place = {PART_AWAITING};
    uint64_t object = root;

    for (int depth = 0; depth < MAX_FLOW_HOPS; depth++) {
        const struct known_type *type =
            flow_types_get(reader->types, flow_handle_of(target, object));
        struct flow_node node;

        flow_read_node(target, object, &node);

        bool is_machine = node.kind == FLOW_BOX || node.kind == FLOW_MACHINE;

        /* Task.Yield's awaiter is empty. What has ended has yet to be continued. */
        if (!object || flow_field(target, object, type->task_flags) & TASK_ENDED ||
            (is_machine && node.state < STATE_RUNNING))
            return (struct request_place){depth ? PART_QUEUED : PART_UNKNOWN, place.stack};
        place.part = is_machine && node.state == STATE_RUNNING
                         ? PART_RUNNING
                         : part_at(reader, object, type, &node);
        if (!is_machine || place.part == PART_RUNNING)
            break;
        place.stack = flow_types_push(reader->types, catalog, place.stack,
                                      (struct awaiter){node.type_handle, node.state});
        object = awaited_by(reader, object, &node);
    }
    return place.part == PART_RUNNING ? (struct request_place){PART_RUNNING} : place;
}
