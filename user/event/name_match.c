#include "name_match.h"

#include "printable.h"

#include <glib.h>
#include <string.h>

#define ESCAPE_BYTES 4 /* as in \xd0 */

/* Letter by letter, unlike g_utf8_casefold, so that a `?` in a pattern still stands for one. */
char *name_folded(const char *name)
{
    GString *result = g_string_sized_new(strlen(name));

    for (; *name; name = g_utf8_next_char(name))
        g_string_append_unichar(result,
                                g_unichar_tolower(g_unichar_toupper(g_utf8_get_char(name))));
    return g_string_free(result, false);
}

/* GLib adds the letters that fold into two, as ß does. */
static char *folded_fully(const char *name)
{
    g_autofree char *clean = printable(name), *folded = name_folded(clean);

    return g_utf8_casefold(folded, -1);
}

bool names_are_same(const char *a, const char *b)
{
    if (g_str_is_ascii(a) && g_str_is_ascii(b)) /* it is asked of each event of a window */
        return !g_ascii_strcasecmp(a, b);

    g_autofree char *folded_a = folded_fully(a), *folded_b = folded_fully(b);

    return !strcmp(folded_a, folded_b);
}

static bool ends_in_escape(const char *name, size_t length)
{
    const char *end = name + length;

    return length >= ESCAPE_BYTES && g_str_has_prefix(end - ESCAPE_BYTES, "\\x") &&
           g_ascii_xdigit_value(end[-2]) >= 8 && g_ascii_isxdigit(end[-1]);
}

char *name_stem_if_cut(const char *name)
{
    size_t length = strlen(name), loose_bytes = 0;

    for (; ends_in_escape(name, length); length -= ESCAPE_BYTES)
        loose_bytes++;
    return length + loose_bytes == KEPT_NAME_BYTES ? g_strndup(name, length) : NULL;
}
