#include "heap_marks.h"

#include "stack_copies.h"
#include "word_keys.h"

#define REFERENCES_AT_A_TIME 1024 /* so that a large array does not fill the list of work */

struct work {
    uint64_t slot, reference; /* the next to be followed */
};

struct marker {
    struct heap_objects *heap;
    struct heap_marks *marks;
    GArray *work;
};

/* NO_SLOT if no object begins there. */
static uint64_t object_at(struct heap_objects *heap, uint64_t address)
{
    uint64_t slot = address && address % 8 == 0 ? heap_copy_slot_at(heap->copy, address) : NO_SLOT;

    return slot != NO_SLOT && (bitmap_has(heap->starts, slot) ||
                               heap_objects_adopt(heap, slot, segment_end_slot(heap->copy->last)))
               ? slot
               : NO_SLOT;
}

static void mark(struct marker *marker, uint64_t slot)
{
    if (slot == NO_SLOT || bitmap_has(marker->marks->bits, slot))
        return;
    bitmap_add(marker->marks->bits, slot);
    g_array_append_vals(marker->work, &(struct work){slot}, 1);
}

static void add_pair(void *context, uint64_t key, uint64_t value)
{
    struct marker *marker = context;
    GHashTable *pairs = marker->marks->pairs;
    uint64_t key_slot = object_at(marker->heap, key), value_slot = object_at(marker->heap, value);
    void *values = NULL;

    if (key_slot == NO_SLOT || value_slot == NO_SLOT)
        return;
    g_hash_table_steal_extended(pairs, GSIZE_TO_POINTER(key_slot), NULL, &values);
    g_hash_table_insert(pairs, GSIZE_TO_POINTER(key_slot),
                        g_slist_prepend(values, GSIZE_TO_POINTER(value_slot)));
    type_at(marker->heap, key_slot)->has_keys = true;
    if (bitmap_has(marker->marks->bits, key_slot))
        mark(marker, value_slot);
}

/* All but the references that its shape lists. */
static void begin_object(struct marker *marker, uint64_t slot, struct object_type *type)
{
    struct heap_objects *heap = marker->heap;

    heap_objects_describe(heap, type);
    marker->marks->count++;
    marker->marks->bytes += size_at(heap, slot, type->info);
    mark(marker, object_at(heap, type->shape.loader));
    for (const GSList *value = heap_marks_values_of(marker->marks, type, slot); value;
         value = value->next)
        mark(marker, GPOINTER_TO_SIZE(value->data));

    const uint64_t *pair = &heap->copy->slots[slot + type->shape.elements_offset / 8];

    for (uint32_t left = type->shape.has_pairs ? length_at(heap, slot, type->info) : 0; left;
         left--, pair += 2)
        add_pair(marker, pair[0], pair[1]);
}

static void spread(struct marker *marker)
{
    struct heap_objects *heap = marker->heap;

    while (marker->work->len && !heap->has_given_up) {
        struct work work = g_array_index(marker->work, struct work, --marker->work->len);
        struct object_type *type = type_at(heap, work.slot);

        if (!work.reference)
            begin_object(marker, work.slot, type);

        uint64_t count = count_references(heap, work.slot, type);
        uint64_t end = MIN(count, work.reference + REFERENCES_AT_A_TIME);

        if (end < count)
            g_array_append_vals(marker->work, &(struct work){work.slot, end}, 1);
        heap_objects_step(heap, 1 + end - work.reference);
        for (; work.reference < end; work.reference++)
            mark(marker, object_at(heap, reference_at(heap, work.slot, type, work.reference)));
    }
}

static void add_root_at(struct marker *marker, struct marked_root root)
{
    struct heap_marks *marks = marker->marks;

    if (root.slot == NO_SLOT)
        return;
    root.name = g_string_chunk_insert_const(marks->names, root.name);
    if (marks->roots->len < MAX_SNAPSHOT_ROOTS)
        g_array_append_val(marks->roots, root);
    mark(marker, root.slot);
    spread(marker);
}

static void add_root(void *context, struct event_root root, unsigned traits)
{
    struct marker *marker = context;

    if (heap_objects_step(marker->heap, REFERENCES_AT_A_TIME))
        add_root_at(marker, (struct marked_root){object_at(marker->heap, root.address), root.kind,
                                                 traits, root.name});
}

static uint64_t word_at(void *context, uint64_t address)
{
    struct heap_copy *copy = ((struct marker *)context)->heap->copy;
    uint64_t slot = heap_copy_slot_at(copy, address);

    return slot == NO_SLOT ? 0 : copy->slots[slot];
}

