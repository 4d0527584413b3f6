#include "format.h"

const struct format *const formats[] = {
    &text_format,   &json_format,     &csv_format,        &folded_format, &svg_format,
    &html_format,   &pprof_format,    &speedscope_format, &trace_format,  &mprof_format,
    &gcdump_format, &markdown_format, &junit_format,      NULL,
};

bool path_has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path), wanted = strlen(extension);

    return length >= wanted && !g_ascii_strcasecmp(path + length - wanted, extension);
}

const struct format *format_named(const char *name)
{
    const struct format *const *format = formats;

    while (*format && g_ascii_strcasecmp(name, (*format)->name))
        format++;
    return *format;
}

/* The longest extension wins: .trace.json over .json. */
static const struct format *match_path(const char *path, size_t *length)
{
    const struct format *best = NULL;

    *length = 0;
    for (const struct format *const *format = formats; *format; format++) {
        for (size_t i = 0; i < G_N_ELEMENTS((*format)->extensions); i++) {
            const char *extension = (*format)->extensions[i];

            if (extension && path_has_extension(path, extension) && strlen(extension) > *length) {
                best = *format;
                *length = strlen(extension);
            }
        }
    }
    return best;
}

const struct format *format_of_path(const char *path)
{
    size_t length;

    return match_path(path, &length);
}

size_t format_extension_length(const char *path)
{
    size_t length;

    match_path(path, &length);
    return length;
}

char *format_list(bool as_extensions, bool is_for_diff)
{
    GString *list = g_string_new(NULL);

    for (const struct format *const *format = formats; *format; format++) {
        if (!is_for_diff || (*format)->shows_diffs)
            g_string_append_printf(list, "%s%s", list->len ? ", " : "",
                                   as_extensions ? (*format)->extensions[0] : (*format)->name);
    }

    gssize last_comma = strrchr(list->str, ',') - list->str;

    g_string_insert(g_string_erase(list, last_comma, 1), last_comma, " or");
    return g_string_free(list, false);
}
