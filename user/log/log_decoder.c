#include "log_decoder.h"

/* In the memo, for a backtrace that so far came only beside the same stack with its locations. */
#define STACK_SKIPPED UINT32_MAX

static void pass_on(void *decoder, const struct event *event)
{
    decoder_emit(decoder, event);
}

struct log_decoder *decoder_new(const struct log_header *header, struct catalog *catalog,
                                struct event_sink sink, char *(*respell)(const char *, bool *))
{
    struct log_decoder *decoder = g_new0(struct log_decoder, 1);

    decoder->header = header;
    decoder->catalog = catalog;
    decoder->sink = sink;
    decoder->respell = respell;
    decoder->names = log_names_new(catalog);
    decoder->calls = shadow_stack_new(catalog, (struct event_sink){pass_on, decoder});
    return decoder;
}

void decoder_free(struct log_decoder *decoder)
{
    mono_log_free(decoder->mono);
    shadow_stack_free(decoder->calls);
    log_names_free(decoder->names);
    g_free(decoder);
}

void decoder_note(struct log_decoder *decoder, const struct event *event)
{
    decoder->buffer.notes[event->kind] = *event;
}

static void skip_field(struct log_decoder *decoder, char field)
{
    if (field == 'b')
        take_byte(decoder);
    else if (field == 'z')
        take_string(decoder);
    else if (field == 'm')
        take_method(decoder);
    else
        take_unsigned(decoder);
}

void skip_fields(struct log_decoder *decoder, const char *fields)
{
    uint64_t count = 0;

    for (; *fields && *fields != '*'; fields++) {
        if (*fields == '#')
            count = take_unsigned(decoder);
        else
            skip_field(decoder, *fields);
    }
    for (; count && !decoder_has_failed(decoder); count--) {
        for (const char *field = fields + 1; *field; field++)
            skip_field(decoder, *field);
    }
}

struct log_stack *take_methods(struct log_decoder *decoder, bool is_innermost_first)
{
    struct log_stack *stack = &decoder->stack;
    uint64_t depth = take_unsigned(decoder);

    decoder_require(decoder, depth <= MIN(MAX_STACK_DEPTH, cursor_left(&decoder->buffer.records)));
    stack->depth = decoder_has_failed(decoder) ? 0 : depth;
    for (size_t i = 0; i < stack->depth; i++)
        stack->methods[is_innermost_first ? depth - 1 - i : i] = take_method(decoder);
    return stack;
}

static uint32_t decode_backtrace(struct log_decoder *decoder, bool has_one)
{
    struct log_stack *stack = has_one ? take_methods(decoder, false) : NULL;

    if (decoder->mono)
        return mono_log_allocation_stack(
            decoder->mono, stack,
            stack ? STACK_EMPTY : shadow_stack_stack(decoder->calls, decoder->buffer.thread));
    return stack ? log_names_stack(decoder->names, stack, false) : STACK_EMPTY;
}

uint32_t decoder_locate(struct log_decoder *decoder, uint32_t stack)
{
    uint32_t located = decoder->buffer.frames;

    decoder->buffer.frames = STACK_EMPTY;
    return located ? located : stack;
}

uint32_t take_backtrace(struct log_decoder *decoder, bool has_one)
{
    if (!has_one)
        return decode_backtrace(decoder, false);

    struct log_buffer *buffer = &decoder->buffer;
    const struct cursor start = buffer->records;
    const uint64_t method_before = buffer->method;
    struct backtrace_slot *slot = backtrace_memo_find(
        &decoder->memo, &buffer->records, &buffer->method, log_names_generation(decoder->names));

    if (slot->stack == STACK_SKIPPED && !buffer->frames) {
        buffer->records = start;
        buffer->method = method_before;
        slot->stack = STACK_EMPTY;
    }
    if (!slot->stack) {
        uint32_t stack = buffer->frames && take_methods(decoder, false)
                             ? STACK_SKIPPED
                             : decode_backtrace(decoder, true);

        slot->stack = decoder_has_failed(decoder) ? STACK_EMPTY : stack;
        slot->last_method = buffer->method;
    }
    return decoder_locate(decoder, slot->stack);
}

uint32_t decoder_type_or_unknown(const struct log_decoder *decoder, uint32_t type)
{
    return type ? type : catalog_intern(decoder->catalog, ID_TYPE, NAME_UNKNOWN);
}
