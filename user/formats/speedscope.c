/* speedscope's own format: one sampled profile, with a weighted sample for each stack. */
#include "call_tree.h"
#include "format.h"
#include "json_cells.h"

#include <inttypes.h>

static void write_samples(FILE *file, const struct report *report, const struct metric *metric,
                          struct call_tree *tree, GArray *weights)
{
    struct site_path path;
    guint index = 0;

    fputs("\"samples\":[", file);
    for (uint64_t value; (value = site_path_next(&path, report, metric, &index));) {
        fputs(weights->len ? ",\n[" : "\n[", file);
        for (size_t i = 0; i < path.depth; i++)
            fprintf(file, "%s%u", i ? "," : "", call_tree_frame(tree, path.frames[i]) - 1);
        fputc(']', file);
        g_array_append_val(weights, value);
    }
    fputs("],\n\"weights\":[", file);
    for (guint i = 0; i < weights->len; i++)
        fprintf(file, "%s%" PRIu64, i ? "," : "", g_array_index(weights, uint64_t, i));
    fputc(']', file);
}

static json_t *json_frame(struct frame frame)
{
    if (!frame.location || !frame.location->line)
        return json_pack("{ss}", "name", frame.name);
    return json_pack("{ss ss sI}", "name", frame.name, "file", frame.location->file, "line",
                     integer(frame.location->line));
}

static void write_speedscope(FILE *file, const struct report *report,
                             const struct output_options *options)
{
    const struct metric *metric = report_metric_for(report, options->metric);
    enum unit unit = unit_of_value(metric->value);
    g_autoptr(CallTree) tree =
        call_tree_new(); /* only for its frames, of which the root is unused */
    g_autoptr(GArray) weights = g_array_new(false, false, sizeof(uint64_t));
    g_autofree char *title = report_title(report);

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"allocbpf " ALLOCBPF_VERSION "\",\"name\":",
          file);
    json_put(file, json_string(title));
    fprintf(file,
            ",\n\"profiles\":[{\"type\":\"sampled\",\"name\":\"%s\",\"unit\":\"%s\","
            "\"startValue\":0,\"endValue\":%" PRIu64 ",\n",
            metric->title,
            unit == UNIT_BYTES ? "bytes"
            : unit == UNIT_NS  ? "nanoseconds"
                               : "none",
            report_sites(report, metric->name)->total.values[metric->value]);
    write_samples(file, report, metric, tree, weights);
    fputs("}],\n\"shared\":{\"frames\":[", file);
    for (guint i = 1; i < tree->frames->len; i++) {
        fputs(i > 1 ? ",\n" : "\n", file);
        json_put(file, json_frame(g_array_index(tree->frames, struct frame, i)));
    }
    fputs("]}}\n", file);
}

const struct format speedscope_format = {
    "speedscope", {".speedscope.json"}, "for speedscope", write_speedscope, .takes_lines = true};
