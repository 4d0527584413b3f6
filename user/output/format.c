#include "format.h"

static const struct format *const formats[] = {&text_format, &json_format, &folded_format};

bool path_has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path), wanted = strlen(extension);

    return length >= wanted && !g_ascii_strcasecmp(path + length - wanted, extension);
}

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (!g_ascii_strcasecmp(name, formats[i]->name))
            return formats[i];
    }
    return NULL;
}

const struct format *format_of_path(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (path_has_extension(path, formats[i]->extension))
            return formats[i];
    }
    return NULL;
}

char *format_list(bool as_extensions)
{
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (i)
            g_string_append(list, i + 1 < G_N_ELEMENTS(formats) ? ", " : " or ");
        g_string_append(list, as_extensions ? formats[i]->extension : formats[i]->name);
    }
    return g_string_free(list, false);
}

enum metric metric_in(const struct report *report, enum metric metric)
{
    if (metric != METRIC_DEFAULT)
        return metric;
    if (!report->has_alloc)
        return METRIC_CPU;
    return report->alloc.total.bytes ? METRIC_BYTES : METRIC_OBJECTS;
}

bool report_has_metric(const struct report *report, enum metric metric)
{
    return metric_in(report, metric) == METRIC_CPU ? report->has_cpu : report->has_alloc;
}
