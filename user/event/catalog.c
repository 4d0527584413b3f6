#include "catalog.h"

#include "printable.h"
#include "word_keys.h"

#define MIXER UINT64_C(0x9e3779b97f4a7c15)
#define SEPARATOR "\n" /* between the texts of one value. No printable text has it */
#define IS_PASSING 1   /* the variety of labels that have a trace, whose texts are not kept */

_Static_assert(sizeof(struct event_location) == 48, "it has no padding, so its bytes compare");

/* What an id stands for. */
struct entry {
    union {
        struct {
            uint32_t caller, method, location;
        };
        struct event_location *place; /* with no id, and with texts of the catalog's */
        struct {
            char *text;       /* NULL until it is known */
            unsigned variety; /* a method's form, or the state of a module's lines */
        };
    };
    /* A stack mostly goes on as it last did, and its frames' ids are neighbours, so this misses
     * the CPU's cache far less than the index does. */
    uint32_t last_callee;
    bool is_announced;
};

struct table {
    GArray *entries; /* by id. Parts share the whole's, like the next */
    GArray *free_ids;
    GArray *own_ids;   /* of a part; else NULL */
    GHashTable *index; /* a value's hash, or the next that was free -> its id */
};

struct catalog {
    struct event_sink next;
    struct table tables[ID_KIND_COUNT];
    GStringChunk *texts; /* of locations */
    GArray *traced_ids;  /* a ring of those of labels that have a trace */
    guint traced_count;
    size_t size;
    uint32_t last_root; /* the `last_callee` of STACK_EMPTY */
    GPtrArray *retired; /* parts. They share it too */
};

static struct entry *entry_at(const struct catalog *catalog, enum id_kind kind, uint32_t id)
{
    return &g_array_index(catalog->tables[kind].entries, struct entry, id);
}

static uint32_t add(struct catalog *catalog, enum id_kind kind, struct entry entry)
{
    const struct table *table = &catalog->tables[kind];
    uint32_t id = table->entries->len;

    if (table->free_ids->len) {
        id = g_array_index(table->free_ids, uint32_t, --table->free_ids->len);
        *entry_at(catalog, kind, id) = entry;
    } else {
        g_array_append_val(table->entries, entry);
    }
    if (table->own_ids)
        g_array_append_val(table->own_ids, id);
    catalog->size++;
    return id;
}

static GArray *new_ids(void)
{
    return g_array_new(false, true, sizeof(uint32_t));
}

static struct catalog *new_without_entries(struct event_sink next)
{
    struct catalog catalog = {next, .texts = g_string_chunk_new(4096), new_ids()};

    for (int kind = 0; kind < ID_KIND_COUNT; kind++)
        catalog.tables[kind].index = g_hash_table_new(hash_word, NULL);
    return g_memdup2(&catalog, sizeof(catalog));
}

static void free_but_entries(struct catalog *catalog)
{
    for (int kind = 0; kind < ID_KIND_COUNT; kind++) {
        g_hash_table_unref(catalog->tables[kind].index);
        g_clear_pointer(&catalog->tables[kind].own_ids, g_array_unref);
    }
    g_array_unref(catalog->traced_ids);
    g_string_chunk_free(catalog->texts);
    g_free(catalog);
}

struct catalog *catalog_new(struct event_sink next)
{
    struct catalog *catalog = new_without_entries(next);

    catalog->retired = g_ptr_array_new_with_free_func((GDestroyNotify)free_but_entries);
    for (int kind = 0; kind < ID_KIND_COUNT; kind++) {
        catalog->tables[kind].entries = g_array_new(false, false, sizeof(struct entry));
        catalog->tables[kind].free_ids = new_ids();
        add(catalog, kind, (struct entry){.is_announced = true});
    }
    return catalog;
}

struct catalog *catalog_part_new(struct catalog *whole)
{
    struct catalog *part = new_without_entries(whole->next);

