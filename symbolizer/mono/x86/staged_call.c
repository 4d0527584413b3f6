/* Mono turns a signal into an exception outside its handler. It returns from that into its own
 * code, on a stack that is made to look as if the interrupted instruction had called it.
 *
 * There are three ways in which the call is staged:
 *
 *   a bad address, on 6.8    below a MonoContext, which has the method's registers
 *   the same, on 6.12        right below the method's frame
 *   any other signal         below the red zone: a division, or Thread.Abort
 *
 * Each may be a word lower, to be aligned. */
#include "mono/mono_managed.h"

#include "arch/x86/x86.h"

#define WORD_BYTES 8
#define STACK_ALIGNMENT 16
#define RED_ZONE_BYTES 128
#define CONTEXT_ABOVE_CALL 32
#define MAX_DISTANCE 1024

/* MonoContext */
enum {
    CONTEXT_SP = 4 * WORD_BYTES,
    CONTEXT_BP = 5 * WORD_BYTES,
    CONTEXT_PC = 16 * WORD_BYTES,
};

enum interruption mono_interruption_at(const struct process *process, uint64_t pc)
{
    uint8_t bytes[2 * MAX_CALL_BYTES];

    if (!process_read(process, pc - MAX_CALL_BYTES, bytes, sizeof(bytes)))
        return NOT_INTERRUPTED;
    /* Bytes can look like a call by chance. But no division follows one: it needs rdx set first. */
    if (x86_is_division(cursor_over(bytes + MAX_CALL_BYTES, MAX_CALL_BYTES)))
        return INTERRUPTED_IN_DIVISION;
    return code_ends_in_call(bytes) ? NOT_INTERRUPTED : INTERRUPTED;
}

static uint64_t word_at(const struct stack_sample *frame, uint64_t address)
{
    return cursor_uint_at(frame->memory, address - frame->memory_address, WORD_BYTES);
}

static bool restore_context(struct stack_sample *frame)
{
    uint64_t context = frame->sp + CONTEXT_ABOVE_CALL, sp = word_at(frame, context + CONTEXT_SP);

    if (word_at(frame, context + CONTEXT_PC) != frame->pc || sp - frame->sp > MAX_DISTANCE)
        return false;
    frame->fp = word_at(frame, context + CONTEXT_BP);
    frame->sp = sp;
    return true;
}

/* The function that is called has a copy of the context, until it begins to unwind. */
static bool is_below_red_zone(const struct stack_sample *frame)
{
    for (uint64_t down = CONTEXT_PC; down < MAX_DISTANCE; down += WORD_BYTES) {
        uint64_t context = frame->sp - down;
        uint64_t distance = word_at(frame, context + CONTEXT_SP) - frame->sp;

        if (word_at(frame, context + CONTEXT_PC) == frame->pc &&
            (distance == RED_ZONE_BYTES || distance == RED_ZONE_BYTES - WORD_BYTES))
            return true;
    }
    return false;
}

void mono_undo_staged_call(struct stack_sample *frame, enum interruption interruption,
                           struct unwind_rule rule)
{
    if (restore_context(frame) || interruption == NOT_INTERRUPTED)
        return;
    if (interruption == INTERRUPTED_IN_DIVISION || is_below_red_zone(frame))
        frame->sp += RED_ZONE_BYTES - WORD_BYTES;
    /* The method's own caller had aligned its stack. */
    if (rule.base == UNWIND_FROM_SP)
        frame->sp += (frame->sp + (uint64_t)rule.cfa_offset) % STACK_ALIGNMENT;
}
