/* Throws. Each is Mono's record, after an extension record for its type. In Mono's own logs the
 * type is that of the object that was allocated at its address. */
#include "codec.h"

#define MLPD_THROW 0x04
#define MLPD_CLAUSE 0x14
#define WITH_STACK 0x80

static void write_throws(struct log_encoder *encoder, const struct event *event)
{
    for (uint64_t i = 0; i < event->alloc.count; i++) {
        struct mlpd_buffer *buffer = encoder_sample_buffer(encoder, event);

        encoder_put_extension(encoder, buffer, event);
        mlpd_begin(buffer, MLPD_THROW | WITH_STACK, event->time_ns);
        mlpd_put_pointer(buffer, 0); /* no one object */
        encoder_put_backtrace(encoder, buffer, event->alloc.stack);
    }
}

static void read_throw(struct log_decoder *decoder)
{
    struct event event = decoder_event(decoder, EVENT_THROW);
    uint64_t address = take_object(decoder);
    const struct mono_objects *objects = decoder_objects(decoder);
    uint32_t type = objects ? mono_objects_type_at(objects, address)
                            : decoder->buffer.notes[EVENT_THROW].alloc.type;

    event.alloc = (struct event_alloc){decoder_type_or_unknown(decoder, type),
                                       take_backtrace(decoder, decoder->record & WITH_STACK),
                                       .count = 1, .samples = 1};
    decoder_emit(decoder, &event);
}

static void skip_clause(struct log_decoder *decoder)
{
    skip_fields(decoder, decoder->header->version == 13 ? "bum" : "bums");
}

const struct codec exceptions_codec = {
    .kinds = {{EVENT_THROW, {"throw", {FIELD("type", alloc.type)}}, write_throws, decoder_note}},
    .records = {{read_throw, MLPD_THROW, WITH_STACK}, {skip_clause, MLPD_CLAUSE}},
    .mono_option = "exception",
};
