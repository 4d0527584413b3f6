/* A flame graph. In a browser a click zooms and Ctrl-F searches; elsewhere it is a picture.
 *
 * In a diff each stack is as wide as the larger of its two values, so that what has gone shows too.
 * Red grew and blue shrank. */
#include "changes.h"
#include "fit.h"
#include "format.h"
#include "frame_style.h"
#include "page_files.h"

#include <math.h>

#define WIDTH 1200
#define MARGIN 10
#define TOP 52
#define BOTTOM 30
#define ROW 17
#define COLUMN 7.25 /* of the font */
#define PADDING 3
#define MIN_WIDTH 0.1
#define MAX_FRAMES 100000

struct box {
    uint64_t total[TREE_VALUES], size, start, children_size;
    uint32_t depth;
};

struct graph {
    FILE *file;
    const struct call_tree *tree;
    const struct metric *metric;
    bool is_diff;
    struct box *boxes; /* by node */
    GArray *shown;     /* nodes, parents first */
    uint32_t rows;
};

static const struct call_node *node_of(const struct graph *graph, uint32_t index)
{
    return &g_array_index(graph->tree->nodes, struct call_node, index);
}

static struct frame frame_of(const struct graph *graph, uint32_t index)
{
    return g_array_index(graph->tree->frames, struct frame, node_of(graph, index)->frame);
}

static double pixels(const struct graph *graph, uint64_t size)
{
    return (WIDTH - 2 * MARGIN) * percent_of(size, graph->boxes[0].size) / 100;
}

static void add_up(struct graph *graph)
{
    for (uint32_t i = graph->tree->nodes->len; i-- > 0;) {
        const struct call_node *node = node_of(graph, i);
        struct box *box = &graph->boxes[i], *parent = &graph->boxes[node->parent];

        saturating_add(&box->size, MAX(node->self[0], node->self[1]));
        saturating_add(&parent->size, i ? box->size : 0);
        for (int value = 0; value < TREE_VALUES; value++) {
            saturating_add(&box->total[value], node->self[value]);
            saturating_add(&parent->total[value], i ? box->total[value] : 0);
        }
    }
}

static int compare_siblings(const void *left, const void *right, void *graph)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint32_t a_parent = node_of(graph, a)->parent, b_parent = node_of(graph, b)->parent;

    if (a_parent != b_parent)
        return a_parent < b_parent ? -1 : 1;
    return strcmp(frame_of(graph, a).name, frame_of(graph, b).name);
}

/* Leaves out the narrowest frames, more of them if there would be too many. */
static void pick_frames(struct graph *graph)
{
    double least = MIN_WIDTH;

    do {
        g_array_set_size(graph->shown, 0);
        for (uint32_t i = 1; i < graph->tree->nodes->len; i++) {
            if (pixels(graph, graph->boxes[i].size) >= least)
                g_array_append_val(graph->shown, i);
        }
        least *= 2;
    } while (graph->shown->len > MAX_FRAMES);
    g_array_sort_with_data(graph->shown, compare_siblings, graph);
}

static void lay_out(struct graph *graph)
{
    add_up(graph);
    pick_frames(graph);
    graph->rows = 1;
    for (guint i = 0; i < graph->shown->len; i++) {
        uint32_t index = g_array_index(graph->shown, uint32_t, i);
        struct box *box = &graph->boxes[index],
                   *parent = &graph->boxes[node_of(graph, index)->parent];

        box->depth = parent->depth + 1;
        box->start = parent->start + parent->children_size;
        parent->children_size += box->size;
        graph->rows = MAX(graph->rows, box->depth + 1);
    }
}

static void put_text(FILE *file, const char *text)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);

    fputs(escaped, file);
}

static void put_colour(const struct graph *graph, uint32_t index)
{
    static const uint8_t colours[][3] = {[STYLE_OTHER] = {190, 190, 190},
                                         [STYLE_MANAGED] = {120, 200, 120},
                                         [STYLE_TYPE] = {110, 175, 225},
                                         [STYLE_NATIVE] = {220, 195, 100},
                                         [STYLE_KERNEL] = {225, 150, 90}};
    const struct box *box = &graph->boxes[index];
    const uint8_t *colour = colours[frame_style_of(frame_of(graph, index))];
    int64_t change = change_of(box->total[SIDE_OLD], box->total[SIDE_NEW]);
    int shade = (int)(g_str_hash(frame_of(graph, index).name) % 30);
    int pale = 235 - (int)(10.5 * sqrt(percent_of((uint64_t)ABS(change), box->size)));

    if (graph->is_diff)
        fprintf(graph->file, "rgb(%d,%d,%d)", change > 0 ? 255 : pale, pale,
                change < 0 ? 255 : pale);
    else
        fprintf(graph->file, "rgb(%d,%d,%d)", colour[0] + shade, colour[1] + shade,
                colour[2] + shade);
}

