/* The last heap snapshot, for PerfView, Visual Studio and dotnet-gcdump. It is one object in their
 * FastSerialization: a table of types, and then each node's type, size and children. */
#include "format.h"
#include "heap/heap.h"

#define MAGIC "!FastSerialization.1"
#define TICKS_AT_1970 UINT64_C(621355968000000000)
#define NS_PER_TICK 100
#define NO_TEXT UINT32_MAX

enum tag {
    TAG_NULL = 1,
    TAG_BEGIN = 4,
    TAG_END = 6,
    TAG_BYTE = 8,
};

struct node_type {
    const char *name;
    uint32_t bytes; /* of a node that gives no size of its own */
};

/* After the objects come a node for each root's name, one for all static fields, and the top. */
struct dump {
    FILE *file;
    uint64_t written;
    const struct heap_graph *graph;
    GArray *types;
    uint32_t *class_types;
    GPtrArray *groups; /* the children of each of those nodes, as a GArray of uint32_t */
    uint32_t first_group_type;
    GByteArray *node;
};

static void put(struct dump *dump, uint64_t number, size_t size)
{
    dump->written += fwrite_unlocked(&number, 1, size, dump->file);
}

/* Each unit of UTF-16 is encoded by itself, as UTF-8 would. */
static void put_text(struct dump *dump, const char *text)
{
    glong count = 0;
    g_autofree gunichar2 *units = g_utf8_to_utf16(text, -1, NULL, &count, NULL);

    put(dump, (uint64_t)count, 4);
    for (glong i = 0; i < count; i++) {
        uint64_t bytes = 0;
        int size = g_unichar_to_utf8(units[i], (char *)&bytes);

        put(dump, bytes, (size_t)size);
    }
}

static void begin_object(struct dump *dump, const char *type, uint32_t version, uint32_t oldest)
{
    put(dump, TAG_BEGIN, 1);
    put(dump, TAG_BEGIN, 1); /* its type is an object too, of no type */
    put(dump, TAG_NULL, 1);
    put(dump, version, 4);
    put(dump, oldest, 4);
    put_text(dump, type);
    put(dump, TAG_END, 1);
}

/* Seven bits at a time, the highest first, with their sign. */
static void append_number(GByteArray *bytes, int32_t number)
{
    int shift = 0;

    while (shift < 28 && number >> (shift + 6) != (number < 0 ? -1 : 0))
        shift += 7;
    for (; shift >= 0; shift -= 7)
        g_byte_array_append(bytes, &(uint8_t){(number >> shift & 0x7f) | (shift ? 0x80 : 0)}, 1);
}

static uint32_t bytes_of(const struct size_class *class)
{
    return (uint32_t)MIN(class->bytes, INT32_MAX);
}

static const GByteArray *encode(const struct dump *dump, uint32_t node)
{
    const struct heap_graph *graph = dump->graph;
    const GArray *group =
        node < graph->ends->len ? NULL : dump->groups->pdata[node - graph->ends->len];
    uint32_t type = group ? dump->first_group_type + node - graph->ends->len
                          : dump->class_types[numbers_in(graph->object_classes)[node]];
    uint32_t bytes = group ? 0 : bytes_of(class_of(graph, node));
    uint32_t first = group ? 0 : first_reference(graph, node);
    uint32_t end = group ? group->len : first_reference(graph, node + 1);
    bool has_own_size = bytes != g_array_index(dump->types, struct node_type, type).bytes;

    append_number(g_byte_array_set_size(dump->node, 0), (int32_t)(type << 1 | has_own_size));
    if (has_own_size)
        append_number(dump->node, (int32_t)bytes);
    append_number(dump->node, (int32_t)(end - first));
    for (; first < end; first++)
        append_number(dump->node,
                      (int32_t)(numbers_in(group ? group : graph->targets)[first] - node));
    return dump->node;
}

static void add_types(struct dump *dump, const struct report *report)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    const GArray *classes = dump->graph->classes;

    dump->class_types = g_new(uint32_t, classes->len + 1);
    row_named(dump->types, indexes, "UNDEFINED"); /* as their own writer has it */
    for (guint i = 0; i < classes->len; i++) {
        const struct size_class *class = row_at(classes, i);
        struct node_type *type =
            row_named(dump->types, indexes, name_table_type(report->names, class->type));

        type->bytes = type->bytes ? type->bytes : bytes_of(class);
        dump->class_types[i] = (uint32_t)(type - (struct node_type *)dump->types->data);
    }
    dump->first_group_type = dump->types->len;
}

/* Returns its node. */
static uint32_t add_group(struct dump *dump, const char *name, GArray *children)
{
    g_array_append_vals(dump->types, &(struct node_type){name}, 1);
    g_ptr_array_add(dump->groups, children);
    return dump->graph->ends->len + dump->groups->len - 1;
}

