#include "span_batch.h"

#include <allocbpf/cursor.h>

#define STATE_MASK 0x0f
#define IS_CONTINUED 0x10

static void put(GString *bytes, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(bytes, (char)(number | 0x80));
    g_string_append_c(bytes, (char)number);
}

/* The sign is in the lowest bit. */
static void put_change(GString *bytes, uint64_t old, uint64_t new)
{
    put(bytes, (new - old) << 1 ^ -((new - old) >> 63));
}

static uint64_t take_change(struct cursor *bytes, uint64_t old)
{
    uint64_t number = cursor_uleb(bytes);

    return old + (number >> 1 ^ -(number & 1));
}

void span_batch_add(struct span_batch *batch, const struct event *event)
{
    const struct event_span *span = &event->span;
    GString *bytes = batch->bytes;

    put(bytes, span->state | (span->is_continued ? IS_CONTINUED : 0));
    put_change(bytes, event_thread(&batch->last), event_thread(event));
    put_change(bytes, batch->last.time_ns + batch->last.span.ns, event->time_ns + span->ns);
    put(bytes, span->ns);
    if (span->state == SPAN_RUNNING || span->state == SPAN_CORE)
        put(bytes, span->cpu);
    if (span->state == SPAN_CORE) {
        put(bytes, span->busy_ns);
    } else if (span->state >= SPAN_LOCK) {
        put(bytes, span->stack);
        put_change(bytes, event->tid, span->waker);
    }
    batch->last = *event;
}

void span_batch_take(struct span_batch *batch, GString *text)
{
    g_autofree char *encoded =
        g_base64_encode((const uint8_t *)batch->bytes->str, batch->bytes->len);

    g_string_append(g_string_assign(text, SPAN_BATCH_PREFIX), encoded);
    g_string_truncate(batch->bytes, 0);
    batch->last = (struct event){0};
}

static struct event take_span(struct cursor *bytes, const struct event *last)
{
    uint64_t flags = cursor_uleb(bytes), thread = take_change(bytes, event_thread(last));
    uint64_t end_ns = take_change(bytes, last->time_ns + last->span.ns), ns = cursor_uleb(bytes);
    struct event event = {
        EVENT_SPAN, (uint32_t)(thread >> 32), (uint32_t)thread, end_ns - ns,
        .span = {flags & STATE_MASK, .ns = ns, .is_continued = flags & IS_CONTINUED}};
    struct event_span *span = &event.span;

    if (span->state == SPAN_RUNNING || span->state == SPAN_CORE)
        span->cpu = (uint32_t)cursor_uleb(bytes);
    if (span->state == SPAN_CORE) {
        span->busy_ns = cursor_uleb(bytes);
    } else if (span->state >= SPAN_LOCK) {
        span->stack = (uint32_t)cursor_uleb(bytes);
        span->waker = (uint32_t)take_change(bytes, event.tid);
    }
    bytes->failed |=
        span->state > SPAN_CORE || span->cpu >= MAX_CORES || ns > end_ns || span->busy_ns > ns;
    return event;
}

bool span_batch_read(const char *text, struct event_sink sink)
{
    gsize size = 0;
    g_autofree char *value =
        g_strndup(text + strlen(SPAN_BATCH_PREFIX), strcspn(text + strlen(SPAN_BATCH_PREFIX), " "));
    g_autofree uint8_t *decoded = g_base64_decode(value, &size);
    struct cursor bytes = cursor_over(decoded, size);

    for (struct event event = {0}; cursor_left(&bytes);) {
        event = take_span(&bytes, &event);
        if (!bytes.failed)
            event_emit(sink, &event);
    }
    return !bytes.failed;
}
