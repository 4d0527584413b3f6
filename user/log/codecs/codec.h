/* A codec is all that a log holds of one feature, for both writing and reading: its extension
 * records, and Mono's own. To add one, write NAME.c here with a NAME_codec, and give it a row. */
#pragma once

#include "log_decoder.h"
#include "log_encoder.h"

#define MAX_CODEC_ROWS 15

/* The reader tries extension records in this order, so the most frequent come first. */
#define CODEC_ROWS(ROW)                                                                            \
    ROW(allocations)                                                                               \
    ROW(calls)                                                                                     \
    ROW(ids)                                                                                       \
    ROW(exceptions)                                                                                \
    ROW(contention)                                                                                \
    ROW(gc)                                                                                        \
    ROW(code)                                                                                      \
    ROW(timeline)                                                                                  \
    ROW(requests)                                                                                  \
    ROW(blocked)                                                                                   \
    ROW(memory)                                                                                    \
    ROW(snapshots)                                                                                 \
    ROW(processes)                                                                                 \
    ROW(recording)                                                                                 \
    ROW(skipped)

/* A kind of event. If it has several rows, the first writes it. */
struct kind_codec {
    enum event_kind kind;
    struct extension extension;                                            /* may have no name */
    void (*write)(struct log_encoder *encoder, const struct event *event); /* NULL: encoder_put */
    /* Gets the extension record's fields, with the catalog's type and stack. NULL: decoder_emit. */
    void (*read)(struct log_decoder *decoder, const struct event *event);
};

/* One of Mono's records. */
struct record_codec {
    void (*read)(struct log_decoder *decoder); /* all that follows its time */
    unsigned record;                           /* its first byte */
    unsigned flags;                            /* bits that may be set in that too */
};

struct codec {
    /* Both end in a row of zeros. */
    struct kind_codec kinds[MAX_CODEC_ROWS + 1];
    struct record_codec records[MAX_CODEC_ROWS + 1];

    /* The option of Mono's profiler that turns on the mode of its first kind, or NULL. */
    const char *mono_option;

    /* For each log that is written or read. They may be NULL. */
    void *(*new_state)(void);
    GDestroyNotify free_state;
    void (*flush)(struct log_encoder *encoder); /* writes what it has held back */
};

static inline bool kind_codec_is_row(const struct kind_codec *row)
{
    return row->extension.name || row->write;
}

#define AS_DECLARATION(name) extern const struct codec name##_codec;
#define AS_ADDRESS(name) &name##_codec,
CODEC_ROWS(AS_DECLARATION)
static const struct codec *const codecs[] = {CODEC_ROWS(AS_ADDRESS)};
#define CODEC_COUNT G_N_ELEMENTS(codecs)

static inline void codec_states_init(void *states[static CODEC_COUNT])
{
    for (size_t i = 0; i < CODEC_COUNT; i++)
        states[i] = codecs[i]->new_state ? codecs[i]->new_state() : NULL;
}

static inline void codec_states_clear(void *states[static CODEC_COUNT])
{
    for (size_t i = 0; i < CODEC_COUNT; i++) {
        if (states[i])
            codecs[i]->free_state(states[i]);
    }
}
