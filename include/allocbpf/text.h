/* Text that other programs wrote, which on .NET may be UTF-16, or begin with a byte order mark. */
#pragma once

#include <allocbpf/cursor.h>
#include <glib.h>
#include <inttypes.h>

/* Takes a byte order mark and surrounding white space off `text`, in place, and returns it. */
static inline char *text_trim(char *text)
{
    if (g_str_has_prefix(text, "\uFEFF"))
        memset(text, ' ', strlen("\uFEFF"));
    return g_strstrip(text);
}

/* UTF-8 for `count` units of UTF-16, up to any NUL. Half a surrogate pair becomes U+FFFD, where
 * GLib would refuse the whole text. The caller frees the result. */
static inline char *text_from_utf16(const void *bytes, size_t count, bool is_big_endian)
{
    g_autofree gunichar2 *units = memcpy(g_new0(gunichar2, count + 1), bytes, 2 * count);

    for (size_t i = 0; i < count; i++)
        units[i] = is_big_endian ? GUINT16_FROM_BE(units[i]) : GUINT16_FROM_LE(units[i]);
    for (size_t i = 0; i < count; i++) {
        if (g_unichar_validate(units[i]))
            continue;

        g_autofree char *pair = g_utf16_to_utf8(&units[i], 2, NULL, NULL, NULL);

        if (pair)
            i++;
        else
            units[i] = 0xfffd;
    }
    return g_utf16_to_utf8(units, -1, NULL, NULL, NULL);
}

/* A file's contents as UTF-8, also if a byte order mark says that they are UTF-16. NULL if they are
 * not text. The caller frees the result. */
static inline char *text_decode(const char *bytes, size_t size)
{
    if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
        return text_from_utf16(bytes, size / 2, bytes[0] == '\xfe');
    return g_utf8_validate_len(bytes, size, NULL) ? g_strndup(bytes, size) : NULL;
}

/* Takes a GUID, and spells it as Guid.ToString does. The caller frees the result. */
static inline char *text_take_guid(struct cursor *bytes)
{
    uint64_t first = cursor_uint(bytes, 8), last = GUINT64_SWAP_LE_BE(cursor_uint(bytes, 8));

    return g_strdup_printf("%08x-%04x-%04x-%04x-%012" PRIx64, (uint32_t)first,
                           (uint16_t)(first >> 32), (uint16_t)(first >> 48), (uint16_t)(last >> 48),
                           last & (UINT64_MAX >> 16));
}

/* `text` gets two digits for each byte, and a NUL. */
static inline void text_hex(char *text, const uint8_t *bytes, size_t size)
{
    *text = '\0';
    for (size_t i = 0; i < size; i++)
        g_snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}