    part->retired = whole->retired;
    for (int kind = 0; kind < ID_KIND_COUNT; kind++)
        part->tables[kind] =
            (struct table){whole->tables[kind].entries, whole->tables[kind].free_ids, new_ids(),
                           part->tables[kind].index};
    return part;
}

void catalog_retire(struct catalog *part)
{
    g_ptr_array_add(part->retired, part);
}

static void end_ids(const struct catalog *part, enum id_kind kind)
{
    const struct table *table = &part->tables[kind];

    for (guint i = 0; i < table->own_ids->len; i++) {
        uint32_t id = g_array_index(table->own_ids, uint32_t, i);
        struct entry *entry = entry_at(part, kind, id);

        if (entry->is_announced)
            event_emit(part->next, &(struct event){EVENT_ID_END, .ended = {kind, id}});
        if (kind != ID_STACK)
            g_free(entry->text);
        *entry = (struct entry){0};
        g_array_append_val(table->free_ids, id);
    }
}

void catalog_recycle(struct catalog *whole)
{
    for (guint i = 0; i < whole->retired->len; i++) {
        for (int kind = 0; kind < ID_KIND_COUNT; kind++)
            end_ids(whole->retired->pdata[i], kind);
    }
    g_ptr_array_set_size(whole->retired, 0);
}

size_t catalog_size(const struct catalog *catalog)
{
    return catalog->size;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (int kind = 0; kind < ID_KIND_COUNT; kind++) {
        for (guint id = 0; kind != ID_STACK && id < catalog->tables[kind].entries->len; id++)
            g_free(entry_at(catalog, kind, id)->text); /* or its place */
        g_array_unref(catalog->tables[kind].entries);
        g_array_unref(catalog->tables[kind].free_ids);
    }
    g_ptr_array_unref(catalog->retired);
    free_but_entries(catalog);
}

static uint64_t hash_of(enum id_kind kind, const struct entry *entry)
{
    uint64_t hash = 0;

    if (kind == ID_STACK)
        return ((uint64_t)entry->caller << 32 | entry->method) + entry->location * MIXER;

    size_t size = kind == ID_LOCATION ? sizeof(*entry->place) : strlen(entry->text);

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ hash >> 32 ^ (uint8_t)entry->text[i]) * MIXER;
    return hash;
}

static bool are_equal(enum id_kind kind, const struct entry *a, const struct entry *b)
{
    if (kind == ID_STACK)
        return a->caller == b->caller && a->method == b->method && a->location == b->location;
    if (kind == ID_LOCATION)
        return !memcmp(a->place, b->place, sizeof(*a->place));
    return !g_strcmp0(a->text, b->text) && (kind != ID_MODULE || a->variety == b->variety);
}

static uint32_t intern(struct catalog *catalog, enum id_kind kind, struct entry wanted)
{
    GHashTable *index = catalog->tables[kind].index;
    uint64_t key = hash_of(kind, &wanted);
    uint32_t id = 0;

    for (; (id = GPOINTER_TO_UINT(g_hash_table_lookup(index, GSIZE_TO_POINTER(key)))); key++) {
        if (are_equal(kind, entry_at(catalog, kind, id), &wanted))
            return id;
    }
    if (kind == ID_LOCATION)
        wanted.place = g_memdup2(wanted.place, sizeof(*wanted.place));
    else if (kind != ID_STACK)
        wanted.text = g_strdup(wanted.text);
    id = add(catalog, kind, wanted);
    g_hash_table_insert(index, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(id));
    return id;
}

