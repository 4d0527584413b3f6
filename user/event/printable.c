#include "printable.h"

#include <glib.h>
#include <stdbool.h>

static bool is_harmful(gunichar character)
{
    bool turns_text_around = (character >= 0x202a && character <= 0x202e) ||
                             (character >= 0x2066 && character <= 0x2069);

    bool is_barred_from_xml = character == 0xfffe || character == 0xffff;

    return g_unichar_iscntrl(character) || turns_text_around || is_barred_from_xml ||
           character == 0x2028 || character == 0x2029;
}

char *printable(const char *text)
{
    GString *result = g_string_new(NULL);

    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        bool is_valid = g_unichar_validate(character);
        const char *next = is_valid ? g_utf8_next_char(text) : text + 1;

        if (is_valid && !is_harmful(character))
            g_string_append_len(result, text, next - text);
        else if (next - text == 1)
            g_string_append_printf(result, "\\x%02x", (unsigned char)*text);
        else
            g_string_append_printf(result, "\\u%04x", character);
        text = next;
    }
    return g_string_free(result, false);
}
