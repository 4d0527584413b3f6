#include "segment_reports.h"

#include "outputs.h"

struct reports {
    struct segment_reports base;
    struct rules rules; /* without the limits, which are on the whole recording */
    struct outputs *outputs;
    struct results *results;
};

static bool close_reports(struct segment_reports *base, bool are_wanted)
{
    g_autofree struct reports *reports = (struct reports *)base;
    g_autoptr(Outputs) outputs = reports->outputs;
    g_autoptr(Results) results = reports->results;

    return !are_wanted || outputs_write_files(outputs, results, NULL);
}

static struct segment_name name_of(const char *path)
{
    return (struct segment_name){path, format_extension_length(path)};
}

GArray *segment_reports_names(const struct options *options)
{
    GArray *names = g_array_new(false, false, sizeof(struct segment_name));

    for (guint i = 0; i < options->report_paths->len; i++) {
        struct segment_name name = name_of(options->report_paths->pdata[i]);

        g_array_append_val(names, name);
    }
    return names;
}

struct segment_reports *segment_reports_open(const void *context, const char *stamp,
                                             struct reader_wait wait, GError **error)
{
    const struct options *options = context;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < options->report_paths->len; i++) {
        const char *path = options->report_paths->pdata[i];

        g_ptr_array_add(paths, segment_path(name_of(path), stamp));
    }

    struct outputs *outputs = outputs_open(options, paths, wait, error);

    if (!outputs)
        return NULL;

    struct reports *reports = g_new0(struct reports, 1);

    *reports = (struct reports){.rules.ignored = options->rules.ignored,
                                .rules.view = options->rules.view,
                                .outputs = outputs};
    reports->results = results_new(options, &reports->rules);
    reports->base = (struct segment_reports){results_sink(reports->results), close_reports};
    return &reports->base;
}
