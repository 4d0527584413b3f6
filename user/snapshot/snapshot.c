#include "snapshot.h"

#include "duplicate_strings.h"
#include "heap_notes.h"
#include "snapshot_events.h"
#include "stack_copies.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>

/* The heap grows until the process is held. */
#define SPARE_PARTS 32
#define SPARE_BYTES (2 * MIB)
#define SKIPPED_SLOTS_OF_A_THREAD 1024 /* of a buffer that it has yet to clear */

struct snapshot {
    struct snapshot_options options;
    struct heap_reader *reader;
    struct symbolizer *symbolizer;
    uint64_t largest_bytes; /* that the heap has been found to have */

    struct heap_copy *copy;
    GArray *gaps, *stacks;

    struct heap_marks *marks;
    uint64_t *duplicates;
    GArray *notes;
    struct snapshot_events events;
};

static void clear_note(void *note)
{
    g_free((char *)((struct event_note *)note)->text);
}

struct snapshot *snapshot_new(struct runtime *runtime, const struct snapshot_options *options,
                              GError **error)
{
    struct snapshot snapshot = {*options, runtime->ops->open_heap(runtime, error)};

    if (!snapshot.reader)
        return NULL;
    snapshot.symbolizer = symbolizer_new(runtime->process, SYMBOLS_RUNTIME);
    symbolizer_set_managed(snapshot.symbolizer, runtime->managed);
    snapshot.gaps = g_array_new(false, false, sizeof(struct code_range));
    snapshot.notes = g_array_new(false, false, sizeof(struct event_note));
    g_array_set_clear_func(snapshot.notes, clear_note);
    return g_memdup2(&snapshot, sizeof(snapshot));
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    g_free(snapshot->events.ranks);
    g_array_unref(snapshot->notes);
    g_free(snapshot->duplicates);
    heap_marks_free(snapshot->marks);
    heap_objects_free(snapshot->events.heap);
    g_clear_pointer(&snapshot->stacks, g_array_unref);
    g_array_unref(snapshot->gaps);
    heap_copy_free(snapshot->copy);
    symbolizer_free(snapshot->symbolizer);
    heap_reader_free(snapshot->reader);
    g_free(snapshot);
}

struct heap_reader *snapshot_reader(const struct snapshot *snapshot)
{
    return snapshot->reader;
}

bool snapshot_prepare(struct snapshot *snapshot, GError **error)
{
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct heap_segment));
    const struct heap_reader *reader = snapshot->reader;
    bool is_listed =
        reader->ops->list_segments(reader, segments) && !reader->ops->is_moving(reader);
    /* A heap that has outgrown one place will go on growing. */
    uint64_t parts = snapshot->largest_bytes ? SPARE_PARTS / 4 : SPARE_PARTS;
    uint64_t bytes = MAX(is_listed ? heap_segments_bytes(segments) : 0, snapshot->largest_bytes);

    g_clear_pointer(&snapshot->copy, heap_copy_free);
    snapshot->copy =
        heap_copy_new(bytes + bytes / parts + SPARE_BYTES, snapshot->options.room_bytes, error);
    return snapshot->copy;
}

uint64_t snapshot_bytes(const struct snapshot *snapshot)
{
    return snapshot->copy->capacity_bytes;
}

enum copy_result snapshot_copy(struct snapshot *snapshot, const GArray *threads, GError **error)
{
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct heap_segment));
    struct heap_reader *reader = snapshot->reader;

    if (reader->ops->is_moving(reader))
        return COPY_IN_GC;
    if (!reader->ops->list_segments(reader, segments) ||
        !reader->ops->copy_roots(reader, g_array_set_size(snapshot->gaps, 0))) {
        fail(error, ERROR_STARTING, "its GC's tables cannot be read.");
        return COPY_FAILED;
    }
    snapshot->largest_bytes = heap_segments_bytes(segments);
    if (snapshot->largest_bytes > snapshot->copy->capacity_bytes)
        return COPY_OUTGROWN;
    snapshot->stacks = stack_copies_take(reader, threads);
    return heap_copy_fill(snapshot->copy, reader->process, segments, snapshot->options.progress,
                          error)
               ? COPY_DONE
               : COPY_FAILED;
}

bool snapshot_mark(struct snapshot *snapshot, GError **error)
{
    struct heap_objects *heap = snapshot->events.heap =
        heap_objects_new(snapshot->reader, snapshot->symbolizer, snapshot->copy, snapshot->gaps,
                         snapshot->options.progress);
    const struct heap_marks *marks = snapshot->marks = heap_marks_find(heap, snapshot->stacks);
    bool is_damaged =
        heap->skipped_slots > SKIPPED_SLOTS_OF_A_THREAD * (snapshot->stacks->len + 1UL);

    g_clear_pointer(&heap->starts, g_free);
    if (!heap->has_given_up) {
        snapshot->duplicates = duplicate_strings_find(
            heap, marks, snapshot->options.shows_strings ? snapshot->notes : NULL);
        heap_notes_find(heap, marks, snapshot->notes);
    }
    if (heap->has_given_up)
        return fail(error, ERROR_FAILED, "it was not read to its end.");
    if (process_is_gone(snapshot->reader->process))
        return fail(error, ERROR_FAILED, "it ended before its types were read.");
    if (marks->count > MAX_SNAPSHOT_OBJECTS)
        return fail(error, ERROR_FAILED,
                    "it has more than the %d million objects that allocbpf reads.",
                    MAX_SNAPSHOT_OBJECTS / 1000000);
    if (!marks->count)
        return fail(error, ERROR_STARTING, "it has no objects yet.");
    snapshot->events = (struct snapshot_events){
        heap,
        marks,
        snapshot->duplicates,
        snapshot->notes,
        {snapshot->options.room_bytes, 0, heap->count - marks->count, heap->bytes - marks->bytes,
         is_damaged || marks->roots->len == MAX_SNAPSHOT_ROOTS}};
    return true;
}

bool snapshot_is_partial(const struct snapshot *snapshot)
{
    return snapshot->events.facts.is_partial;
}

bool snapshot_write_some(struct snapshot *snapshot, const struct event *first,
                         struct catalog *catalog, struct event_sink sink)
{
    return snapshot_events_write_some(&snapshot->events, first, catalog, sink);
}