/* The object that the word points into, unless it is known to be alive. */
static uint64_t new_object_around(const struct marker *marker, uint64_t word)
{
    struct heap_objects *heap = marker->heap;
    uint64_t inner = heap_copy_slot_at(heap->copy, word);
    uint64_t slot =
        inner == NO_SLOT ? NO_SLOT : bitmap_last(heap->starts, heap->copy->last->place, inner);

    if (slot == NO_SLOT || !heap_objects_step(heap, 1 + (inner - slot) / 64))
        return NO_SLOT;

    const struct type_info *info = type_at(heap, slot)->info;
    /* A span leads into an array. Most words that lead into anything else are from before a GC. */
    uint64_t reach =
        info->element_bytes || !heap->reader->has_precise_stacks ? size_at(heap, slot, info) : 1;

    return !bitmap_has(marker->marks->bits, slot) && 8 * (inner - slot) + word % 8 < reach
               ? slot
               : NO_SLOT;
}

static void add_stack_word(struct marker *marker, struct stack_copy *stack, uint64_t word,
                           uint64_t address)
{
    uint64_t slot = marker->heap->has_given_up ? NO_SLOT : new_object_around(marker, word);

    if (slot == NO_SLOT)
        return;

    /* Young regions are used again and again, so an old word may well hit an object there. */
    bool is_doubtful = stack->is_precise && marker->heap->copy->last->space <= SPACE_GEN1;
    g_autofree char *place = stack_copy_root_name(stack, marker->heap->symbolizer, address);
    g_autofree char *name = g_strconcat(place, is_doubtful ? " (or garbage)" : NULL, NULL);

    if (name)
        add_root_at(marker, (struct marked_root){slot, ROOT_PASSING, .name = name});
}

/* The outermost frame first, since what it holds it has held the longest. */
static void add_stack(struct marker *marker, struct stack_copy *stack)
{
    struct cursor words = cursor_over(stack->bytes->data, stack->bytes->len);

    for (size_t left = words.size / 8; left--;)
        add_stack_word(marker, stack, cursor_uint_at(words, 8 * left, 8),
                       stack->address + 8 * left);
    for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
        add_stack_word(marker, stack, stack->registers.of[i], 0);
}

static void add_frozen(struct marker *marker, const struct heap_segment *segment)
{
    uint64_t end = segment_end_slot(segment);

    for (uint64_t slot = segment->place;
         (slot = bitmap_next(marker->heap->starts, slot, end)) < end; slot++) {
        if (!bitmap_has(marker->marks->bits, slot))
            add_root_at(marker, (struct marked_root){slot, ROOT_PASSING, .name = "frozen heap"});
    }
}

/* Ties between paths must not depend on addresses. */
static int compare_roots(const void *left, const void *right)
{
    const struct marked_root *a = left, *b = right;

    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    return a->kind == ROOT_PASSING || a->name == b->name ? 0 : strcmp(a->name, b->name);
}

struct heap_marks *heap_marks_find(struct heap_objects *heap, GArray *stacks)
{
    const struct heap_marks marks = {
        bitmap_new(heap->copy->slot_count),
        .roots = g_array_new(false, false, sizeof(struct marked_root)),
        .pairs = g_hash_table_new_full(hash_word, NULL, NULL, (GDestroyNotify)g_slist_free),
        .names = g_string_chunk_new(4096)};
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(struct work));
    struct marker marker = {heap, g_memdup2(&marks, sizeof(marks)), work};

    heap->reader->ops->add_roots(heap->reader,
                                 &(struct root_sink){&marker, word_at, add_root, add_pair});
    spread(&marker);
    for (guint i = 0; i < heap->copy->segments->len; i++) {
        if (g_array_index(heap->copy->segments, struct heap_segment, i).space == SPACE_FROZEN)
            add_frozen(&marker, &g_array_index(heap->copy->segments, struct heap_segment, i));
    }
    for (guint i = 0; i < stacks->len; i++)
        add_stack(&marker, &g_array_index(stacks, struct stack_copy, i));
    g_array_sort(marks.roots, compare_roots);
    return marker.marks;
}

void heap_marks_free(struct heap_marks *marks)
{
    if (!marks)
        return;
    g_free(marks->bits);
    g_array_unref(marks->roots);
    g_hash_table_unref(marks->pairs);
    g_string_chunk_free(marks->names);
    g_free(marks);
}
