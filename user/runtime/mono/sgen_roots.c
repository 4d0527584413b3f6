/* Every word of a root's range is passed on, since only those that are an object's address count.
 * That needs none of their descriptors. */
#include "sgen_roots.h"

#include "mono/mono_fields.h"
#include "sgen_layout.h"

#include <allocbpf/units.h>

#define MAX_WORDS (30U << 20) /* in all: of the tables, their entries and the roots */
#define ENTRY_COST_WORDS 16
#define WORDS_AT_A_TIME 8192U
#define LEAST_ADDRESS 65536

#define HANDLE_TABLE_BYTES 312
#define QUEUE_COUNT 16
/* A thread's statics begin with the addresses of further parts, each four times the last. */
#define STATIC_PARTS 8
#define FIRST_PART_WORDS 128U

enum source {
    SOURCE_FINALIZER_QUEUE = 2,
    SOURCE_STATIC,
    SOURCE_THREAD_STATIC,
    SOURCE_CONTEXT_STATIC,
    SOURCE_GC_HANDLE,
    SOURCE_HANDLE_STACK = 14,
};

struct root_entry {
    uint64_t next, start, end, descriptor;
    uint32_t source, unused;
    uint64_t description;
};

struct copied_root {
    struct root_entry entry;
    guint words_end; /* its own begin where those of the one before end */
};

struct sgen_roots {
    const struct mono_view *mono;
    GArray *all;   /* struct copied_root */
    GArray *words; /* uint64_t */
    guint words_left;
};

static void spend(struct sgen_roots *roots, guint words)
{
    roots->words_left -= MIN(roots->words_left, words);
}

/* In parts, so that a false count takes no more memory than the target has there. */
static void read_words(struct sgen_roots *roots, GArray *words, uint64_t address, uint64_t count)
{
    for (uint64_t done = 0; address && done < count && roots->words_left; done += WORDS_AT_A_TIME) {
        guint first = words->len, part = (guint)at_most(count - done, WORDS_AT_A_TIME);

        spend(roots, part);
        g_array_set_size(words, first + part);
        if (!process_read(roots->mono->process, address + done * sizeof(uint64_t),
                          &g_array_index(words, uint64_t, first), part * sizeof(uint64_t))) {
            g_array_set_size(words, first);
            return;
        }
    }
}

static bool is_handle_table(const struct root_entry *entry)
{
    return entry->source == SOURCE_GC_HANDLE && entry->end - entry->start == HANDLE_TABLE_BYTES;
}

static void copy_entry(struct sgen_roots *roots, struct memory_reader *tables,
                       const struct root_entry *entry)
{
    bool has_parts =
        entry->source == SOURCE_THREAD_STATIC || entry->source == SOURCE_CONTEXT_STATIC;

    if (is_handle_table(entry)) {
        g_autoptr(GArray) handles = sgen_read_array_list(tables, entry->start);

        spend(roots, handles->len);
        g_array_append_vals(roots->words, handles->data, handles->len);
    } else {
        read_words(roots, roots->words, entry->start, (entry->end - entry->start) / 8);
    }
    for (uint64_t part = 1; has_parts && part < STATIC_PARTS; part++)
        read_words(roots, roots->words, memory_pointer(tables, entry->start, 8 * part),
                   FIRST_PART_WORDS << 2 * part);
    g_array_append_vals(roots->all, &(struct copied_root){*entry, roots->words->len}, 1);
    spend(roots, ENTRY_COST_WORDS);
}

static void copy_table(struct sgen_roots *roots, struct memory_reader *tables,
                       const struct hash_table *table)
{
    g_autoptr(GArray) buckets = g_array_new(false, false, sizeof(uint64_t));
    uint32_t left = table->entry_count + 1; /* a thread may have stopped as it added one */

    read_words(roots, buckets, table->buckets, table->bucket_count);
    for (guint i = 0; i < buckets->len; i++) {
        for (struct root_entry entry = {g_array_index(buckets, uint64_t, i)};
             left && roots->words_left && entry.next &&
             memory_read(tables, entry.next, &entry, sizeof(entry));
             left--)
            copy_entry(roots, tables, &entry);
    }
}

