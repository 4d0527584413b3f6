/* Entries and exits of methods. They are Mono's records, after an extension record whenever the
 * probes' cost changes or the thread was off the CPU. */
#include "codec.h"

#define MLPD_ENTER 0x23
#define MLPD_LEAVE 0x13
#define MLPD_LEAVE_BY_UNWINDING 0x33

static void write_call(struct log_encoder *encoder, const struct event *event)
{
    static const uint8_t records[] = {[CALL_ENTER] = MLPD_ENTER,
                                      [CALL_LEAVE] = MLPD_LEAVE,
                                      [CALL_THROWN] = MLPD_LEAVE_BY_UNWINDING,
                                      [CALL_CARRIED] = MLPD_ENTER};
    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);
    const struct event_call *call = &event->call;

    if (call->cost_ns != buffer->call_cost_ns || call->off_ns || call->step == CALL_CARRIED)
        encoder_put_extension(encoder, buffer, event);
    buffer->call_cost_ns = call->cost_ns;
    mlpd_begin(buffer, records[call->step], event->time_ns);
    mlpd_put_method(buffer, stack_tree_node(encoder->stacks, call->stack).method);
}

static void read_call(struct log_decoder *decoder)
{
    struct event event = decoder_event(decoder, EVENT_CALL);
    struct event_call *note = &decoder->buffer.notes[EVENT_CALL].call;
    uint64_t method = take_method(decoder);

    event.call = *note;
    *note = (struct event_call){.cost_ns = note->cost_ns};
    if (decoder->record != MLPD_ENTER)
        event.call.step = decoder->record == MLPD_LEAVE ? CALL_LEAVE : CALL_THROWN;
    else if (event.call.step != CALL_CARRIED)
        event.call.step = CALL_ENTER;
    if (!decoder_has_failed(decoder) && !log_names_is_wrapper(decoder->names, method))
        shadow_stack_step(decoder->calls, &event, log_names_method(decoder->names, method), 0);
}

const struct codec calls_codec = {
    .kinds = {{EVENT_CALL,
               {"call",
                {FIELD("cost_ns", call.cost_ns), FIELD("off_ns", call.off_ns),
                 FIELD("step", call.step)}},
               write_call,
               decoder_note}},
    .records = {{read_call, MLPD_ENTER},
                {read_call, MLPD_LEAVE},
                {read_call, MLPD_LEAVE_BY_UNWINDING}},
};
