/* The timeline. Spans are too many for a record each, so many share one extension record. */
#include "codec.h"

#define FULL_BATCH_BYTES (4U << 10)
#define STATE_MASK 0x0f
#define IS_CONTINUED 0x10
#define HAS_LABELS 0x20

/* The sign is in the lowest bit. */
static void put_change(GString *bytes, uint64_t old, uint64_t new)
{
    mlpd_append_unsigned(bytes, (new - old) << 1 ^ -((new - old) >> 63));
}

static uint64_t take_change(struct cursor *bytes, uint64_t old)
{
    uint64_t number = cursor_uleb(bytes);

    return old + (number >> 1 ^ -(number & 1));
}

static void flush(struct log_encoder *encoder)
{
    struct batch *batch = encoder->state;

    if (!batch->bytes->len)
        return;
    extension_format_data("spans", batch->bytes->str, batch->bytes->len, encoder->text);
    encoder_put_text(encoder, encoder_common(encoder), encoder->time_ns);
    *batch = (struct batch){g_string_truncate(batch->bytes, 0)};
}

static void write_span(struct log_encoder *encoder, const struct event *event)
{
    struct batch *batch = encoder->state;
    const struct event_span *span = &event->span;
    GString *bytes = batch->bytes;

    encoder_spell_stack(encoder, span->stack);
    mlpd_append_unsigned(bytes, span->state | (span->is_continued ? IS_CONTINUED : 0) |
                                    (event->labels ? HAS_LABELS : 0));
    put_change(bytes, event_thread(&batch->last), event_thread(event));
    put_change(bytes, batch->last.time_ns + batch->last.span.ns, event->time_ns + span->ns);
    mlpd_append_unsigned(bytes, span->ns);
    if (event->labels)
        mlpd_append_unsigned(bytes, event->labels);
    if (span->state == SPAN_RUNNING || span->state == SPAN_CORE)
        mlpd_append_unsigned(bytes, span->cpu);
    if (span->state == SPAN_CORE) {
        mlpd_append_unsigned(bytes, span->busy_ns);
    } else if (span->state >= SPAN_LOCK) {
        mlpd_append_unsigned(bytes, span->stack);
        put_change(bytes, event->tid, span->waker);
    }
    batch->last = *event;
    if (bytes->len >= FULL_BATCH_BYTES)
        flush(encoder);
}

static struct event take_span(const struct log_names *names, struct cursor *bytes,
                              const struct event *last)
{
    uint64_t flags = cursor_uleb(bytes), thread = take_change(bytes, event_thread(last));
    uint64_t end_ns = take_change(bytes, last->time_ns + last->span.ns), ns = cursor_uleb(bytes);
    struct event event = {
        EVENT_SPAN, (uint32_t)(thread >> 32), (uint32_t)thread, end_ns - ns,
        .span = {flags & STATE_MASK, .ns = ns, .is_continued = flags & IS_CONTINUED}};
    struct event_span *span = &event.span;

    if (flags & HAS_LABELS)
        event.labels = log_names_id(names, ID_LABELS, (uint32_t)cursor_uleb(bytes));
    if (span->state == SPAN_RUNNING || span->state == SPAN_CORE)
        span->cpu = (uint32_t)cursor_uleb(bytes);
    if (span->state == SPAN_CORE) {
        span->busy_ns = cursor_uleb(bytes);
    } else if (span->state >= SPAN_LOCK) {
        span->stack = log_names_id(names, ID_STACK, (uint32_t)cursor_uleb(bytes));
        span->waker = (uint32_t)take_change(bytes, event.tid);
    }
    bytes->failed |=
        span->state > SPAN_CORE || span->cpu >= MAX_CORES || ns > end_ns || span->busy_ns > ns;
    return event;
}

static void read_spans(struct log_decoder *decoder, G_GNUC_UNUSED const struct event *record)
{
    size_t size = 0;
    g_autofree uint8_t *data = extension_data(decoder->text, &size);
    struct cursor bytes = cursor_over(data, size);

    for (struct event event = {0}; cursor_left(&bytes);) {
        event = take_span(decoder->names, &bytes, &event);
        decoder_require(decoder, !bytes.failed);
        decoder_emit(decoder, &event);
    }
}

const struct codec timeline_codec = {
    .kinds = {{EVENT_SPAN, {"spans"}, write_span, read_spans},
              {EVENT_WINDOW_END,
               {"ended", {FIELD("id", window.id), FIELD("begin_ns", window.begin_ns)}}}},
    .new_state = batch_new,
    .free_state = batch_free,
    .flush = flush,
};
