/* What codecs read with: the fields of MLPD's versions 13 to 17, and the way out for events. A
 * record that makes no sense fails the cursor, and then no event leaves. */
#pragma once

#include "backtrace_memo.h"
#include "mlpd.h"
#include "mono/mono_log.h"
#include "shadow_stack.h"

typedef struct log_decoder LogDecoder;

struct log_buffer {
    struct cursor records;
    uint64_t time_ns, pointer_base, object_base, thread, method;

    /* What its extension records have said of later records. */
    uint32_t labels;
    uint32_t frames;                      /* the next stack, with its locations */
    struct event notes[EVENT_KIND_COUNT]; /* all zeros if there is none of that kind */
};

struct log_decoder {
    void *state;      /* of the codec that is called */
    uint8_t record;   /* the first byte of the one that is being read */
    const char *text; /* of an extension record */
    struct log_buffer buffer;

    const struct log_header *header;
    struct catalog *catalog;
    struct event_sink sink;
    char *(*respell)(const char *name, bool *is_wrapper);
    struct log_names *names;
    struct mono_log *mono; /* NULL in a log of ours */
    struct shadow_stack *calls;
    uint64_t extension_version, latest_ns;
    bool has_end;
    struct log_stack stack;
    struct backtrace_memo memo;
};

/* The arguments must outlive the result, which the caller owns. */
struct log_decoder *decoder_new(const struct log_header *header, struct catalog *catalog,
                                struct event_sink sink, char *(*respell)(const char *, bool *));
void decoder_free(struct log_decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogDecoder, decoder_free)

static inline bool decoder_has_failed(const struct log_decoder *decoder)
{
    return decoder->buffer.records.failed;
}

static inline void decoder_require(struct log_decoder *decoder, bool makes_sense)
{
    decoder->buffer.records.failed |= !makes_sense;
}

static inline uint8_t take_byte(struct log_decoder *decoder)
{
    return (uint8_t)cursor_uint(&decoder->buffer.records, 1);
}

static inline uint64_t take_unsigned(struct log_decoder *decoder)
{
    return cursor_uleb(&decoder->buffer.records);
}

static inline const char *take_string(struct log_decoder *decoder)
{
    return cursor_string(&decoder->buffer.records);
}

static inline uint64_t take_pointer(struct log_decoder *decoder)
{
    return decoder->buffer.pointer_base + (uint64_t)cursor_sleb(&decoder->buffer.records);
}

static inline uint64_t take_object(struct log_decoder *decoder)
{
    return (decoder->buffer.object_base + (uint64_t)cursor_sleb(&decoder->buffer.records)) << 3;
}

static inline uint64_t take_method(struct log_decoder *decoder)
{
    return decoder->buffer.method += (uint64_t)cursor_sleb(&decoder->buffer.records);
}

static inline uint32_t take_type(struct log_decoder *decoder)
{
    return decoder->header->version < MLPD_FIRST_VERSION_WITH_VTABLES
               ? log_names_class(decoder->names, take_pointer(decoder))
               : log_names_vtable(decoder->names, take_pointer(decoder));
}

/* In `fields`, b is a byte, u and s are numbers, m is a method and z a string. # is a count, for
 * all that follows the *. */
void skip_fields(struct log_decoder *decoder, const char *fields);

/* A count and that many methods. The result is valid until the next. */
struct log_stack *take_methods(struct log_decoder *decoder, bool is_innermost_first);

/* The stack of a record, which may have no backtrace. */
uint32_t take_backtrace(struct log_decoder *decoder, bool has_one);

/* `stack` is what the record has. Returns the same with its locations, if the log has those. */
uint32_t decoder_locate(struct log_decoder *decoder, uint32_t stack);

/* `type`, or if that is 0 the one called NAME_UNKNOWN. */
uint32_t decoder_type_or_unknown(const struct log_decoder *decoder, uint32_t type);

/* As event_thread has it. */
static inline uint64_t decoder_thread(const struct log_decoder *decoder, uint64_t thread_in_file)
{
    return decoder->mono ? mono_log_thread(decoder->mono, thread_in_file) : thread_in_file;
}

/* With the record's time and labels, and that thread or else the buffer's. */
static inline struct event decoder_event_of(const struct log_decoder *decoder, enum event_kind kind,
                                            uint64_t thread)
{
    return (struct event){
        kind, (uint32_t)(thread >> 32), (uint32_t)thread, decoder->buffer.time_ns,
        .labels = event_traits(kind)->flags & EVENT_IS_ACTIVITY ? decoder->buffer.labels : 0};
}

static inline struct event decoder_event(const struct log_decoder *decoder, enum event_kind kind)
{
    return decoder_event_of(decoder, kind, decoder->buffer.thread);
}

static inline void decoder_emit(struct log_decoder *decoder, const struct event *event)
{
    if (decoder_has_failed(decoder))
        return;
    if (decoder->mono)
        mono_log_emit(decoder->mono, event);
    else
        event_emit(decoder->sink, event);
}

/* Keeps an extension record's event in `notes`, for the record that it completes. */
void decoder_note(struct log_decoder *decoder, const struct event *event);

/* NULL in a log of ours, which tells of no one object, and for a record that makes no sense. */
static inline struct mono_objects *decoder_objects(const struct log_decoder *decoder)
{
    return decoder->mono && !decoder_has_failed(decoder) ? mono_log_objects(decoder->mono) : NULL;
}
