/* Every word of a root's range is passed on, since only those that are an object's address count.
 * That needs none of their descriptors. */
#include "sgen_roots.h"

#include "mono/mono_names.h"
#include "sgen_layout.h"

#include <allocbpf/units.h>

#define MAX_WORDS (32U << 20) /* in all: of the tables, their entries and the roots */
#define WORDS_AT_A_TIME 8192U
#define MAX_FIELDS 65536
#define MAX_DOMAINS 1024
#define LEAST_ADDRESS 65536

#define CLASS_VTABLE_SLOTS 84
#define CLASS_FIELDS 144
#define CLASS_VTABLES 200 /* their highest index, and then one for each domain */
#define VTABLE_SLOTS 72   /* which the address of the static fields follows */
#define TYPE_ATTRIBUTES 8
#define IS_STATIC 0x10
#define IS_LITERAL 0x40
#define HANDLE_TABLE_BYTES 312

enum source {
    SOURCE_STATIC = 3,
    SOURCE_THREAD_STATIC = 4,
    SOURCE_GC_HANDLE = 6,
    SOURCE_HANDLE_STACK = 14,
};

struct root_entry {
    uint64_t next, start, end, descriptor;
    uint32_t source, unused;
    uint64_t description;
};

struct field {
    uint64_t type, name, class;
    int32_t offset, unused;
};

struct reader {
    const struct mono_view *mono;
    const struct heap_sink *sink;
    GHashTable *owners; /* the start of static fields -> their class */
    guint words_left;
    struct memory_reader tables; /* for what lists the roots. What only names them may be absent */
};

static void find_owners(struct reader *reader, const GArray *types)
{
    for (guint i = 0; i < types->len && (i % 1024 || reader->sink->is_held(reader->sink->context));
         i++) {
        struct memory_reader memory = process_reader(reader->mono->process);
        uint64_t class = g_array_index(types, uint64_t, i) - reader->mono->layout.class_type;
        uint64_t vtables = memory_pointer(&memory, class, CLASS_VTABLES);
        uint64_t last = at_most(memory_field(&memory, vtables, 0, 2), MAX_DOMAINS);
        uint64_t slots = memory_field(&memory, class, CLASS_VTABLE_SLOTS, 4);

        for (uint64_t domain = 0; vtables && domain <= last && !memory.failed; domain++) {
            uint64_t vtable = memory_pointer(&memory, vtables, 8 + 8 * domain);
            uint64_t statics = memory_pointer(&memory, vtable, VTABLE_SLOTS + 8 * slots);

            if (statics && memory_pointer(&memory, vtable, 0) == class)
                g_hash_table_insert(reader->owners, GSIZE_TO_POINTER(statics),
                                    GSIZE_TO_POINTER(class));
        }
    }
}

static GArray *static_fields_of(const struct process *process, uint64_t class)
{
    GArray *fields = g_array_new(false, false, sizeof(struct field));
    struct memory_reader memory = process_reader(process);
    uint64_t first = memory_pointer(&memory, class, CLASS_FIELDS);
    struct field field;

    for (uint64_t i = 0; first && i < MAX_FIELDS &&
                         memory_read(&memory, first + i * sizeof(field), &field, sizeof(field)) &&
                         field.class == class;
         i++) {
        if ((memory_field(&memory, field.type, TYPE_ATTRIBUTES, 2) & (IS_STATIC | IS_LITERAL)) ==
                IS_STATIC &&
            field.offset >= 0)
            g_array_append_val(fields, field);
    }
    return fields;
}

/* A structure's references lie inside its field. */
static char *static_name(const struct reader *reader, const char *class, const GArray *fields,
                         uint64_t offset)
{
    const struct field *holder = NULL;

    for (guint i = 0; i < fields->len; i++) {
        const struct field *field = &g_array_index(fields, struct field, i);

        if ((uint64_t)field->offset <= offset && (!holder || field->offset > holder->offset))
            holder = field;
    }

    g_autofree char *name = holder ? process_string(reader->mono->process, holder->name) : NULL;

    return class && name ? g_strdup_printf("static %s.%s", class, name)
                         : g_strdup("a static field");
}

