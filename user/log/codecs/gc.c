/* GCs: their steps and causes, the heap's size, large objects, and what became of objects. */
#include "codec.h"

#define MLPD_GC 0x11
#define MLPD_HEAP_SIZE 0x21
#define MLPD_MOVES 0x31

static const uint8_t steps[] = {
    [GC_PAUSE_BEGIN] = 6, [GC_COLLECTION_BEGIN] = 0, [GC_COLLECTION_END] = 5, [GC_PAUSE_END] = 9};

static void write_gc(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);

    mlpd_begin(buffer, MLPD_GC, event->time_ns);
    mlpd_put_byte(buffer, steps[event->gc.step]);
    mlpd_put_byte(buffer, (uint8_t)event->gc.generation);
}

static void read_gc(struct log_decoder *decoder)
{
    struct event event = decoder_event(decoder, EVENT_GC);
    uint8_t step = take_byte(decoder);

    event.gc.generation = take_byte(decoder);
    for (; event.gc.step < G_N_ELEMENTS(steps); event.gc.step++) {
        if (steps[event.gc.step] == step)
            decoder_emit(decoder, &event);
    }
}

static void write_heap_size(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);

    mlpd_begin(buffer, MLPD_HEAP_SIZE, event->time_ns);
    mlpd_put_unsigned(buffer, event->heap_bytes);
}

static void read_heap_size(struct log_decoder *decoder)
{
    struct event event = decoder_event(decoder, EVENT_HEAP_SIZE);

    event.heap_bytes = take_unsigned(decoder);
    decoder_emit(decoder, &event);
}

static void read_moves(struct log_decoder *decoder)
{
    for (uint64_t left = take_unsigned(decoder) / 2; left && !decoder_has_failed(decoder); left--) {
        uint64_t from = take_object(decoder), to = take_object(decoder);

        if (decoder_objects(decoder))
            mono_objects_move(decoder_objects(decoder), from, to);
    }
}

static void read_outcome(struct log_decoder *decoder, const struct event *event)
{
    if ((unsigned)event->outcome.outcome < OUTCOME_COUNT)
        decoder_emit(decoder, event);
}

const struct codec gc_codec = {
    .kinds = {{EVENT_GC, .write = write_gc},
              {EVENT_HEAP_SIZE, .write = write_heap_size},
              {EVENT_GC_CAUSE,
               {"cause",
                {FIELD("generation", cause.generation), FIELD("stack", cause.stack),
                 FIELD("reason", cause.reason)}}},
              {EVENT_LARGE,
               {"large",
                {FIELD("type", alloc.type), FIELD("stack", alloc.stack),
                 FIELD("bytes", alloc.bytes), FIELD("n", alloc.count),
                 FIELD("samples", alloc.samples)}}},
              {EVENT_OUTCOME,
               {"fate",
                {FIELD("is", outcome.outcome), FIELD("type", outcome.objects.type),
                 FIELD("stack", outcome.objects.stack), FIELD("bytes", outcome.objects.bytes),
                 FIELD("n", outcome.objects.count), FIELD("samples", outcome.objects.samples),
                 FIELD("live", outcome.was_live), FIELD("generation", outcome.generation),
                 FIELD("age_ns", outcome.age_ns)}},
               .read = read_outcome}},
    .records = {{read_gc, MLPD_GC}, {read_heap_size, MLPD_HEAP_SIZE}, {read_moves, MLPD_MOVES}},
};
