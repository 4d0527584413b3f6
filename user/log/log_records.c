#include "log_records.h"

#include "codecs/codec.h"

struct log_records {
    void *states[CODEC_COUNT];
    struct {
        void (*read)(struct log_decoder *decoder);
        void *state;
    } readers[UINT8_MAX + 1]; /* by a record's first byte */
    GStringChunk *strings;
};

struct log_records *log_records_new(void)
{
    struct log_records *records = g_new0(struct log_records, 1);

    records->strings = g_string_chunk_new(1024);
    codec_states_init(records->states);
    for (size_t i = 0; i < CODEC_COUNT; i++) {
        for (const struct record_codec *row = codecs[i]->records; row && row->read; row++) {
            for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
                if ((byte & ~row->flags) != row->record)
                    continue;
                records->readers[byte].read = row->read;
                records->readers[byte].state = records->states[i];
            }
        }
    }
    return records;
}

void log_records_free(struct log_records *records)
{
    codec_states_clear(records->states);
    g_string_chunk_free(records->strings);
    g_free(records);
}

static void read_extension(struct log_records *records, struct log_decoder *decoder,
                           const struct kind_codec *row)
{
    struct event event = decoder_event(decoder, row->kind);

    extension_parse(&row->extension, decoder->text, &event, records->strings);

    struct event_site site = event_site(&event);

    if (event_traits(row->kind)->type_at)
        site.type = log_names_class(decoder->names, site.type);
    site.stack = log_names_id(decoder->names, ID_STACK, site.stack);
    event_set_site(&event, site);
    (row->read ? row->read : decoder_emit)(decoder, &event);
}

/* Returns false, and takes nothing, if the root region is a real one. */
static bool take_extension(struct log_records *records, struct log_decoder *decoder)
{
    struct cursor start = decoder->buffer.records;

    skip_fields(decoder, "su");

    uint8_t source = take_byte(decoder);

    take_pointer(decoder);
    decoder->text = take_string(decoder);
    if (source || !g_str_has_prefix(decoder->text, EXTENSION_PREFIX)) {
        decoder->buffer.records = start;
        return false;
    }
    for (size_t i = 0; i < CODEC_COUNT; i++) {
        for (const struct kind_codec *row = codecs[i]->kinds; kind_codec_is_row(row); row++) {
            if (extension_matches(&row->extension, decoder->text)) {
                decoder->state = records->states[i];
                read_extension(records, decoder, row);
                return true;
            }
        }
    }
    return true;
}

static void begin_monos_log(struct log_decoder *decoder)
{
    const struct log_header *header = decoder->header;
    mode_set modes = 0;

    for (size_t i = 0; i < CODEC_COUNT; i++) {
        if (codecs[i]->mono_option && mono_log_has_option(header, codecs[i]->mono_option))
            modes |= event_traits(codecs[i]->kinds->kind)->mode;
    }
    decoder->mono =
        mono_log_new(header, header->time_ns ? header->time_ns : decoder->buffer.time_ns, modes,
                     decoder->catalog, decoder->names, decoder->sink);
}

bool log_records_read(struct log_records *records, struct log_decoder *decoder)
{
    struct log_buffer *buffer = &decoder->buffer;

    if (!decoder->header->is_ours && !decoder->mono)
        begin_monos_log(decoder);
    buffer->thread = decoder_thread(decoder, buffer->thread);
    while (cursor_left(&buffer->records)) {
        uint8_t record = decoder->record = take_byte(decoder);

        buffer->time_ns += take_unsigned(decoder);
        if (record == MLPD_ROOT_REGION && take_extension(records, decoder))
            continue;
        decoder->state = records->readers[record].state;
        if (records->readers[record].read)
            records->readers[record].read(decoder);
        else
            decoder_require(decoder, false);
    }
    if (!decoder_has_failed(decoder))
        decoder->latest_ns = MAX(decoder->latest_ns, buffer->time_ns);
    g_string_chunk_clear(records->strings);
    return !decoder_has_failed(decoder);
}
