/* The format of Mono's old logging profiler, for mprof-decoder. */
#include "call_tree.h"
#include "format.h"
#include "gc/gc.h"
#include "jit/jit.h"
#include "mprof_objects.h"

enum {
    OTHER_COLLECTION = 2,
    OTHER_HEAP_SIZE = 5
};
enum {
    CLASS_MONITOR = 3,
    MONITOR_CONTENDED = 1,
    MONITOR_ACQUIRED = 2
};
#define SAMPLE_IN_METHOD 1

static void put_step(struct mprof_file *file, unsigned code, uint32_t method, uint64_t later_ns)
{
    mprof_put_event(file, code, method & MPROF_DATA_MASK);
    mprof_put(file, method >> MPROF_DATA_BITS);
    mprof_put_time(file, later_ns);
}

/* A node's first call holds all of its time and its callees. */
static void put_exit(struct mprof_file *file, const struct call_tree *tree, uint32_t index)
{
    const struct call_node *node = &g_array_index(tree->nodes, struct call_node, index);
    uint32_t method =
        mprof_method(file, g_array_index(tree->frames, struct frame, node->frame).name);

    put_step(file, MPROF_EXIT, method, node->self[0]);
    for (uint64_t i = 1; i < node->self[1]; i++) {
        put_step(file, MPROF_ENTER, method, 0);
        put_step(file, MPROF_EXIT, method, 0);
    }
}

static void put_calls(struct mprof_file *file, const struct report *report)
{
    const GArray *sites = report_sites(report, "calls")->sites;
    g_autoptr(CallTree) tree = call_tree_new();
    struct site_path path;

    FOR_EACH_ROW (const struct site_row, site, sites) {
        site_path_of(&path, report, site, NULL, false);
        call_tree_add(tree, &path, site->amount.ns, site->amount.count);
    }

    const struct call_node *nodes = (void *)tree->nodes->data;
    g_autofree uint32_t *next_child = g_new0(uint32_t, tree->nodes->len);
    g_autofree uint32_t *sibling = g_new0(uint32_t, tree->nodes->len);

    for (uint32_t node = tree->nodes->len - 1; node; node--) {
        sibling[node] = next_child[nodes[node].parent];
        next_child[nodes[node].parent] = node;
    }
    mprof_begin(file, MPROF_EVENTS, MPROF_CALL_THREAD, 0);
    for (uint32_t at = 0; at || next_child[at];) {
        uint32_t child = next_child[at];

        if (child) {
            next_child[at] = sibling[child];
            put_step(file, MPROF_ENTER,
                     mprof_method(
                         file, g_array_index(tree->frames, struct frame, nodes[child].frame).name),
                     0);
        } else {
            put_exit(file, tree, at);
        }
        at = child ? child : nodes[at].parent;
    }
}

static void put_compilations(struct mprof_file *file, const GArray *methods)
{
    mprof_begin(file, MPROF_EVENTS, MPROF_RUNTIME_THREAD, 0);
    for (guint i = 0; i < 2 * methods->len; i++) {
        const struct method_row *row = &g_array_index(methods, struct method_row, i / 2);

        mprof_put_event(file, MPROF_JIT, i % 2 ? MPROF_ENDS : 0);
        mprof_put(file, mprof_method(file, row->name));
        mprof_put_time(file, i % 2 ? row->self.ns : 0);
    }
}

static void put_collections(struct mprof_file *file, const struct report *report)
{
    const GArray *collections = report_rows(report, &gc_table);

    for (guint i = 0; i < collections->len; i++) {
        const struct collection_row *row = &g_array_index(collections, struct collection_row, i);
        uint64_t number = (uint64_t)i + 1;

        mprof_begin(file, MPROF_EVENTS, MPROF_RUNTIME_THREAD,
                    saturating_span(report->start_ns, row->start_ns));
        for (int is_end = 0; is_end <= 1; is_end++) {
            mprof_put_event(file, MPROF_OTHER, OTHER_COLLECTION | (is_end ? MPROF_ENDS : 0));
            mprof_put(file, number << 8 | row->generation);
            mprof_put_time(file, is_end ? row->pause_ns : 0);
        }
        if (!row->heap_bytes)
            continue;
        mprof_put_event(file, MPROF_OTHER, OTHER_HEAP_SIZE);
        mprof_put(file, row->heap_bytes);
        mprof_put(file, number);
    }
}

/* Each type stands for one monitor. */
static void put_waits(struct mprof_file *file, const struct report *report)
{
    const GArray *sites = report_sites(report, "wait")->sites;

    mprof_begin(file, MPROF_EVENTS, MPROF_STACK_THREAD, 0);
    FOR_EACH_ROW (const struct site_row, site, sites) {
        uint32_t class = mprof_class(file, site->type);

        mprof_put_stack(file, report, site->stack);
        for (uint64_t step = 0; step < 2 * site->amount.count; step++) {
            mprof_put_event(file, MPROF_OF_CLASS, CLASS_MONITOR);
            mprof_put(file, class);
            mprof_put_time(
                file, step % 2 ? mprof_share(site->amount.ns, site->amount.count, step / 2) : 0);
            mprof_put(file, step % 2 ? MONITOR_ACQUIRED : MONITOR_CONTENDED);
            mprof_put(file, class);
        }
    }
}

/* Without their stacks, since the decoder would give each to its outermost frame. */
static void put_samples(struct mprof_file *file, const GArray *methods)
{
    mprof_begin(file, MPROF_SAMPLES, 0, 0);
    FOR_EACH_ROW (const struct method_row, row, methods) {
        for (uint64_t left = row->self.count; left; left--)
            mprof_put(file, (uint64_t)mprof_method(file, row->name) << 3 | SAMPLE_IN_METHOD);
    }
}

static void write_mprof(FILE *out, const struct report *report,
                        G_GNUC_UNUSED const struct output_options *options)
{
    unsigned flags = (report_stacks(report, "bytes") ? MPROF_WITH_ALLOCATIONS : 0) |
                     (report->modes & MODE_JIT ? MPROF_WITH_JIT : 0) |
                     (report_table(report, &gc_table) ? MPROF_WITH_GC : 0) |
                     (report->modes & MODE_CALLS ? MPROF_WITH_CALLS : 0) |
                     (report->modes & MODE_CPU ? MPROF_WITH_SAMPLES : 0);
    struct mprof_file *file = mprof_open(
        out, flags, report->start_ns + report->recording->wall_offset_ns, report->duration_ns);

    put_compilations(file, report_rows(report, &jit_table));
    put_calls(file, report);
    put_collections(file, report);
    mprof_put_objects(file, report);
    put_waits(file, report);
    put_samples(file, report_sites(report, "cpu")->methods);
    mprof_close(file);
}

static char *caveat(const struct report *report, G_GNUC_UNUSED const struct output_options *options)
{
    uint64_t divisor = mprof_divisor(report);

    return divisor == 1
               ? NULL
               : g_strdup_printf("the mprof format cannot hold so much, so all of its bytes and "
                                 "objects are divided by %s. Other formats have the true figures.",
                                 human_count(divisor).text);
}

const struct format mprof_format = {
    "mprof",     {".mprof", ".prof"}, "for the logging profiler's mprof-decoder",
    write_mprof, .is_binary = true,   .caveat = caveat};
