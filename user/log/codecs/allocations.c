/* Allocations, and the windows that they are in. An allocation is Mono's record, after an extension
 * record for its weights unless it is one object. It names no object, so that field has the id of
 * its stack with locations. That is negated, to be no object of a snapshot. */
#include "codec.h"

#define MLPD_ALLOC 0x00
#define WITH_STACK 0x10

static void write_alloc(struct log_encoder *encoder, const struct event *event)
{
    uint64_t located = encoder_located_stack(encoder, event->alloc.stack);
    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);

    if (event->alloc.count != 1 || event->alloc.samples != 1 || event->error.fineness)
        encoder_put_extension(encoder, buffer, event);
    mlpd_begin(buffer, MLPD_ALLOC | WITH_STACK, event->time_ns);
    mlpd_put_pointer(buffer, encoder_class(event->alloc.type));
    mlpd_put_pointer(buffer, -located);
    mlpd_put_unsigned(buffer, event->alloc.bytes);
    encoder_put_backtrace(encoder, buffer, event->alloc.stack);
}

static void read_alloc(struct log_decoder *decoder)
{
    struct event event = decoder_event(decoder, EVENT_ALLOC);
    struct event *weights = &decoder->buffer.notes[EVENT_ALLOC];

    event.alloc.count = event.alloc.samples = 1;
    if (weights->kind == EVENT_ALLOC) {
        event.alloc = weights->alloc;
        event.error = weights->error;
        *weights = (struct event){0};
    }
    event.alloc.type = take_type(decoder);

    uint64_t address = take_object(decoder);

    if (address && !decoder->mono)
        decoder->buffer.frames = log_names_id(decoder->names, ID_STACK, (uint32_t)(-address >> 3));
    event.alloc.bytes = take_unsigned(decoder);
    event.alloc.stack = take_backtrace(decoder, decoder->record & WITH_STACK);
    decoder_emit(decoder, &event);

    struct mono_objects *objects = decoder_objects(decoder);

    if (objects)
        mono_objects_add(objects, address, &event);
}

static void write_window(struct log_encoder *encoder, const struct event *event)
{
    encoder_put_extension(encoder, encoder_buffer(encoder, event), event);
}

const struct codec allocations_codec = {
    .kinds = {{EVENT_ALLOC,
               {"alloc",
                {FIELD("n", alloc.count), FIELD("samples", alloc.samples), FIELD("error", error)}},
               write_alloc,
               decoder_note},
              {EVENT_WINDOW,
               {"window",
                {FIELD("id", window.id), FIELD("n", window.number),
                 FIELD("begin_ns", window.begin_ns), FIELD("reach", window.reach)}},
               write_window},
              {EVENT_WINDOW_COUNT,
               {"windows",
                {FIELD("pid", pid), FIELD("n", windows.count),
                 FIELD("last_ns", windows.last_begin_ns), FIELD("before", windows.before),
                 FIELD("mixed", windows.have_mixed)}}},
              {EVENT_WINDOW_ID,
               {"window_id",
                {FIELD("pid", pid), FIELD("id", window_id.id), FIELD("n", window_id.count)}}}},
    .records = {{read_alloc, MLPD_ALLOC, WITH_STACK}},
};