static void announce_text(const struct catalog *catalog, enum id_kind kind, uint32_t id)
{
    const struct entry *entry = entry_at(catalog, kind, id);

    if (!entry->text)
        return;

    /* Other tools print the names in a log as they are. */
    g_autofree char *name = printable(entry->text);
    g_auto(GStrv) texts = g_strsplit(entry->text, SEPARATOR, -1);
    struct event event = {kind == ID_TYPE ? EVENT_TYPE_NAME : EVENT_METHOD_NAME,
                          .name = {id, name, entry->variety}};

    if (kind == ID_MODULE) {
        event = (struct event){EVENT_MODULE,
                               .module = {id, entry->variety, texts[0], texts[1], texts[2]}};
    } else if (kind == ID_LABELS) {
        event = (struct event){EVENT_LABELS, .label_set = {id}};
        for (int label = 0; label < LABEL_COUNT; label++)
            event.label_set.values[label] = texts[label];
    }
    event_emit(catalog->next, &event);
}

/* Returns whether it is yet to be announced. */
static bool use(struct catalog *catalog, enum id_kind kind, uint32_t id)
{
    struct entry *entry = entry_at(catalog, kind, id);

    return !entry->is_announced && (entry->is_announced = true);
}

static void use_text(struct catalog *catalog, enum id_kind kind, uint32_t id)
{
    if (!use(catalog, kind, id))
        return;
    announce_text(catalog, kind, id);
    if (kind == ID_LABELS && entry_at(catalog, kind, id)->variety == IS_PASSING)
        g_clear_pointer(&entry_at(catalog, kind, id)->text, g_free);
}

static void use_location(struct catalog *catalog, uint32_t id)
{
    if (!use(catalog, ID_LOCATION, id))
        return;

    struct event event = {EVENT_LOCATION, .location = *entry_at(catalog, ID_LOCATION, id)->place};

    event.location.id = id;
    use_text(catalog, ID_MODULE, event.location.module);
    event_emit(catalog->next, &event);
}

static void use_new_stack(struct catalog *catalog, uint32_t id)
{
    g_autoptr(GArray) unused = g_array_new(false, false, sizeof(id));

    for (; use(catalog, ID_STACK, id); id = entry_at(catalog, ID_STACK, id)->caller)
        g_array_append_val(unused, id);
    for (guint i = unused->len; i--;) {
        struct entry stack = *entry_at(catalog, ID_STACK, id = g_array_index(unused, uint32_t, i));

        use_text(catalog, ID_METHOD, stack.method);
        use_location(catalog, stack.location);
        event_emit(catalog->next,
                   &(struct event){EVENT_STACK,
                                   .stack = {id, stack.caller, stack.method, stack.location}});
    }
}

static void consume(void *consumer, const struct event *event)
{
    struct catalog *catalog = consumer;
    struct event_site site = event_site(event);

    use_text(catalog, ID_TYPE, site.type);
    if (event->labels)
        use_text(catalog, ID_LABELS, event->labels);
    if (!entry_at(catalog, ID_STACK, site.stack)->is_announced)
        use_new_stack(catalog, site.stack);
    event_emit(catalog->next, event);
}

struct event_sink catalog_sink(struct catalog *catalog)
{
    return (struct event_sink){consume, catalog};
}

uint32_t catalog_reserve(struct catalog *catalog, enum id_kind kind)
{
    return add(catalog, kind, (struct entry){0});
}

void catalog_name(struct catalog *catalog, enum id_kind kind, uint32_t id, const char *name)
{
    struct entry *entry = entry_at(catalog, kind, id);

    g_free(entry->text);
    entry->text = g_strdup(name);
    if (entry->is_announced)
        announce_text(catalog, kind, id);
}

uint32_t catalog_intern(struct catalog *catalog, enum id_kind kind, const char *name)
{
    return catalog_intern_as(catalog, kind, name, FORM_UNKNOWN);
}

uint32_t catalog_intern_as(struct catalog *catalog, enum id_kind kind, const char *name,
                           enum method_form form)
{
    return intern(catalog, kind, (struct entry){.text = (char *)name, .variety = form});
}

static char *join_texts(const char *const *texts, size_t count)
{
    GString *joined = g_string_new(NULL);

    for (size_t i = 0; i < count; i++) {
        g_autofree char *text = printable(texts[i] ? texts[i] : "");

        g_string_append(g_string_append(joined, text), SEPARATOR);
    }
    return g_string_free(joined, false);
}

