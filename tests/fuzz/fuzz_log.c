/* A log, through the analyses and into one of the formats. */
#include "findings.h"
#include "fuzz.h"
#include "read_logs.h"

static const struct format *pick_format(size_t choice)
{
    size_t count = 1;

    while (formats[count])
        count++;
    return formats[choice % count];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct format *format = pick_format(size);
    int fd = file_holding(bytes, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *output = g_strconcat(format->name, ":unused", NULL);
    char *argv[] = {"allocbpf", "report", path, "-o", output, NULL};
    g_autoptr(Options) options = options_parse(G_N_ELEMENTS(argv) - 1, argv, NULL);
    g_autoptr(Findings) findings = findings_new(options, &options->rules);

    if (read_logs(&path, 1, findings_sink(findings), NULL)) {
        FILE *nowhere = fopen("/dev/null", "we");

        options->output.samples = findings->samples;
        format->write(nowhere, findings_report(findings, format), &options->output);
        fclose(nowhere);
    }
    close(fd);
    return 0;
}
