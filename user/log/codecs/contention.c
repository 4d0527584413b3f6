/* Waits for locks. One for a monitor is a pair of Mono's records, after an extension record that
 * has only its type. One for any other lock is an extension record alone. */
#include "codec.h"
#include "word_keys.h"

#define MLPD_MONITOR 0x05
#define WITH_STACK 0x80
#define STEP_BITS 0x70 /* only version 13 has the step in the record's first byte */

enum step {
    CONTENDED = 1,
    ACQUIRED = 2,
};

/* thread -> the struct event of a wait that has not ended */
static void *new_state(void)
{
    return g_hash_table_new_full(hash_word, NULL, NULL, g_free);
}

static void put_step(struct mlpd_buffer *buffer, enum step step, uint64_t time_ns, uint64_t lock)
{
    mlpd_begin(buffer, MLPD_MONITOR | (step == CONTENDED ? WITH_STACK : 0), time_ns);
    mlpd_put_byte(buffer, step);
    mlpd_put_pointer(buffer, lock);
}

static void write_wait(struct log_encoder *encoder, const struct event *event)
{
    if (!event->wait.lock || event->wait.is_no_monitor) {
        encoder_put(encoder, event);
        return;
    }

    struct mlpd_buffer *buffer = encoder_sample_buffer(encoder, event);

    encoder_put_extension(
        encoder, buffer,
        &(struct event){EVENT_WAIT, .time_ns = event->time_ns, .wait.type = event->wait.type});
    put_step(buffer, CONTENDED, event->time_ns, event->wait.lock);
    encoder_put_backtrace(encoder, buffer, event->wait.stack);
    put_step(buffer, ACQUIRED, event->time_ns + event->wait.ns, event->wait.lock);
}

static void read_wait(struct log_decoder *decoder, const struct event *event)
{
    struct event wait = *event;

    wait.wait.is_no_monitor = event->wait.lock;
    (event->wait.stack || event->wait.ns ? decoder_emit : decoder_note)(decoder, &wait);
}

static void begin_wait(struct log_decoder *decoder, uint64_t address)
{
    struct event event = decoder_event(decoder, EVENT_WAIT);
    struct object_identity monitor = {address >> 3, decoder->buffer.notes[EVENT_WAIT].wait.type};

    if (decoder_objects(decoder))
        monitor = mono_objects_identify(decoder_objects(decoder), address);
    event.wait = (struct event_wait){decoder_type_or_unknown(decoder, monitor.type),
                                     take_backtrace(decoder, decoder->record & WITH_STACK),
                                     .lock = monitor.number};
    g_hash_table_insert(decoder->state, GSIZE_TO_POINTER(decoder->buffer.thread),
                        g_memdup2(&event, sizeof(event)));
}

static void end_wait(struct log_decoder *decoder)
{
    g_autofree struct event *event = NULL;
    uint64_t end_ns = decoder->buffer.time_ns;

    skip_fields(decoder, decoder->record & WITH_STACK ? "#*m" : "");
    if (!g_hash_table_steal_extended(decoder->state, GSIZE_TO_POINTER(decoder->buffer.thread), NULL,
                                     (void **)&event))
        return;
    event->wait.ns = end_ns - MIN(event->time_ns, end_ns);
    decoder_emit(decoder, event);
}

static void read_monitor(struct log_decoder *decoder)
{
    bool is_old = decoder->header->version == 13;
    unsigned step = is_old ? decoder->record >> 4 & 3 : take_byte(decoder);
    uint64_t address = take_object(decoder);

    decoder_require(decoder, is_old || !(decoder->record & STEP_BITS));
    if (step == CONTENDED)
        begin_wait(decoder, address);
    else
        end_wait(decoder);
}

const struct codec contention_codec = {
    .kinds = {{EVENT_WAIT,
               {"wait",
                {FIELD("type", wait.type), FIELD("stack", wait.stack), FIELD("ns", wait.ns),
                 FIELD("lock", wait.lock)},
                .is_sparse = true},
               write_wait,
               read_wait},
              {EVENT_HOLDER,
               {"holder",
                {FIELD("type", wait.type), FIELD("stack", wait.stack), FIELD("ns", wait.ns),
                 FIELD("lock", wait.lock), FIELD("over_ns", wait.over_ns),
                 FIELD("activity", wait.activity)}}}},
    .records = {{read_monitor, MLPD_MONITOR, WITH_STACK | STEP_BITS}},
    .new_state = new_state,
    .free_state = (GDestroyNotify)g_hash_table_unref,
};
