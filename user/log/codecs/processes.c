/* Processes, and the names that they have loaded. Those are tens of thousands, so many share one
 * extension record, deflated. */
#include "codec.h"

#include <zlib.h>

#define FULL_BATCH_BYTES (48U << 10)
#define MAX_NAME_BYTES (64U << 10)
#define MAX_BATCH_BYTES (128U << 10)
#define TYPE_MARK 'T'
#define METHOD_MARK 'M'

static void flush(struct log_encoder *encoder)
{
    struct batch *batch = encoder->state;

    if (!batch->bytes->len)
        return;

    struct mlpd_buffer *buffer = encoder_buffer(encoder, &batch->last);
    uLong size = compressBound(batch->bytes->len);
    g_autofree uint8_t *packed = g_malloc(size);

    if (compress2(packed, &size, (uint8_t *)batch->bytes->str, batch->bytes->len, Z_BEST_SPEED) !=
        Z_OK)
        size = 0; /* which a reader takes for damage */
    extension_format_data("loaded", packed, size, encoder->text);
    encoder_put_text(encoder, buffer, batch->last.time_ns);
    g_string_truncate(batch->bytes, 0);
}

static void write_loaded(struct log_encoder *encoder, const struct event *event)
{
    struct batch *batch = encoder->state;
    size_t length = strnlen(event->loaded.name, MAX_NAME_BYTES);

    if (event->pid != batch->last.pid || batch->bytes->len >= FULL_BATCH_BYTES)
        flush(encoder);
    batch->last = (struct event){EVENT_LOADED, event->pid, event->pid,
                                 event->time_ns ? event->time_ns : encoder->time_ns};
    g_string_append_c(batch->bytes, event->loaded.is_type ? TYPE_MARK : METHOD_MARK);
    g_string_append_len(batch->bytes, event->loaded.name, (gssize)length);
    g_string_append_c(batch->bytes, '\0');
}

static void read_loaded(struct log_decoder *decoder, const struct event *record)
{
    g_autofree char *names = g_malloc(MAX_BATCH_BYTES);
    size_t packed_size = 0;
    g_autofree uint8_t *packed = extension_data(decoder->text, &packed_size);
    uLong size = MAX_BATCH_BYTES;
    struct event event = *record;

    decoder_require(decoder, uncompress((uint8_t *)names, &size, packed, packed_size) == Z_OK &&
                                 size && !names[size - 1]);
    for (const char *entry = names; !decoder_has_failed(decoder) && entry < names + size;
         entry += strlen(entry) + 1) {
        event.loaded = (struct event_loaded){*entry == TYPE_MARK, entry + 1};
        if (*entry == TYPE_MARK || *entry == METHOD_MARK)
            decoder_emit(decoder, &event);
    }
}

/* The names so far are of the process that had its PID until now. */
static void write_process(struct log_encoder *encoder, const struct event *event)
{
    flush(encoder);
    encoder_put(encoder, event);
}

const struct codec processes_codec = {
    .kinds = {{EVENT_PROCESS,
               {"process",
                {FIELD("pid", pid), FIELD("name", process.name), FIELD("runtime", process.runtime),
                 FIELD("start", process.identity.start_ticks),
                 FIELD("program", process.identity.program), FIELD("age_ns", process.age_ns),
                 FIELD("sampled", process.is_only_sampled)}},
               write_process},
              {EVENT_HOME,
               {"home",
                {FIELD("pid", pid), FIELD("container", home.values[HOME_CONTAINER]),
                 FIELD("pod", home.values[HOME_POD]),
                 FIELD("namespace", home.values[HOME_NAMESPACE]),
                 FIELD("unit", home.values[HOME_UNIT])},
                .is_sparse = true},
               write_process},
              {EVENT_PROCESS_END, {"gone", {FIELD("pid", pid)}}, write_process},
              {EVENT_LOADED, {"loaded"}, write_loaded, read_loaded}},
    .new_state = batch_new,
    .free_state = batch_free,
    .flush = flush,
};
