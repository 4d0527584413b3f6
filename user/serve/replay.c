#include "replay.h"

#include "log_merge.h"
#include "log_reader.h"

struct results *replay(const GList *pieces, const struct rules *rules, const struct format *format)
{
    struct results *results = results_empty(rules);
    g_autoptr(Catalog) catalog = catalog_new(results_sink(results));
    g_autoptr(LogMerge) merge = log_merge_new(catalog_sink(catalog));

    results_expect(results, format);
    for (; pieces; pieces = pieces->next) {
        size_t size = 0;
        const void *bytes = g_bytes_get_data(pieces->data, &size);
        FILE *file = size ? fmemopen((void *)bytes, size, "r") : NULL;
        g_autoptr(LogReader) reader = file ? log_reader_open(file, "a piece", NULL) : NULL;

        if (reader)
            log_reader_read(reader, &(struct log_options){catalog, log_merge_next(merge)}, NULL);
    }
    log_merge_finish(merge);
    return results;
}

GBytes *bytes_of_report(struct results *results, const struct format *format)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&bytes, &size);

    format->write(
        file, results_report(results, format),
        &(struct output_options){.top = DEFAULT_TOP, FRAMES_DEFAULT, .with_warnings = true});
    fclose(file);
    return g_bytes_new_take(bytes, size);
}

GBytes *bytes_of_pprof(struct pprof *pprof, const struct metric *shown, struct pprof_period period)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&bytes, &size);

    pprof_write(pprof, file, shown, period);
    fclose(file);
    return g_bytes_new_take(bytes, size);
}

const struct format *served_pprof_format(void)
{
    static struct format format;

    if (!format.name) {
        format = pprof_format;
        format.labels &= ~(1U << LABEL_TRACE);
    }
    return &format;
}

void period_extend(struct pprof_period *period, const struct report *report)
{
    struct pprof_period more = pprof_period_of(report);

    period->start_wall_ns = period->start_wall_ns ? period->start_wall_ns : more.start_wall_ns;
    period->duration_ns += more.duration_ns;
    period->cpu_period_ns = more.cpu_period_ns;
}
