#include "stack_copies.h"

#include <allocbpf/units.h>

#define PART_BYTES (64 * KIB)
#define MAX_BYTES (1024 * MIB) /* of all */
#define NAME_STACK "a thread's stack"

static void clear_stack(void *pointer)
{
    struct stack_copy *stack = pointer;

    g_byte_array_unref(stack->bytes);
    g_clear_pointer(&stack->frames, g_array_unref);
}

/* Up to `end`, or to the first page that is not there. */
static void read_stack(const struct process *process, struct stack_copy *stack, uint64_t end)
{
    for (size_t size = PART_BYTES; size == PART_BYTES;) {
        guint known = stack->bytes->len;

        size = at_most(end - stack->address - known, PART_BYTES);
        g_byte_array_set_size(stack->bytes, known + (guint)size);
        size = memory_prefix(process_memory(process), stack->address + known,
                             stack->bytes->data + known, size)
                   .size;
        g_byte_array_set_size(stack->bytes, known + (guint)size);
    }
}

GArray *stack_copies_take(const struct heap_reader *reader, const GArray *threads)
{
    GArray *stacks = g_array_new(false, false, sizeof(struct stack_copy));
    uint64_t left = MAX_BYTES;

    g_array_set_clear_func(stacks, clear_stack);
    for (guint i = 0; i < threads->len; i++) {
        struct stack_copy stack = {g_array_index(threads, struct thread_registers, i),
                                   .is_precise = reader->has_precise_stacks};
        uint64_t sp = stack.registers.of[REG_SP] / 8 * 8;
        uint64_t end = reader->ops->stack_end(reader, &stack.registers);

        if (end <= sp)
            continue;
        stack.bytes = g_byte_array_new();
        /* A dump may begin a stack at SP's page. */
        stack.address = sp - CPU_RED_ZONE_BYTES;
        if (!process_read(reader->process, stack.address, &(char){0}, 1))
            stack.address = sp;
        read_stack(reader->process, &stack, stack.address + at_most(end - stack.address, left));
        left -= stack.bytes->len;
        g_array_append_val(stacks, stack);
    }
    return stacks;
}

char *stack_copy_root_name(struct stack_copy *stack, struct symbolizer *symbolizer,
                           uint64_t address)
{
    if (!stack->frames) {
        const uint64_t *registers = stack->registers.of;
        const struct stack_sample sample = {registers[REG_PC], registers[REG_SP], registers[REG_FP],
                                            stack->address,
                                            cursor_over(stack->bytes->data, stack->bytes->len)};
        g_autofree struct stack_frame *frames = g_new(struct stack_frame, MAX_STACK_DEPTH);
        size_t count =
            symbolizer_unwind(symbolizer, &sample, frames, MAX_STACK_DEPTH, &stack->is_whole, NULL);

        stack->frames =
            g_array_append_vals(g_array_new(false, false, sizeof(*frames)), frames, (guint)count);
    }

    const struct stack_frame *frames = (void *)stack->frames->data;

    /* What the runtime's frames hold, they mostly hold for their managed caller. */
    for (guint i = 0; i < stack->frames->len; i++) {
        if ((i + 1 == stack->frames->len || address < frames[i + 1].sp) &&
            frames[i].symbol->kind == SYMBOL_MANAGED)
            return g_strconcat(NAME_STACK, frames[i].symbol->name ? ", in " : NULL,
                               frames[i].symbol->name, NULL);
    }
    /* With no such caller it is left over, as from the last object that was finalized. */
    return stack->is_precise && stack->is_whole ? NULL : g_strdup(NAME_STACK);
}
