/* Folded stacks, "root;...;leaf;type VALUE", for flamegraph.pl and its kin. */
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

    for (guint i = 0; i < report->alloc.sites->len; i++) {
        const struct site_row *site = &g_array_index(report->alloc.sites, struct site_row, i);
        uint64_t value = options->metric == METRIC_BYTES ? site->amount.bytes : site->amount.count;

        if (!value)
            continue;
        if (report->recording->processes->len > 1) {
            write_frame(file, report_process_name(report, site->pid));
            fprintf(file, " (%u);", site->pid);
        }
        for (size_t depth = name_table_frames(report->names, site->stack, frames); depth--;) {
            write_frame(file, frames[depth]);
            fputc(';', file);
        }
        write_frame(file, site->type);
        fprintf(file, " %" PRIu64 "\n", value);
    }
}

const struct format folded_format = {"folded", ".folded", write_folded};
