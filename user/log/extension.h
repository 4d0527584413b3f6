/* What MLPD has no record for travels as the text "ab:KIND key=value ...", in a record that Mono's
 * decoders pass over. Readers ignore kinds and keys that they do not know. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define EXTENSION_PREFIX "ab:"
/* Rises only when an older reader would misread a log. */
#define EXTENSION_VERSION 2
#define MAX_FIELDS 12

enum field_type {
    FIELD_U64,
    FIELD_INT, /* any 32 bits */
    FIELD_BYTE,
    FIELD_BOOL,
    FIELD_DOUBLE,
    FIELD_TEXT,
    FIELD_ERROR,
};

struct field {
    const char *key;
    size_t offset;
    enum field_type type;
};

/* clang-format off */
#define FIELD(key, member) {key, offsetof(struct event, member), _Generic((struct event){0}.member, \
    uint64_t: FIELD_U64, int: FIELD_INT, unsigned: FIELD_INT, bool: FIELD_BOOL, \
    uint8_t: FIELD_BYTE, double: FIELD_DOUBLE, const char *: FIELD_TEXT, \
    struct event_error: FIELD_ERROR)}
/* clang-format on */

/* The writer and the reader share this one description. Released keys keep their meaning. */
struct extension {
    const char *name;
    struct field fields[MAX_FIELDS + 1];
    bool is_sparse; /* fields that are 0 or empty are left out */
};

/* Replaces `text`. */
void extension_format(const struct extension *extension, const struct event *event, GString *text);

/* Whether `text`, which has the prefix, is such a record. */
bool extension_matches(const struct extension *extension, const char *text);

/* Fills in its fields. A key that is missing gives 0 or "". Strings go to `strings`. */
void extension_parse(const struct extension *extension, const char *text, struct event *event,
                     GStringChunk *strings);

/* Where the value of `key` starts, or "". It ends at a space. */
const char *extension_value(const char *text, const char *key);

/* Events that are too many for a record each share one, whose key `data` has base64. The caller
 * frees the result. */
void extension_format_data(const char *name, const void *bytes, size_t size, GString *text);
uint8_t *extension_data(const char *text, size_t *size);
