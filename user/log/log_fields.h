/* For the files that decode records: their fields, and the way out for their events. */
#pragma once

#include "log_records.h"

#define FIRST_VERSION_WITH_VTABLES 15

static inline uint64_t take_pointer(struct log_buffer *buffer)
{
    return buffer->pointer_base + (uint64_t)cursor_sleb(&buffer->records);
}

static inline uint64_t take_object(struct log_buffer *buffer)
{
    return (buffer->object_base + (uint64_t)cursor_sleb(&buffer->records)) << 3;
}

static inline uint32_t take_type(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    uint64_t type = take_pointer(buffer);

    return decoder->header->version < FIRST_VERSION_WITH_VTABLES
               ? log_names_class(decoder->names, type)
               : log_names_vtable(decoder->names, type);
}

static inline uint64_t take_method(struct log_buffer *buffer)
{
    return buffer->method += (uint64_t)cursor_sleb(&buffer->records);
}

static inline void skip_field(struct log_buffer *buffer, char field)
{
    if (field == 'b')
        cursor_take(&buffer->records, 1);
    else if (field == 'z')
        cursor_string(&buffer->records);
    else if (field == 'm')
        take_method(buffer);
    else
        cursor_uleb(&buffer->records);
}

/* In `fields`, b is a byte, u and s are numbers, m is a method and z a string. # is a count, for
 * all that follows the *. */
static inline void skip_fields(struct log_buffer *buffer, const char *fields)
{
    uint64_t count = 0;

    for (; *fields && *fields != '*'; fields++) {
        if (*fields == '#')
            count = cursor_uleb(&buffer->records);
        else
            skip_field(buffer, *fields);
    }
    for (; count && !buffer->records.failed; count--) {
        for (const char *field = fields + 1; *field; field++)
            skip_field(buffer, *field);
    }
}

static inline struct event event_in(const struct log_buffer *buffer, enum event_kind kind,
                                    uint64_t thread)
{
    return (struct event){kind, (uint32_t)(thread >> 32), (uint32_t)thread, buffer->time_ns};
}

static inline void emit(const struct log_decoder *decoder, const struct log_buffer *buffer,
                        const struct event *event)
{
    if (buffer->records.failed)
        return;
    if (decoder->mono)
        mono_log_emit(decoder->mono, event);
    else
        event_emit(decoder->options->sink, event);
}

/* NULL in a log of ours, which tells of no one object, and for a record that makes no sense. */
static inline struct mono_objects *objects_of(const struct log_decoder *decoder,
                                              const struct log_buffer *buffer)
{
    return decoder->mono && !buffer->records.failed ? mono_log_objects(decoder->mono) : NULL;
}