struct sgen_roots *sgen_roots_copy(const struct mono_view *mono, const struct sgen_tables *tables)
{
    g_autoptr(SgenRoots) roots = g_new(struct sgen_roots, 1);
    struct memory_reader reader = process_reader(mono->process);
    uint64_t bias = mono->module->bias;
    struct hash_table all[ROOT_TABLES];

    *roots = (struct sgen_roots){mono, g_array_new(false, false, sizeof(struct copied_root)),
                                 g_array_new(false, false, sizeof(uint64_t)), MAX_WORDS};
    memory_read(&reader, bias + tables->roots, all, sizeof(all));
    for (size_t i = 0; i < ROOT_TABLES; i++)
        copy_table(roots, &reader, &all[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(tables->finalizer_queues); i++) {
        uint64_t queue = bias + tables->finalizer_queues[i];
        uint64_t start = memory_pointer(&reader, queue, 0);
        uint64_t end = start + 8 * memory_pointer(&reader, queue, QUEUE_COUNT);

        copy_entry(roots, &reader,
                   &(struct root_entry){0, start, end, .source = SOURCE_FINALIZER_QUEUE});
    }
    return reader.failed || !roots->words_left ? NULL : g_steal_pointer(&roots);
}

void sgen_roots_free(struct sgen_roots *roots)
{
    if (!roots)
        return;
    g_array_unref(roots->all);
    g_array_unref(roots->words);
    g_free(roots);
}

static void add_statics(const struct sgen_roots *roots, uint64_t class, struct cursor words,
                        const struct root_sink *sink)
{
    for (uint32_t offset = 0; offset < words.size; offset += 8) {
        uint64_t word = cursor_uint_at(words, offset, 8);

        if (!sink->word_at(sink->context, word))
            continue;

        g_autofree char *field = mono_static_name(roots->mono, class, offset);
        g_autofree char *name = field ? g_strconcat("static ", field, NULL) : NULL;

        sink->add_root(sink->context,
                       (struct event_root){word, ROOT_STATIC, name ? name : "a static field"}, 0);
    }
}

static void add_others(const struct sgen_roots *roots, const struct root_entry *entry,
                       struct cursor words, const struct root_sink *sink)
{
    g_autofree char *description = process_string(roots->mono->process, entry->description);
    struct event_root root = {0, ROOT_RUNTIME, description ? description : NAME_RUNTIME};
    unsigned traits = 0;

    if (entry->source == SOURCE_GC_HANDLE) {
        traits = is_handle_table(entry) ? 0 : ROOT_PINS;
        root.name = traits ? "pinned GC handle" : "GC handle";
    } else if (entry->source == SOURCE_THREAD_STATIC) {
        root.name = "a thread-static field";
    } else if (entry->source == SOURCE_FINALIZER_QUEUE) {
        root = (struct event_root){0, ROOT_PASSING, "finalizer queue"};
        traits = ROOT_FINALIZES;
    } else if (entry->source == SOURCE_HANDLE_STACK) {
        root.kind = ROOT_PASSING;
    }
    while (cursor_left(&words)) {
        root.address = cursor_uint(&words, 8) & ~TAG_MASK; /* a handle has flags there */
        if (root.address >= LEAST_ADDRESS)
            sink->add_root(sink->context, root, traits);
    }
}

void sgen_roots_add(const struct sgen_roots *roots, const struct root_sink *sink)
{
    g_autoptr(GHashTable) owners = mono_static_owners(roots->mono);

    for (guint i = 0, first = 0; i < roots->all->len; i++) {
        const struct copied_root *root = &g_array_index(roots->all, struct copied_root, i);
        struct cursor words = cursor_over(&g_array_index(roots->words, uint64_t, first),
                                          sizeof(uint64_t) * (root->words_end - first));
        void *owner = g_hash_table_lookup(owners, GSIZE_TO_POINTER(root->entry.start));

        if (root->entry.source == SOURCE_STATIC)
            add_statics(roots, GPOINTER_TO_SIZE(owner), words, sink);
        else
            add_others(roots, &root->entry, words, sink);
        first = root->words_end;
    }
}
