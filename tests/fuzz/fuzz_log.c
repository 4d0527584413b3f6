/* A log, through the analyses and into one of the formats. */
#include "command_line.h"
#include "fuzz.h"
#include "lifetime/lifetimes.h"
#include "outputs.h"
#include "read_logs.h"

static const struct format *pick_format(size_t choice)
{
    size_t count = 1;

    while (formats[count])
        count++;
    return formats[choice % count];
}

/* mprof has a record for each event that a log stands for, up to a limit that takes seconds. */
static bool is_quick(const struct format *format, const struct report *report)
{
    const GArray *freed = report_rows(report, &freed_table);
    struct amount all = report_sites(report, "bytes")->total;

    for (guint i = 0; i < freed->len; i++)
        amount_add(&all, g_array_index(freed, struct freed_row, i).amount);
    return format != &mprof_format || all.count < 100000;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct format *format = pick_format(size);
    int fd = file_holding(bytes, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *output = g_strconcat(format->name, ":unused", NULL);
    char *argv[] = {"allocbpf", "report", path, "-o", output, NULL};
    g_autoptr(Options) options = options_parse(argv + 1, NULL);
    g_autoptr(Results) results = results_new(options, &options->rules);

    if (read_logs(&path, 1, &(struct core_options){0}, NULL, results_sink(results), NULL)) {
        const struct report *report = results_report(results, format);
        FILE *nowhere = fopen("/dev/null", "we");

        options->output.samples = results->samples;
        if (is_quick(format, report))
            format->write(nowhere, report, &options->output);
        fclose(nowhere);
    }
    close(fd);
    return 0;
}
