#include "resumption.h"

#include <glib.h>

#define RESUMING_FRAMES 6 /* one of so many around a runner's own has its address */

static bool is_named(const struct stack_frame *frame, const char *prefix)
{
    return frame->symbol->name && g_str_has_prefix(frame->symbol->name, prefix);
}

static bool is_plumbing(const struct stack_frame *frame)
{
    return frame->symbol->kind != SYMBOL_MANAGED || is_named(frame, "System.Threading.") ||
           is_named(frame, "System.Runtime.CompilerServices.");
}

/* A stale word is mostly in the frames that the runner has called, so those do not count. */
static bool is_held_from(uint64_t object, const struct stack_sample *sample,
                         const struct stack_frame *frames, size_t count)
{
    struct cursor stack = cursor_at(sample->memory, frames->sp - sample->memory_address);
    uint64_t bytes = count > RESUMING_FRAMES ? frames[RESUMING_FRAMES].sp - frames->sp : UINT64_MAX;

    for (; bytes >= sizeof(object) && cursor_left(&stack); bytes -= sizeof(object)) {
        if (cursor_uint(&stack, sizeof(object)) == object)
            return true;
    }
    return false;
}

/* The method may also be on the stack for its first call. */
static size_t frames_of_box(const struct symbol *move_next, const struct stack_frame *frames,
                            size_t count)
{
    for (size_t i = 0; i + 1 < count; i++) {
        if (frames[i].symbol == move_next && is_plumbing(&frames[i + 1]) &&
            !is_named(&frames[i + 1],
                      "System.Runtime.CompilerServices.AsyncMethodBuilderCore.Start"))
            return i + 1;
    }
    return 0;
}

static size_t frames_of_task(const struct stack_frame *frames, size_t count)
{
    size_t own = 0;

    while (own < count &&
           !is_named(&frames[own], "System.Threading.Tasks.Task.ExecuteWithThreadLocal"))
        own++;
    if (own == count)
        return 0;
    /* One that its waiter runs is under its real caller already. */
    for (size_t i = own; i < count; i++) {
        if (!is_plumbing(&frames[i]) && !is_named(&frames[i], "System.Runtime."))
            return 0;
    }
    while (own && is_plumbing(&frames[own]))
        own--;
    return is_plumbing(&frames[own]) ? 0 : own + 1;
}

/* Its state machine is in the frame of one of its callers. */
static size_t frames_of_root(uint64_t slot, const struct stack_frame *frames, size_t count)
{
    for (size_t i = 0; i < count && frames[i].sp <= slot; i++) {
        if (is_named(&frames[i], "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http."
                                 "HttpProtocol+<ProcessRequests>"))
            return i + 1;
    }
    return 0;
}

size_t frames_of_runner(const struct flow_record *flow, const struct symbol *move_next,
                        const struct stack_sample *sample, const struct stack_frame *frames,
                        size_t count)
{
    if (flow->runner == RUNNER_ROOT)
        return frames_of_root(flow->running, frames, count);

    size_t own = flow->runner == RUNNER_BOX    ? frames_of_box(move_next, frames, count)
                 : flow->runner == RUNNER_TASK ? frames_of_task(frames, count)
                                               : 0;

    return own && is_held_from(flow->running, sample, &frames[own - 1], count - own + 1) ? own : 0;
}
