#include "fit.h"

#define ELLIPSIS ".."

static size_t width_at(const char *text)
{
    gunichar character = g_utf8_get_char(text);

    return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

size_t columns_of(const char *text)
{
    size_t columns = 0;

    for (; *text; text = g_utf8_next_char(text))
        columns += width_at(text);
    return columns;
}

void append_cut(GString *line, const char *text, size_t columns)
{
    const char *end = text;

    if (columns_of(text) <= columns) {
        g_string_append(line, text);
        return;
    }
    if (columns < strlen(ELLIPSIS))
        return;
    for (size_t used = strlen(ELLIPSIS); used + width_at(end) <= columns;
         end = g_utf8_next_char(end))
        used += width_at(end);
    g_string_append(g_string_append_len(line, text, end - text), ELLIPSIS);
}

void append_name(GString *line, const char *name, size_t columns)
{
    size_t needed = columns_of(name);
    const char *limit = name + strcspn(name, "<( ");

    while (needed > columns) {
        const char *dot = memchr(name, '.', (size_t)(limit - name));

        if (!dot || dot[1] == '.')
            break;
        for (; name <= dot; name = g_utf8_next_char(name))
            needed -= width_at(name);
    }
    append_cut(line, name, columns);
}
