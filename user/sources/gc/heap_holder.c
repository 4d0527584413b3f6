#include "heap_holder.h"

#include <heap_hold.skel.h>

void *heap_holder_open(void)
{
    return heap_hold_bpf__open();
}

void heap_holder_init(struct heap_holder *holder, const struct source_state *state,
                      uint64_t patience_ns)
{
    const struct heap_hold_bpf *program = state->source->program;

    holder->shared = &program->bss->holds[state->target->index];
    *holder->shared = (struct heap_hold){.patience_ns = patience_ns};
}

bool heap_holder_is_held(void *pointer)
{
    const struct heap_holder *holder = pointer;

    holder->shared->progress_ns = now_ns();
    return holder->shared->waiting == holder->number;
}

void heap_holder_let_go(const struct heap_holder *holder)
{
    holder->shared->answered = UINT64_MAX;
}
