/* Heap snapshots, in Mono's records. A root is a slot in a region, which has its name and kind. */
#include "codec.h"
#include "word_keys.h"

#define MLPD_SNAPSHOT_BEGIN 0x06
#define MLPD_SNAPSHOT_END 0x16
#define MLPD_OBJECT 0x26
#define MLPD_ROOTS 0x36
#define MLPD_ROOT_REGION_END 0x56
#define FIRST_VERSION_WITH_REGIONS 15
#define FIRST_VERSION_WITH_GENERATIONS 16
#define REFERENCES_AT_A_TIME 1024
#define SLOT_BYTES 8
#define FULL_NOTES_BYTES (4U << 10)

enum source {
    SOURCE_STACK = 1,
    SOURCE_FINALIZER_QUEUE = 2,
    SOURCE_STATIC = 3,
    SOURCE_GC_HANDLE = 6,
    SOURCE_HANDLE_STACK = 14,
    SOURCE_EPHEMERON = 15,
};

struct region {
    uint64_t size, key;
    uint8_t source;
    char name[];
};

struct regions {
    GHashTable *written; /* a root's name -> the made-up slot of all such roots */
    GTree *read;         /* by their start */
    GString *notes;      /* that are not written yet, which are too many for a record each */
    struct event last_note;
};

static void *new_state(void)
{
    struct regions regions = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_tree_new_full(compare_words, NULL, NULL, g_free),
                              g_string_new(NULL)};

    return g_memdup2(&regions, sizeof(regions));
}

static void free_state(void *state)
{
    struct regions *regions = state;

    g_hash_table_unref(regions->written);
    g_tree_unref(regions->read);
    g_string_free(regions->notes, true);
    g_free(regions);
}

static void flush_notes(struct log_encoder *encoder)
{
    struct regions *state = encoder->state;

    if (!state->notes->len)
        return;

    struct mlpd_buffer *buffer = encoder_buffer(encoder, &state->last_note);

    extension_format_data("notes", state->notes->str, state->notes->len, encoder->text);
    encoder_put_text(encoder, buffer, state->last_note.time_ns);
    g_string_truncate(state->notes, 0);
}

static void write_note(struct log_encoder *encoder, const struct event *event)
{
    struct regions *state = encoder->state;
    const struct event_note *note = &event->note;

    if (note->text)
        return;
    if (event->pid != state->last_note.pid || note->address < state->last_note.note.address ||
        state->notes->len >= FULL_NOTES_BYTES)
        flush_notes(encoder);
    mlpd_append_unsigned(state->notes, note->cause);
    mlpd_append_unsigned(
        state->notes,
        (note->address - (state->notes->len > 1 ? state->last_note.note.address : 0)) >> 3);
    mlpd_append_unsigned(state->notes, note->count);
    mlpd_append_unsigned(state->notes, note->bytes);
    state->last_note = *event;
}

/* In its snapshot's buffer, since the common one would come before the beginning. */
static void write_field(struct log_encoder *encoder, const struct event *event)
{
    encoder_put_extension(encoder, encoder_buffer(encoder, event), event);
}

static void write_mark(struct log_encoder *encoder, const struct event *event)
{
    flush_notes(encoder);

    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);
    bool is_end = event->kind == EVENT_SNAPSHOT_END;

    if (is_end)
        encoder_put_extension(encoder, buffer, event);
    mlpd_begin(buffer, is_end ? MLPD_SNAPSHOT_END : MLPD_SNAPSHOT_BEGIN, event->time_ns);
}

static void write_object(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);
    const struct event_object *object = &event->object;

    mlpd_begin(buffer, MLPD_OBJECT, event->time_ns);
    mlpd_put_pointer(buffer, object->address >> 3);
    mlpd_put_pointer(buffer, encoder_class(object->type));
    mlpd_put_unsigned(buffer, object->bytes);
    mlpd_put_byte(buffer, 1); /* its generation: it has survived a full GC */
    mlpd_put_unsigned(buffer, object->reference_count);
    for (uint32_t i = 0; i < object->reference_count; i++) {
        mlpd_put_unsigned(buffer, object->fields ? object->fields[i] : 0); /* for its offset */
        mlpd_put_pointer(buffer, object->references[i] >> 3);
    }
}