static void add_statics(const struct reader *reader, uint64_t start, const GArray *words)
{
    uint64_t class = GPOINTER_TO_SIZE(g_hash_table_lookup(reader->owners, GSIZE_TO_POINTER(start)));
    g_autoptr(GArray) fields = static_fields_of(reader->mono->process, class);
    g_autofree char *class_name = mono_class_name(reader->mono, class);

    for (guint i = 0; i < words->len; i++) {
        uint64_t word = g_array_index(words, uint64_t, i);
        g_autofree char *name = word >= LEAST_ADDRESS && word % 8 == 0
                                    ? static_name(reader, class_name, fields, UINT64_C(8) * i)
                                    : NULL;

        if (name)
            reader->sink->add_root(reader->sink->context,
                                   &(struct event_root){word, ROOT_STATIC, name});
    }
}

static void spend(struct reader *reader, guint words)
{
    reader->words_left -= MIN(reader->words_left, words);
}

/* In parts, so that a false count takes no more memory than the target has there. */
static GArray *read_words(struct reader *reader, uint64_t address, uint64_t count)
{
    GArray *words = g_array_new(false, false, sizeof(uint64_t));

    for (guint done = 0; done < count && reader->words_left; done = words->len) {
        guint part = (guint)at_most(count - done, WORDS_AT_A_TIME);

        spend(reader, part);
        g_array_set_size(words, done + part);
        if (!process_read(reader->mono->process, address + done * sizeof(uint64_t),
                          &g_array_index(words, uint64_t, done), part * sizeof(uint64_t)))
            return g_array_set_size(words, done);
    }
    return words;
}

static GArray *words_of(struct reader *reader, const struct root_entry *entry)
{
    if (entry->source != SOURCE_GC_HANDLE || entry->end - entry->start != HANDLE_TABLE_BYTES)
        return read_words(reader, entry->start, (entry->end - entry->start) / sizeof(uint64_t));

    GArray *handles = sgen_read_array_list(&reader->tables, entry->start);

    spend(reader, handles->len);
    return handles;
}

static void add_entry(struct reader *reader, const struct root_entry *entry)
{
    g_autoptr(GArray) words = words_of(reader, entry);
    g_autofree char *description = entry->source == SOURCE_STATIC
                                       ? NULL
                                       : process_string(reader->mono->process, entry->description);
    struct event_root root = {0, entry->source == SOURCE_HANDLE_STACK ? ROOT_PASSING : ROOT_RUNTIME,
                              description ? description : NAME_RUNTIME};

    if (entry->source == SOURCE_STATIC) {
        add_statics(reader, entry->start, words);
        return;
    }
    if (entry->source == SOURCE_GC_HANDLE || entry->source == SOURCE_THREAD_STATIC)
        root.name = entry->source == SOURCE_GC_HANDLE ? "GC handle" : "a thread-static field";
    for (guint i = 0; i < words->len; i++) {
        root.address = g_array_index(words, uint64_t, i) & ~TAG_MASK; /* a handle has flags there */
        if (root.address >= LEAST_ADDRESS)
            reader->sink->add_root(reader->sink->context, &root);
    }
}

static void add_chain(struct reader *reader, uint64_t first)
{
    struct root_entry entry = {first};

    while (reader->words_left && entry.next &&
           memory_read(&reader->tables, entry.next, &entry, sizeof(entry))) {
        add_entry(reader, &entry);
        spend(reader, reader->sink->is_held(reader->sink->context) ? sizeof(entry) / 8 : MAX_WORDS);
    }
}

bool sgen_add_roots(const struct mono_view *mono, uint64_t tables, const GArray *types,
                    const struct heap_sink *sink)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    struct reader reader = {mono, sink, owners, MAX_WORDS, process_reader(mono->process)};
    struct hash_table all[ROOT_TABLES];

    find_owners(&reader, types);
    memory_read(&reader.tables, tables, all, sizeof(all));
    for (const struct hash_table *table = all; table < all + ROOT_TABLES; table++) {
        g_autoptr(GArray) buckets = read_words(&reader, table->buckets, table->bucket_count);

        for (guint i = 0; i < buckets->len; i++)
            add_chain(&reader, g_array_index(buckets, uint64_t, i));
    }
    return !reader.tables.failed;
}
