/* Folded stacks, "root;...;leaf VALUE", for flamegraph.pl and its kin. An allocation's leaf is its
 * type. */
#include "format.h"

#include <inttypes.h>

/* The format has no escapes, and a semicolon would split the frame. */
static void write_frame(FILE *file, const char *name)
{
    for (; *name; name++)
        fputc(*name == ';' ? ':' : *name, file);
}

static void write_folded(FILE *file, const struct report *report,
                         const struct output_options *options)
{
    const char *frames[MAX_STACK_DEPTH];
    enum metric metric = metric_in(report, options->metric);
    const GArray *sites = metric == METRIC_CPU ? report->cpu.sites : report->alloc.sites;

    for (guint i = 0; i < sites->len; i++) {
        const struct site_row *site = &g_array_index(sites, struct site_row, i);
        uint64_t value = metric == METRIC_BYTES ? site->amount.bytes : site->amount.count;
        size_t depth = name_table_frames(report->names, site->stack, frames);
        size_t leaf = metric == METRIC_CPU && depth;

        if (!value)
            continue;
        if (report->recording->processes->len > 1) {
            write_frame(file, report_process_name(report, site->pid));
            fprintf(file, " (%u);", site->pid);
        }
        while (depth-- > leaf) {
            write_frame(file, frames[depth]);
            fputc(';', file);
        }
        write_frame(file, leaf ? frames[0] : site->type);
        fprintf(file, " %" PRIu64 "\n", value);
    }
}

const struct format folded_format = {"folded", ".folded", write_folded};
