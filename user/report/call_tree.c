#include "call_tree.h"

#include "diff.h"
#include "line_rows.h"
#include "word_keys.h"

static struct frame line_frame(const struct report *report, struct located_frame frame)
{
    const struct event_location *location = frame.location;

    if (!location->line)
        return (struct frame){frame.name, FRAME_METHOD, frame.name, location};

    /* A location is nearly always of one method, and printing its name for each stack is slow. */
    struct frame *last = find_or_add_word(report->line_frames, location->id, sizeof(*last));

    if (last->method != frame.name)
        *last = (struct frame){report_text(report, "%s (%s)", frame.name,
                                           line_place(report, location->file, location->line)),
                               FRAME_METHOD, frame.name, location};
    return *last;
}

void site_path_of(struct site_path *path, const struct report *report, const struct site_row *site,
                  const char *process, bool has_type)
{
    struct located_frame methods[MAX_STACK_DEPTH];
    size_t left = name_table_located(report->names, site->stack, methods);
    bool is_by_line = name_table_is_by_line(report->names);

    path->depth = 0;
    if (process)
        path->frames[path->depth++] = (struct frame){process, FRAME_PROCESS};
    if (!left && !has_type)
        path->frames[path->depth++] = (struct frame){NAME_UNKNOWN, FRAME_METHOD};
    while (left--)
        path->frames[path->depth++] = is_by_line ? line_frame(report, methods[left])
                                                 : (struct frame){methods[left].name, FRAME_METHOD,
                                                                  .is_mine = methods[left].is_mine};
    if (has_type)
        path->frames[path->depth++] = (struct frame){site->type, FRAME_TYPE};
}

uint64_t site_path_next(struct site_path *path, const struct report *report,
                        const struct metric *metric, guint *index)
{
    const GArray *sites = report_sites(report, metric->name)->sites;

    while (*index < sites->len) {
        const struct site_row *site = row_at(sites, (*index)++);

        if (site->amount.values[metric->value]) {
            site_path_of(path, report, site, report_process_label(report, site->pid),
                         metric_has_types(metric));
            return site->amount.values[metric->value];
        }
    }
    return 0;
}

struct call_tree *call_tree_new(void)
{
    struct call_tree *tree = g_new0(struct call_tree, 1);

    tree->frames = g_array_new(false, false, sizeof(struct frame));
    tree->nodes = g_array_new(false, true, sizeof(struct call_node));
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++)
        tree->frame_numbers[kind] = g_hash_table_new(g_str_hash, g_str_equal);
    tree->children = g_hash_table_new(hash_word, NULL);
    g_array_append_vals(tree->frames, &(struct frame){"all", FRAME_PROCESS}, 1);
    g_array_set_size(tree->nodes, 1);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    if (!tree)
        return;
    g_hash_table_unref(tree->children);
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++)
        g_hash_table_unref(tree->frame_numbers[kind]);
    g_array_unref(tree->nodes);
    g_array_unref(tree->frames);
    g_free(tree);
}

uint32_t call_tree_frame(struct call_tree *tree, struct frame frame)
{
    GHashTable *numbers = tree->frame_numbers[frame.kind];
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, frame.name));

    if (!index) {
        index = tree->frames->len;
        g_array_append_val(tree->frames, frame);
        g_hash_table_insert(numbers, (char *)frame.name, GUINT_TO_POINTER(index));
    }
    g_array_index(tree->frames, struct frame, index).is_mine |= frame.is_mine;
    return index;
}

static uint32_t child_of(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    void *key = GSIZE_TO_POINTER((uint64_t)parent << 32 | frame);
    uint32_t child = GPOINTER_TO_UINT(g_hash_table_lookup(tree->children, key));

    if (!child) {
        child = tree->nodes->len;
        g_array_append_vals(tree->nodes, &(struct call_node){parent, frame}, 1);
        g_hash_table_insert(tree->children, key, GUINT_TO_POINTER(child));
    }
    return child;
}

uint32_t call_tree_add(struct call_tree *tree, const struct site_path *path, uint64_t first,
                       uint64_t second)
{
    uint32_t at = 0;

    for (size_t i = 0; i < path->depth; i++)
        at = child_of(tree, at, call_tree_frame(tree, path->frames[i]));

    struct call_node *node = &g_array_index(tree->nodes, struct call_node, at);

    saturating_add(&node->self[0], first);
    saturating_add(&node->self[1], second);
    return at;
}

/* PIDs differ from run to run, so processes go by their names. */
static void add_side(struct call_tree *tree, const struct report *diff, enum side side,
                     const struct metric *metric, double scale)
{
    const struct report *report = diff->sides[side];
    const GArray *sites = report_sites(report, metric->name)->sites;
    bool has_processes =
        diff->sides[SIDE_OLD]->processes->len > 1 || diff->sides[SIDE_NEW]->processes->len > 1;
    struct site_path path;
    double owed = 0;

    FOR_EACH_ROW (const struct site_row, site, sites) {
        uint64_t value = site->amount.values[metric->value];

        if (scale != 1) { /* what is rounded off goes to the next */
            owed += scale * (double)value;
            value = (uint64_t)CLAMP(owed + 0.5, 0, 9e18);
            owed -= (double)value;
        }
        site_path_of(&path, report, site,
                     has_processes ? recording_process(report->recording, site->pid)->name : NULL,
                     metric_has_types(metric));
        call_tree_add(tree, &path, side == SIDE_OLD ? value : 0, side == SIDE_NEW ? value : 0);
    }
}

static struct call_tree *tree_of_diff(const struct report *diff, const struct metric *metric,
                                      double scale)
{
    struct call_tree *tree = call_tree_new();

    add_side(tree, diff, SIDE_OLD, metric, scale);
    add_side(tree, diff, SIDE_NEW, metric, 1);
    return tree;
}

struct call_tree *call_tree_as_recorded(const struct report *diff, const struct metric *metric)
{
    return tree_of_diff(diff, metric, 1);
}

struct call_tree *call_tree_of(const struct report *report, const struct metric *metric)
{
    if (report_is_diff(report))
        return tree_of_diff(report, metric, diff_scale(report, metric->diff));

    struct call_tree *tree = call_tree_new();
    struct site_path path;
    guint index = 0;

    for (uint64_t value; (value = site_path_next(&path, report, metric, &index));)
        call_tree_add(tree, &path, value, 0);
    return tree;
}