/* Each name is a region of one slot. */
static uint64_t slot_of(struct log_encoder *encoder, const struct event_root *root)
{
    static const uint8_t sources[ROOT_KIND_COUNT] = {SOURCE_STATIC, SOURCE_GC_HANDLE, SOURCE_STACK};
    GHashTable *slots = ((struct regions *)encoder->state)->written;
    uint64_t slot = GPOINTER_TO_SIZE(g_hash_table_lookup(slots, root->name));

    if (slot)
        return slot;

    struct mlpd_buffer *buffer = encoder_common(encoder);

    slot = ((uint64_t)g_hash_table_size(slots) + 1) * SLOT_BYTES;
    g_hash_table_insert(slots, g_strdup(root->name), GSIZE_TO_POINTER(slot));
    mlpd_begin(buffer, MLPD_ROOT_REGION, encoder->time_ns);
    mlpd_put_pointer(buffer, slot);
    mlpd_put_unsigned(buffer, SLOT_BYTES);
    mlpd_put_byte(buffer, sources[root->kind]);
    mlpd_put_pointer(buffer, 0); /* its key */
    mlpd_put_string(buffer, root->name);
    return slot;
}

static void write_root(struct log_encoder *encoder, const struct event *event)
{
    uint64_t slot = slot_of(encoder, &event->root);
    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);

    mlpd_begin(buffer, MLPD_ROOTS, event->time_ns);
    mlpd_put_unsigned(buffer, 1);
    mlpd_put_pointer(buffer, slot);
    mlpd_put_pointer(buffer, event->root.address >> 3);
}

static GTree *regions_of(const struct log_decoder *decoder)
{
    return ((struct regions *)decoder->state)->read;
}

static void read_region(struct log_decoder *decoder)
{
    uint64_t start = take_pointer(decoder), size = take_unsigned(decoder);
    uint8_t source = take_byte(decoder);
    uint64_t key = take_pointer(decoder);
    const char *name = take_string(decoder);
    size_t name_bytes = strlen(name) + 1;
    struct region *region = g_malloc(sizeof(*region) + name_bytes);

    *region = (struct region){MAX(size, 1), key, source};
    memcpy(region->name, name, name_bytes);
    g_tree_insert(regions_of(decoder), GSIZE_TO_POINTER(start), region);
}

static void read_region_end(struct log_decoder *decoder)
{
    g_tree_remove(regions_of(decoder), GSIZE_TO_POINTER(take_pointer(decoder)));
}

static enum root_kind kind_of(uint8_t source)
{
    if (source == SOURCE_STATIC)
        return ROOT_STATIC;
    return source == SOURCE_STACK || source == SOURCE_FINALIZER_QUEUE ||
                   source == SOURCE_HANDLE_STACK || source == SOURCE_EPHEMERON
               ? ROOT_PASSING
               : ROOT_RUNTIME;
}

/* In Mono's own logs, a region of static fields has its class's vtable for a key. */
static void emit_root(struct log_decoder *decoder, struct mono_root root)
{
    uint64_t offset = 0;
    const struct region *region = tree_at_or_below(regions_of(decoder), root.slot, &offset);
    struct event event = decoder_event(decoder, EVENT_SNAPSHOT_ROOT);
    g_autofree char *name = NULL;

    event.root = (struct event_root){root.address, ROOT_PASSING, NAME_UNKNOWN};
    if (region && offset < region->size) {
        bool is_of_class = region->source == SOURCE_STATIC && region->key;
        const char *class = is_of_class ? log_names_vtable_text(decoder->names, region->key) : NULL;

        name = class ? g_strconcat("a static field of ", class, NULL) : NULL;
        event.root.kind = kind_of(region->source);
        event.root.name = name ? name : region->name;
    }
    decoder_emit(decoder, &event);
}

static void read_roots(struct log_decoder *decoder)
{
    GArray *early = decoder->mono ? mono_objects_roots(mono_log_objects(decoder->mono)) : NULL;
    bool has_regions = decoder->header->version >= FIRST_VERSION_WITH_REGIONS;
    uint64_t left = take_unsigned(decoder);

    skip_fields(decoder, has_regions ? "" : "u");
    for (; left && !decoder_has_failed(decoder); left--) {
        struct mono_root root = {has_regions ? take_pointer(decoder) : UINT64_MAX};

        root.address = take_object(decoder);
        if (!has_regions)
            skip_fields(decoder, decoder->header->version == 13 ? "bu" : "uu");
        if (!early)
            emit_root(decoder, root);
        else if (early->len < MAX_SNAPSHOT_ROOTS)
            g_array_append_val(early, root);
    }
}

