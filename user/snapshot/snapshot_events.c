#include "snapshot_events.h"

#define STEPS_AT_A_TIME 50000
#define REFERENCES_IN_AN_EVENT 512

struct writer {
    struct snapshot_events *events;
    struct catalog *catalog;
    struct event_sink sink;
    struct event event;
    uint64_t steps;
    uint64_t references[REFERENCES_IN_AN_EVENT];
    uint16_t fields[REFERENCES_IN_AN_EVENT];
};

static uint64_t address_of(const struct snapshot_events *events, uint64_t slot)
{
    uint64_t before = events->marks->bits[slot / 64] & ((UINT64_C(1) << slot % 64) - 1);

    return snapshot_address(events->ranks[slot / 64] + (unsigned)__builtin_popcountll(before));
}

static void emit(struct writer *writer, enum event_kind kind)
{
    writer->event.kind = kind;
    writer->steps++;
    event_emit(writer->sink, &writer->event);
}

static void begin(struct writer *writer)
{
    struct snapshot_events *events = writer->events;
    struct heap_objects *heap = events->heap;
    uint64_t words = heap->copy->slot_count / 64 + 1;

    events->ranks = g_new0(uint32_t, words);
    for (uint64_t i = 1; i < words; i++)
        events->ranks[i] =
            events->ranks[i - 1] + (uint32_t)__builtin_popcountll(events->marks->bits[i - 1]);
    events->loader_field = heap_objects_field(heap, "[its type's assembly]");
    events->value_field = heap_objects_field(heap, "[as a weak table's key]");
    writer->event.snapshot = (struct event_snapshot){events->facts.room_bytes};
    emit(writer, EVENT_SNAPSHOT_BEGIN);
    for (guint id = 1; id < heap->field_names->len; id++) {
        writer->event.name = (struct event_name){id, heap->field_names->pdata[id]};
        emit(writer, EVENT_SNAPSHOT_FIELD);
    }
}

static void add_reference(struct writer *writer, uint64_t slot, uint16_t field)
{
    struct event_object *object = &writer->event.object;

    writer->steps++;
    if (slot == NO_SLOT)
        return;
    if (object->reference_count == REFERENCES_IN_AN_EVENT) {
        emit(writer, EVENT_SNAPSHOT_OBJECT);
        object->bytes = object->reference_count = 0;
    }
    writer->references[object->reference_count] = address_of(writer->events, slot);
    writer->fields[object->reference_count++] = field;
}

/* A large array takes several turns. Returns whether it is written whole. */
static bool write_object(struct writer *writer, uint64_t slot)
{
    struct snapshot_events *events = writer->events;
    struct heap_objects *heap = events->heap;
    struct object_type *type = type_at(heap, slot);
    uint64_t count = count_references(heap, slot, type), at = events->next_reference;
    uint64_t bytes = size_at(heap, slot, type->info), end = MIN(count, at + STEPS_AT_A_TIME);

    type->id = type->id ? type->id : catalog_intern(writer->catalog, ID_TYPE, type->info->name);
    writer->event.object = (struct event_object){
        address_of(events, slot), at ? 0 : bytes, type->id, 0, writer->references, writer->fields};
    if (!at) {
        add_reference(writer, heap_marks_slot_at(events->marks, heap->copy, type->shape.loader),
                      events->loader_field);
        for (const GSList *value = heap_marks_values_of(events->marks, type, slot); value;
             value = value->next)
            add_reference(writer, GPOINTER_TO_SIZE(value->data), events->value_field);
    }
    for (; at < end; at++)
        add_reference(
            writer,
            heap_marks_slot_at(events->marks, heap->copy, reference_at(heap, slot, type, at)),
            type->fields[at % type->shape.offsets->len]);
    emit(writer, EVENT_SNAPSHOT_OBJECT);
    events->next_reference = end < count ? end : 0;
    if (bitmap_has(events->duplicates, slot)) {
        writer->event.note =
            (struct event_note){address_of(events, slot), CAUSE_DUPLICATE, 1, bytes};
        emit(writer, EVENT_SNAPSHOT_NOTE);
    }
    return end == count;
}

bool snapshot_events_write_some(struct snapshot_events *events, const struct event *first,
                                struct catalog *catalog, struct event_sink sink)
{
    struct writer writer = {events, catalog, sink, *first};
    const struct heap_marks *marks = events->marks;
    uint64_t end = events->heap->copy->slot_count;

    if (!events->ranks)
        begin(&writer);
    while (writer.steps < STEPS_AT_A_TIME &&
           (events->next_slot = bitmap_next(marks->bits, events->next_slot, end)) < end)
        events->next_slot += write_object(&writer, events->next_slot);
    heap_copy_drop_before(events->heap->copy, events->next_slot);
    while (writer.steps < STEPS_AT_A_TIME && events->next_root < marks->roots->len) {
        const struct marked_root *root =
            &g_array_index(marks->roots, struct marked_root, events->next_root++);

        writer.event.root =
            (struct event_root){address_of(events, root->slot), root->kind, root->name};
        emit(&writer, EVENT_SNAPSHOT_ROOT);
    }
    while (writer.steps < STEPS_AT_A_TIME && events->next_note < events->notes->len) {
        writer.event.note = g_array_index(events->notes, struct event_note, events->next_note++);
        writer.event.note.address = address_of(events, writer.event.note.address);
        emit(&writer, EVENT_SNAPSHOT_NOTE);
    }
    if (writer.steps >= STEPS_AT_A_TIME)
        return true;
    writer.event.snapshot = events->facts;
    writer.event.snapshot.room_bytes = 0;
    writer.event.snapshot.pause_ns = first->snapshot.pause_ns;
    emit(&writer, EVENT_SNAPSHOT_END);
    return false;
}
