#include "extension.h"

#include <inttypes.h>

/* In base64, unless there is none. */
static void format_error(const struct event_error *error, GString *text)
{
    g_autofree char *encoded =
        g_base64_encode((const guchar *)error, error->fineness ? sizeof(*error) : 0);

    g_string_append(text, encoded);
}

static void parse_error(const char *text, struct event_error *error)
{
    g_autofree char *value = g_strndup(text, strcspn(text, " "));
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(value, &size);

    *error = (struct event_error){0};
    if (size != sizeof(*error))
        return;
    memcpy(error, bytes, offsetof(struct event_error, is_stack_guessed));
    error->is_stack_guessed = bytes[offsetof(struct event_error, is_stack_guessed)];
}

static void format_field(const struct field *field, const struct event *event, GString *text)
{
    const void *value = (const char *)event + field->offset;
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append_printf(text, " %s=", field->key);
    switch (field->type) {
    case FIELD_U64:
        g_string_append_printf(text, "%" PRIu64, *(const uint64_t *)value);
        break;
    case FIELD_INT:
        g_string_append_printf(text, "%d", *(const int *)value);
        break;
    case FIELD_BYTE:
    case FIELD_BOOL:
        g_string_append_printf(text, "%u", *(const uint8_t *)value);
        break;
    case FIELD_DOUBLE:
        g_string_append(text, g_ascii_dtostr(number, sizeof(number), *(const double *)value));
        break;
    case FIELD_TEXT:
        g_string_append_uri_escaped(text, *(const char *const *)value, "/:,()", false);
        break;
    case FIELD_ERROR:
        format_error(value, text);
        break;
    }
}

void extension_format(const struct extension *extension, const struct event *event, GString *text)
{
    g_string_append(g_string_assign(text, EXTENSION_PREFIX), extension->name);
    for (const struct field *field = extension->fields; field->key; field++) {
        gsize start = text->len;

        format_field(field, event, text);
        if (extension->is_sparse &&
            (g_str_has_suffix(text->str, "=") || g_str_has_suffix(text->str, "=0")))
            g_string_truncate(text, start);
    }
}

bool extension_matches(const struct extension *extension, const char *text)
{
    size_t length = strcspn(text += strlen(EXTENSION_PREFIX), " ");

    return extension->name && !strncmp(text, extension->name, length) && !extension->name[length];
}

const char *extension_value(const char *text, const char *key)
{
    size_t length = strlen(key);

    for (text = strchr(text, ' '); text; text = strchr(text + 1, ' ')) {
        if (!strncmp(text + 1, key, length) && text[1 + length] == '=')
            return text + length + 2;
    }
    return "";
}

static void parse_field(const struct field *field, const char *text, struct event *event,
                        GStringChunk *strings)
{
    void *value = (char *)event + field->offset;
    g_autofree char *unescaped = NULL;

    switch (field->type) {
    case FIELD_U64:
        *(uint64_t *)value = g_ascii_strtoull(text, NULL, 10);
        break;
    case FIELD_INT:
        *(int *)value = (int)g_ascii_strtoll(text, NULL, 10);
        break;
    case FIELD_BYTE:
        *(uint8_t *)value = (uint8_t)g_ascii_strtoull(text, NULL, 10);
        break;
    case FIELD_BOOL:
        *(bool *)value = text[0] == '1';
        break;
    case FIELD_DOUBLE:
        *(double *)value = g_ascii_strtod(text, NULL);
        break;
    case FIELD_TEXT:
        unescaped = g_uri_unescape_segment(text, text + strcspn(text, " "), NULL);
        *(const char **)value = g_string_chunk_insert(strings, unescaped ? unescaped : "");
        break;
    case FIELD_ERROR:
        parse_error(text, value);
        break;
    }
}

void extension_parse(const struct extension *extension, const char *text, struct event *event,
                     GStringChunk *strings)
{
    for (const struct field *field = extension->fields; field->key; field++)
        parse_field(field, extension_value(text, field->key), event, strings);
}

void extension_format_data(const char *name, const void *bytes, size_t size, GString *text)
{
    g_autofree char *encoded = g_base64_encode(bytes, size);

    g_string_printf(text, EXTENSION_PREFIX "%s data=%s", name, encoded);
}

uint8_t *extension_data(const char *text, size_t *size)
{
    const char *start = extension_value(text, "data");
    g_autofree char *value = g_strndup(start, strcspn(start, " "));

    return g_base64_decode(value, size);
}