static void read_object(struct log_decoder *decoder)
{
    struct event event = decoder_event(decoder, EVENT_SNAPSHOT_OBJECT);
    struct event_object *object = &event.object;
    uint64_t references[REFERENCES_AT_A_TIME];
    uint16_t fields[REFERENCES_AT_A_TIME];

    object->address = take_object(decoder);
    object->type = take_type(decoder);
    object->bytes = take_unsigned(decoder);
    object->references = references;
    object->fields = decoder->mono ? NULL : fields;
    if (decoder->header->version >= FIRST_VERSION_WITH_GENERATIONS)
        take_byte(decoder);
    if (decoder_objects(decoder))
        mono_objects_see(decoder_objects(decoder), object->address);

    uint64_t left = take_unsigned(decoder);

    do {
        object->reference_count = (uint32_t)MIN(left, REFERENCES_AT_A_TIME);
        for (uint32_t i = 0; i < object->reference_count; i++) {
            fields[i] = (uint16_t)take_unsigned(decoder);
            references[i] = take_object(decoder);
        }
        decoder_emit(decoder, &event);
        left -= object->reference_count;
        object->bytes = 0;
    } while (left && !decoder_has_failed(decoder));
}

static void read_notes(struct log_decoder *decoder, const struct event *first)
{
    size_t size = 0;
    g_autofree uint8_t *data = extension_data(decoder->text, &size);
    struct cursor bytes = cursor_over(data, size);
    struct event event = *first;

    for (event.note = (struct event_note){0}; cursor_left(&bytes);) {
        uint64_t cause = cursor_uleb(&bytes);

        event.note.address += cursor_uleb(&bytes) << 3;
        event.note.count = (uint32_t)cursor_uleb(&bytes);
        event.note.bytes = cursor_uleb(&bytes);
        event.note.cause = (enum heap_cause)cause;
        if (bytes.failed)
            break;
        if (cause < CAUSE_COUNT)
            decoder_emit(decoder, &event);
    }
    decoder_require(decoder, !bytes.failed);
}

static void read_begin(struct log_decoder *decoder)
{
    struct event event = decoder_event(decoder, EVENT_SNAPSHOT_BEGIN);

    decoder_emit(decoder, &event);
}

static void read_end(struct log_decoder *decoder)
{
    struct mono_objects *objects = decoder_objects(decoder);
    GArray *early = objects ? mono_objects_roots(objects) : NULL;
    struct event event = decoder_event(decoder, EVENT_SNAPSHOT_END);

    for (guint i = 0; early && i < early->len; i++)
        emit_root(decoder, g_array_index(early, struct mono_root, i));
    event.snapshot = decoder->buffer.notes[EVENT_SNAPSHOT_END].snapshot;
    decoder->buffer.notes[EVENT_SNAPSHOT_END] = (struct event){0};
    decoder_emit(decoder, &event);
    if (objects)
        mono_objects_end_snapshot(objects);
}

const struct codec snapshots_codec = {
    .kinds = {{EVENT_SNAPSHOT_BEGIN, .write = write_mark},
              {EVENT_SNAPSHOT_OBJECT, .write = write_object},
              {EVENT_SNAPSHOT_ROOT, .write = write_root},
              {EVENT_SNAPSHOT_FIELD,
               {"field", {FIELD("id", name.id), FIELD("name", name.text)}},
               write_field},
              {EVENT_SNAPSHOT_NOTE, {"notes"}, write_note, read_notes},
              {EVENT_SNAPSHOT_END,
               {"shot",
                {FIELD("partial", snapshot.is_partial), FIELD("pause_ns", snapshot.pause_ns),
                 FIELD("dead", snapshot.dead_count), FIELD("dead_bytes", snapshot.dead_bytes)}},
               write_mark,
               decoder_note}},
    .records = {{read_begin, MLPD_SNAPSHOT_BEGIN},
                {read_end, MLPD_SNAPSHOT_END},
                {read_object, MLPD_OBJECT},
                {read_roots, MLPD_ROOTS},
                {read_region, MLPD_ROOT_REGION},
                {read_region_end, MLPD_ROOT_REGION_END}},
    .new_state = new_state,
    .free_state = free_state,
    .flush = flush_notes,
};