uint32_t catalog_module(struct catalog *catalog, const struct event_module *module)
{
    const char *texts[] = {module->name, module->build_id, module->pdb_id};
    g_autofree char *joined = join_texts(texts, G_N_ELEMENTS(texts));

    return intern(
        catalog, ID_MODULE,
        (struct entry){.text = joined,
                       module->lines < LINES_STATE_COUNT ? module->lines : LINES_MISSING});
}

/* Takes over `text`. */
static uint32_t add_traced(struct catalog *catalog, char *text)
{
    guint slot = catalog->traced_count++ % MAX_TRACED_SETS;

    g_array_set_size(catalog->traced_ids, MAX(catalog->traced_ids->len, slot + 1));

    uint32_t *id = &g_array_index(catalog->traced_ids, uint32_t, slot);

    *id = *id ? *id : catalog_reserve(catalog, ID_LABELS);
    g_free(entry_at(catalog, ID_LABELS, *id)->text);
    *entry_at(catalog, ID_LABELS, *id) = (struct entry){.text = text, IS_PASSING};
    return *id;
}

uint32_t catalog_labels(struct catalog *catalog, const struct event_labels *labels)
{
    g_autofree char *joined = join_texts(labels->values, LABEL_COUNT);
    const char *trace = labels->values[LABEL_TRACE];

    if (trace && *trace)
        return add_traced(catalog, g_steal_pointer(&joined));
    return intern(catalog, ID_LABELS, (struct entry){.text = joined});
}

static const char *keep_text(struct catalog *catalog, const char *text)
{
    g_autofree char *clean = printable(text ? text : "");

    return g_string_chunk_insert_const(catalog->texts, clean);
}

uint32_t catalog_location(struct catalog *catalog, const struct event_location *location)
{
    struct event_location place = *location;

    place.id = 0;
    place.reason = place.reason < REASON_COUNT ? place.reason : REASON_UNKNOWN;
    place.file = keep_text(catalog, place.file);
    place.checksum = keep_text(catalog, place.checksum);
    place.signature = keep_text(catalog, place.signature);
    return intern(catalog, ID_LOCATION, (struct entry){.place = &place});
}

uint32_t catalog_stack_at(struct catalog *catalog, uint32_t caller, uint32_t method,
                          uint32_t location)
{
    uint32_t id = caller ? entry_at(catalog, ID_STACK, caller)->last_callee : catalog->last_root;
    const struct entry *last = entry_at(catalog, ID_STACK, id);

    if (id && last->method == method && last->location == location)
        return id;
    id = intern(catalog, ID_STACK, (struct entry){.caller = caller, method, location});
    return *(caller ? &entry_at(catalog, ID_STACK, caller)->last_callee : &catalog->last_root) = id;
}

uint32_t catalog_stack(struct catalog *catalog, uint32_t caller, uint32_t method)
{
    return catalog_stack_at(catalog, caller, method, 0);
}

const char *catalog_take_frame(const struct catalog *catalog, uint32_t *stack)
{
    uint32_t method = entry_at(catalog, ID_STACK, *stack)->method;

    *stack = entry_at(catalog, ID_STACK, *stack)->caller;
    return entry_at(catalog, ID_METHOD, method)->text;
}

uint32_t catalog_hash_of_top(const struct catalog *catalog, uint32_t stack, unsigned count)
{
    uint32_t hash = 0;

    for (; stack != STACK_EMPTY && count; stack = entry_at(catalog, ID_STACK, stack)->caller) {
        uint32_t method = entry_at(catalog, ID_STACK, stack)->method;
        const char *text = entry_at(catalog, ID_METHOD, method)->text;

        hash = (hash + method) * 0x9e3779b1U;
        count -=
            text && !g_str_has_prefix(text, "System.") && !g_str_has_prefix(text, "Microsoft.");
    }
    return hash | 1;
}