static void put_figures(const struct graph *graph, const struct box *box)
{
    const char *unit = graph->metric->unit;
    uint64_t old = box->total[SIDE_OLD], new = box->total[SIDE_NEW];

    if (graph->is_diff)
        fprintf(graph->file, " (%s to %s %s, %c%s)", human_count(old).text, human_count(new).text,
                unit, new < old ? '-' : '+', human_count(MAX(old, new) - MIN(old, new)).text);
    else
        fprintf(graph->file, " (%s %s, %.2f%%)", human_count(box->size).text, unit,
                percent_of(box->size, graph->boxes[0].size));
}

static void put_frame(const struct graph *graph, uint32_t index)
{
    const struct box *box = &graph->boxes[index];
    const char *name = frame_of(graph, index).name;
    double x = MARGIN + pixels(graph, box->start), width = pixels(graph, box->size);
    unsigned y = TOP + (graph->rows - 1 - box->depth) * ROW;
    g_autoptr(GString) label = g_string_new(NULL);

    fputs("<g><title>", graph->file);
    put_text(graph->file, name);
    put_figures(graph, box);
    fprintf(graph->file,
            "</title><rect x=\"%.3f\" y=\"%u\" width=\"%.3f\" height=\"%d\" rx=\"2\" fill=\"", x, y,
            width, ROW - 1);
    put_colour(graph, index);
    if (width >= 4 * COLUMN)
        append_name(label, name, (size_t)((width - 2 * PADDING) / COLUMN));
    fprintf(graph->file, "\"/><text x=\"%.1f\" y=\"%u\">", x + PADDING, y + 12);
    put_text(graph->file, label->str);
    fputs("</text></g>\n", graph->file);
}

static void write_graph(struct graph graph, const char *subject, const char *note)
{
    g_autoptr(GArray) shown = graph.shown = g_array_new(false, false, sizeof(uint32_t));
    FILE *file = graph.file;

    graph.boxes = g_new0(struct box, graph.tree->nodes->len);
    lay_out(&graph);

    unsigned height = TOP + graph.rows * ROW + BOTTOM;

    fprintf(file,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d "
            "%u\" "
            "font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"12\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
            "<text x=\"%d\" y=\"22\" font-size=\"16\">%s: ",
            WIDTH, height, WIDTH, height, MARGIN, graph.metric->title);
    put_text(file, subject);
    fprintf(file,
            "</text>\n<text x=\"%d\" y=\"41\" fill=\"#555\">%s</text>\n"
            "<text id=\"details\" x=\"%d\" y=\"%u\"> </text>\n<g id=\"frames\">\n",
            MARGIN, note, MARGIN, height - 10);
    put_frame(&graph, 0);
    for (guint i = 0; i < shown->len; i++)
        put_frame(&graph, g_array_index(shown, uint32_t, i));
    fprintf(file, "</g>\n<script type=\"text/ecmascript\"><![CDATA[\n%s]]></script>\n</svg>\n",
            svg_script);
    g_free(graph.boxes);
}

static void write_svg(FILE *file, const struct report *report, const struct output_options *options)
{
    const struct metric *metric = report_metric_for(report, options->metric);
    bool is_diff = report_is_diff(report);
    g_autoptr(CallTree) tree = call_tree_of(report, metric);
    g_autofree char *title = report_title(report),
                    *old = is_diff ? report_title(report->sides[SIDE_OLD]) : NULL;
    g_autofree char *subject =
        is_diff ? g_strdup_printf("from %s to %s", old, title) : g_strdup(title);
    g_autofree char *note =
        is_diff
            ? g_strdup(
                  "Red grew and blue shrank. A stack is as wide as the larger of its two values.")
            : g_strdup_printf("%s%s%s", human_time(report->duration_ns).text,
                              report->is_sampled && metric->is_estimate ? ", estimated from samples"
                                                                        : "",
                              report->recording->is_complete ? "" : "; the log is not complete");

    write_graph((struct graph){file, tree, metric, is_diff}, subject, note);
}

const struct format svg_format = {"svg",
                                  {".svg"},
                                  "a flame graph",
                                  write_svg,
                                  SPELLING_SOURCE,
                                  .shows_diffs = true,
                                  .takes_lines = true};
