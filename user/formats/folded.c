/* Folded stacks, "root;...;leaf VALUE", for flamegraph.pl and its kin. An allocation's leaf is its
 * type. A diff has the old and the new value on each line. */
#include "call_tree.h"
#include "format.h"

#include <inttypes.h>

/* The format has no escapes. A semicolon would split the frame, and a number at the end of the line
 * would pass for a value. */
static void write_frame(FILE *file, const char *name, bool is_leaf)
{
    const char *space = is_leaf ? strrchr(name, ' ') : NULL;

    if (space && space[1 + strspn(space + 1, "0123456789.")])
        space = NULL;
    for (; *name; name++)
        fputc_unlocked(*name == ';' ? ':' : name == space ? '_' : *name, file);
    fputc_unlocked(is_leaf ? ' ' : ';', file);
}

static void write_diff(FILE *file, const struct report *diff)
{
    g_autoptr(CallTree) tree = call_tree_as_recorded(diff, diff->metric);
    const struct call_node *nodes = (void *)tree->nodes->data;
    struct site_path path;

    for (guint i = 1; i < tree->nodes->len; i++) {
        size_t left = 0;

        if (!nodes[i].self[SIDE_OLD] && !nodes[i].self[SIDE_NEW])
            continue;
        for (uint32_t at = i; at; at = nodes[at].parent)
            path.frames[left++] = g_array_index(tree->frames, struct frame, nodes[at].frame);
        while (left--)
            write_frame(file, path.frames[left].name, !left);
        fprintf(file, "%" PRIu64 " %" PRIu64 "\n", nodes[i].self[SIDE_OLD],
                nodes[i].self[SIDE_NEW]);
    }
}

static void write_folded(FILE *file, const struct report *report,
                         const struct output_options *options)
{
    const struct metric *metric = report_metric_for(report, options->metric);
    struct site_path path;
    guint index = 0;

    if (report_is_diff(report))
        write_diff(file, report);
    for (uint64_t value; (value = site_path_next(&path, report, metric, &index));) {
        for (size_t i = 0; i < path.depth; i++)
            write_frame(file, path.frames[i].name, i + 1 == path.depth);
        fprintf(file, "%" PRIu64 "\n", value);
    }
}

const struct format folded_format = {"folded",     {".folded"},         "stacks, for flamegraph.pl",
                                     write_folded, .shows_diffs = true, .takes_lines = true};
