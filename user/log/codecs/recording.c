/* Facts about the recording: its settings, its progress and losses, warnings, and its end. */
#include "codec.h"

#define MLPD_COUNTER_DEFINITIONS 0x37
#define MLPD_COUNTER_VALUES 0x47
#define COUNTER_OWN_SECTION 0x8000
#define COUNTER_U64 4
#define COUNTER_DOUBLE 5
#define COUNTER_STRING 6
#define COUNTER_UNIT_COUNT (3U << 24)
#define COUNTER_MONOTONIC (1U << 28)
#define LOST_COUNTER "lost events"

/* The index of LOST_COUNTER, or 0 until it is defined. */
static void *new_state(void)
{
    return g_new0(uint64_t, 1);
}

static void write_settings(struct log_encoder *encoder, const struct event *event)
{
    mode_set modes = event->settings.modes;

    extension_format(encoder->extensions[EVENT_SETTINGS], event, encoder->text);
    g_string_append_printf(encoder->text, " version=%d noalloc=%d", EXTENSION_VERSION,
                           !(modes & MODE_ALLOC));
    for (unsigned i = 0; i < MODE_COUNT; i++) {
        if (modes & ~(MODE_ALLOC | MODE_CPU) & 1U << i)
            g_string_append_printf(encoder->text, " %s=1", mode_row(i)->log_key);
    }
    encoder_put_text(encoder, encoder->common, event->time_ns);
}

static void read_settings(struct log_decoder *decoder, const struct event *record)
{
    struct event event = *record;
    struct event_settings *settings = &event.settings;

    decoder->extension_version =
        g_ascii_strtoull(extension_value(decoder->text, "version"), NULL, 10);
    settings->wall_time_ms = decoder->header->wall_time_ms;
    settings->modes = (*extension_value(decoder->text, "noalloc") == '1' ? 0 : MODE_ALLOC) |
                      (settings->cpu_hz > 0 ? MODE_CPU : 0);
    for (unsigned i = 0; i < MODE_COUNT; i++) {
        if (*extension_value(decoder->text, mode_row(i)->log_key) == '1')
            settings->modes |= 1U << i & ~MODE_CPU;
    }
    decoder_emit(decoder, &event);
}

/* The counter is for the users of Mono's tools, which do not see our extension records. */
static void write_progress(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder->common;
    uint64_t *counter = encoder->state;

    encoder_put(encoder, event);
    if (!event->progress.lost)
        return;
    if (!*counter) {
        mlpd_begin(buffer, MLPD_COUNTER_DEFINITIONS, event->time_ns);
        mlpd_put_unsigned(buffer, 1);
        mlpd_put_unsigned(buffer, COUNTER_OWN_SECTION);
        mlpd_put_string(buffer, MLPD_WRITER);
        mlpd_put_string(buffer, LOST_COUNTER);
        mlpd_put_unsigned(buffer, COUNTER_U64);
        mlpd_put_unsigned(buffer, COUNTER_UNIT_COUNT);
        mlpd_put_unsigned(buffer, COUNTER_MONOTONIC);
        mlpd_put_unsigned(buffer, *counter = 1);
    }
    mlpd_begin(buffer, MLPD_COUNTER_VALUES, event->time_ns);
    mlpd_put_unsigned(buffer, *counter);
    mlpd_put_unsigned(buffer, COUNTER_U64);
    mlpd_put_unsigned(buffer, event->progress.lost);
    mlpd_put_unsigned(buffer, 0);
}

static void read_counter_definitions(struct log_decoder *decoder)
{
    for (uint64_t left = take_unsigned(decoder); left && !decoder_has_failed(decoder); left--) {
        if (take_unsigned(decoder) == COUNTER_OWN_SECTION)
            take_string(decoder);

        const char *name = take_string(decoder);

        skip_fields(decoder,
                    decoder->header->version < MLPD_FIRST_VERSION_WITH_VTABLES ? "bbb" : "uuu");

        uint64_t index = take_unsigned(decoder);

        if (decoder->mono && !strcmp(name, LOST_COUNTER)) /* ours repeats ab:progress */
            *(uint64_t *)decoder->state = index;
    }
}

static void read_counter_values(struct log_decoder *decoder)
{
    for (uint64_t index; (index = take_unsigned(decoder));) {
        struct event event = decoder_event_of(decoder, EVENT_PROGRESS, 0);
        uint64_t type = take_unsigned(decoder);

        if (type == COUNTER_DOUBLE)
            cursor_take(&decoder->buffer.records, sizeof(double));
        else if (type == COUNTER_STRING)
            skip_fields(decoder, take_byte(decoder) ? "z" : "");
        else
            event.progress.lost = take_unsigned(decoder);
        if (index == *(uint64_t *)decoder->state)
            decoder_emit(decoder, &event);
    }
}

/* The reader sends EVENT_END only if all else is whole too. */
static void read_end(struct log_decoder *decoder, G_GNUC_UNUSED const struct event *event)
{
    decoder->has_end = true;
}

const struct codec recording_codec = {
    .kinds = {{EVENT_SETTINGS,
               {"file",
                {FIELD("overhead", settings.overhead_percent), FIELD("launch", settings.is_launch),
                 FIELD("machine", settings.is_whole_machine), FIELD("hz", settings.cpu_hz),
                 FIELD("piece", settings.segment), FIELD("origin_ns", settings.origin_ns),
                 FIELD("dump", settings.is_from_dump)}},
               write_settings,
               read_settings},
              {EVENT_PROGRESS,
               {"progress",
                {FIELD("lost", progress.lost), FIELD("slots", progress.intervals),
                 FIELD("armed_ns", progress.armed_ns), FIELD("watched_ns", progress.watched_ns)}},
               write_progress},
              {EVENT_WARNING, {"warning", {FIELD("text", warning)}}},
              {EVENT_GAP, {"gap", {FIELD("text", warning)}}},
              {EVENT_COMMAND_EXIT, {"exit", {FIELD("code", command_exit)}}},
              {EVENT_END, {"end"}, .read = read_end}},
    .records = {{read_counter_definitions, MLPD_COUNTER_DEFINITIONS},
                {read_counter_values, MLPD_COUNTER_VALUES}},
    .new_state = new_state,
    .free_state = g_free,
};
