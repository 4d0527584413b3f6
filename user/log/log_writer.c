#include "log_writer.h"

#include "codecs/codec.h"
#include "gzip.h"
#include "word_keys.h"
#include "write_queue.h"

struct log_writer {
    struct write_queue *queue;
    struct gzip *gzip; /* or NULL */
    struct log_encoder encoder;
    void *states[CODEC_COUNT];
    struct {
        void (*write)(struct log_encoder *encoder, const struct event *event);
        void *state;
    } kinds[EVENT_KIND_COUNT];
};

struct log_writer *log_writer_new(int fd, bool is_compressed)
{
    struct log_writer *writer = g_new0(struct log_writer, 1);

    writer->queue = write_queue_new(fd);
    /* One member with flushes inside, since Mono's library stops after the first member. */
    writer->gzip = is_compressed ? gzip_new() : NULL;
    writer->encoder = (struct log_encoder){
        .text = g_string_new(NULL),
        .common = mlpd_buffer_new(0),
        .threads = g_tree_new_full(compare_words, NULL, NULL, (GDestroyNotify)mlpd_buffer_free),
        .sealed = g_byte_array_new(),
        .stacks = stack_tree_new(),
        .stack_marks = g_array_new(false, true, sizeof(struct stack_marks)),
    };
    codec_states_init(writer->states);
    for (size_t i = 0; i < CODEC_COUNT; i++) {
        for (const struct kind_codec *row = codecs[i]->kinds; kind_codec_is_row(row); row++) {
            if (writer->kinds[row->kind].write)
                continue;
            writer->kinds[row->kind].write = row->write ? row->write : encoder_put;
            writer->kinds[row->kind].state = writer->states[i];
            writer->encoder.extensions[row->kind] = &row->extension;
        }
    }
    return writer;
}

void log_writer_free(struct log_writer *writer)
{
    if (!writer)
        return;
    codec_states_clear(writer->states);
    g_array_unref(writer->encoder.stack_marks);
    stack_tree_free(writer->encoder.stacks);
    g_byte_array_unref(writer->encoder.sealed);
    g_tree_unref(writer->encoder.threads);
    mlpd_buffer_free(writer->encoder.common);
    g_string_free(writer->encoder.text, true);
    gzip_free(writer->gzip);
    write_queue_free(writer->queue);
    g_free(writer);
}

struct write_queue *log_writer_queue(const struct log_writer *writer)
{
    return writer->queue;
}

static void write_sealed(struct log_writer *writer, enum gzip_flush flush)
{
    const GByteArray *bytes = writer->encoder.sealed;

    if (writer->gzip && !write_queue_errno(writer->queue))
        bytes = gzip_add(writer->gzip, bytes->data, bytes->len, flush);
    write_queue_add(writer->queue, bytes->data, bytes->len);
    g_byte_array_set_size(writer->encoder.sealed, 0);
}

static void put(struct log_writer *writer, const struct event *event)
{
    writer->encoder.state = writer->kinds[event->kind].state;
    if (writer->kinds[event->kind].write)
        writer->kinds[event->kind].write(&writer->encoder, event);
}

/* The event vouches for all that came before it, so it follows all that in the file. */
static void put_milestone(struct log_writer *writer, const struct event *event)
{
    struct log_encoder *encoder = &writer->encoder;

    for (size_t i = 0; i < CODEC_COUNT; i++) {
        encoder->state = writer->states[i];
        if (codecs[i]->flush)
            codecs[i]->flush(encoder);
    }
    encoder_seal_all(encoder);
    put(writer, event);
    mlpd_begin(encoder->common, MLPD_SYNC_POINT, event->time_ns);
    mlpd_put_byte(encoder->common, 0);
    encoder_seal_all(encoder);
    write_sealed(writer, event->kind == EVENT_END ? GZIP_LAST : GZIP_FLUSH);
}

static void consume(void *consumer, const struct event *event)
{
    struct log_writer *writer = consumer;

    writer->encoder.time_ns = MAX(writer->encoder.time_ns, event->time_ns);
    if (event->kind == EVENT_SETTINGS)
        mlpd_append_header(writer->encoder.sealed, event);
    if (event->kind == EVENT_SETTINGS || event->kind == EVENT_PROGRESS || event->kind == EVENT_END)
        put_milestone(writer, event);
    else
        put(writer, event);
    if (writer->encoder.sealed->len)
        write_sealed(writer, GZIP_MORE);
}

struct event_sink log_writer_sink(struct log_writer *writer)
{
    return (struct event_sink){consume, writer};
}