static void add_roots(struct dump *dump, const struct report *report)
{
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    GArray *statics = g_array_new(false, false, sizeof(uint32_t)), *top = g_array_copy(statics);

    FOR_EACH_ROW (const struct graph_root, root, dump->graph->roots) {
        GArray *children = g_hash_table_lookup(groups, root->name);

        if (!children) {
            const char *name = name_table_intern(report->recording->names, root->name);
            bool is_static = g_str_has_prefix(name, "static ");

            children = g_array_new(false, false, sizeof(uint32_t));
            g_hash_table_insert(groups, (char *)root->name, children);
            name = is_static ? report_text(report, "[static var %s]", name + strlen("static "))
                             : report_text(report, "[%s]", name);
            g_array_append_vals(is_static ? statics : top,
                                &(uint32_t){add_group(dump, name, children)}, 1);
        }
        g_array_append_vals(children, &(uint32_t){(uint32_t)root->object}, 1);
    }
    g_array_append_vals(top, &(uint32_t){add_group(dump, "[static vars]", statics)}, 1);
    add_group(dump, "[.NET Roots]", top);
}

static void put_graph(struct dump *dump)
{
    uint32_t objects = dump->graph->ends->len, count = objects + dump->groups->len;
    uint64_t bytes = 0, offset = 0;

    FOR_EACH_ROW (const struct size_class, class, dump->graph->classes)
        bytes += bytes_of(class) * class->count;
    begin_object(dump, "Graphs.MemoryGraph", 1, 0);
    put(dump, bytes, 8);
    put(dump, count - 1, 4);
    put(dump, dump->types->len, 4);
    FOR_EACH_ROW (const struct node_type, type, dump->types) {
        put_text(dump, type->name);
        put(dump, type->bytes, 4);
        put(dump, NO_TEXT, 4); /* its module */
    }
    put(dump, count, 4);
    for (uint32_t node = 0; node < count; offset += encode(dump, node++)->len)
        put(dump, offset, 4);
    put(dump, offset, 4);
    for (uint32_t node = 0; node < count; node++) {
        const GByteArray *encoded = encode(dump, node);

        dump->written += fwrite_unlocked(encoded->data, 1, encoded->len, dump->file);
    }
    put(dump, count, 4);
    for (uint32_t node = 0; node < count; node++)
        put(dump, node < objects ? snapshot_address(node) : 0, 8);
    put(dump, TAG_BYTE, 1);
    put(dump, true, 1); /* it is of 64 bits */
    put(dump, TAG_END, 1);
}

static void put_dump(struct dump *dump, const struct report *report,
                     const struct snapshot_row *snapshot)
{
    const union {
        float number;
        uint32_t bits;
    } one = {1};

    put_text(dump, MAGIC);
    begin_object(dump, "GCHeapDump", 10, 8);
    put_graph(dump);
    put(dump, true, 1);     /* of 64 bits, again */
    put(dump, one.bits, 4); /* counts and sizes are not sampled */
    put(dump, one.bits, 4);
    put(dump, TAG_NULL, 1); /* JavaScript's heap, and the GC's segments */
    put(dump, TAG_NULL, 1);
    put(dump, NO_TEXT, 4); /* a log */
    put(dump, TICKS_AT_1970 + snapshot->wall_ns / NS_PER_TICK, 8);
    put(dump, NO_TEXT, 4); /* the machine */
    put_text(dump, recording_process(report->recording, snapshot->pid)->name);
    put(dump, recording_pid(report->recording, snapshot->pid), 4);
    put(dump, 0, 8); /* its committed and its resident memory */
    put(dump, 0, 8);
    put(dump, 0, 4); /* factors by type */
    put(dump, TAG_END, 1);
    put(dump, TAG_END, 1);

    uint64_t table = dump->written;

    put(dump, 0, 4); /* of forward references */
    put(dump, table, 4);
}

/* NULL if none has its graph. */
static const struct snapshot_row *last_snapshot(const struct report *report)
{
    const struct snapshot_row *last = NULL;

    FOR_EACH_ROW (const struct snapshot_row, row, report_rows(report, &snapshots_table))
        last = row->summary->graph ? row : last;
    return last;
}

static void write_gcdump(FILE *file, const struct report *report,
                         G_GNUC_UNUSED const struct output_options *options)
{
    const struct snapshot_row *snapshot = last_snapshot(report);
    g_autoptr(HeapGraph) empty = heap_graph_new(0);
    g_autoptr(GArray) types = ROWS_OF(node_type);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GByteArray) node = g_byte_array_new();
    struct dump dump = {
        file,        0, snapshot ? snapshot->summary->graph : empty, types, .groups = groups,
        .node = node};

    add_types(&dump, report);
    add_roots(&dump, report);
    put_dump(&dump, report, snapshot ? snapshot : &(struct snapshot_row){0});
    g_free(dump.class_types);
}

static char *caveat(const struct report *report, G_GNUC_UNUSED const struct output_options *options)
{
    if (!last_snapshot(report))
        return g_strdup("the gcdump is empty, since no heap snapshot was analysed. Take one with "
                        "--heap-shot.");
    return report_rows(report, &snapshots_table)->len > 1
               ? g_strdup("the gcdump has only the last snapshot. Pick another with --to or "
                          "--process.")
               : NULL;
}

const struct format gcdump_format = {
    "gcdump",        {".gcdump"},       "a heap snapshot, for PerfView and Visual Studio",
    write_gcdump,    .is_binary = true, .needs_graph = true,
    .caveat = caveat};
