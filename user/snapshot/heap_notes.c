#include "heap_notes.h"

#include "word_keys.h"

#define LEAST_SUBSCRIBERS 100
#define SPARSE_PARTS 4 /* growing leaves a collection at least half full */
#define TASK_HAS_ENDED 0x1600000
#define CONTEXT_IS_UNLOADING 1
#define IS_ROOTED (1U << 8) /* beside enum root_trait */

enum role_kind {
    ROLE_NONE,
    ROLE_DELEGATE,
    ROLE_COLLECTION,
    ROLE_ASYNC_BOX,
    ROLE_STATE_MACHINE, /* on Mono, which boxes the struct alone */
    ROLE_LOADER,
    ROLE_LOAD_CONTEXT,
};

/* Offsets of fields, or 0. */
struct role {
    enum role_kind kind;
    uint32_t array, number, unused_number;
};

// clang-format off
static const struct role_row {
    enum role_kind kind;
    const char *name; /* in the type's, or NULL for any */
    const char *needed, *array, *number, *unused_number;
} rows[] = {
    {ROLE_COLLECTION, "System.Collections.Generic.", NULL, "_items", "_size"},
    {ROLE_COLLECTION, "System.Collections.", NULL, "_array", "_size"},
    {ROLE_COLLECTION, "System.Collections.Generic.", NULL, "_entries", "_count", "_freeCount"},
    {ROLE_COLLECTION, "System.Collections.Generic.", NULL, "entries", "count", "freeCount"},
    {ROLE_COLLECTION, "System.Collections.Generic.", NULL, "_slots", "_count"},
    {ROLE_COLLECTION, "System.Collections.ArrayList", NULL, "_items", "_size"},
    {ROLE_ASYNC_BOX, "+AsyncStateMachineBox<", NULL, NULL, "m_stateFlags"},
    {ROLE_LOADER, "System.Reflection.LoaderAllocator", "m_scout"},
    {ROLE_STATE_MACHINE, "+<", "<>t__builder", NULL, "<>1__state"},
    {ROLE_STATE_MACHINE, "+<", "$builder", NULL, "$PC"},
    {ROLE_DELEGATE, NULL, NULL, "_invocationList", "_invocationCount"},
    {ROLE_DELEGATE, NULL, "method_ptr", "delegates"},
    {ROLE_LOAD_CONTEXT, NULL, "_nativeAssemblyLoadContext", NULL, "_state"},
};
// clang-format on

struct search {
    struct heap_objects *heap;
    const struct heap_marks *marks;
    GHashTable *traits; /* of each object that a handle or a queue holds, by its slot */
    GArray *notes, *loaders;
    bool is_unloading;
};

/* Returns false if the type lacks a field that is asked for. */
static bool find_field(const struct search *search, const struct object_type *type,
                       const char *name, size_t size, uint32_t *offset)
{
    struct heap_reader *reader = search->heap->reader;

    *offset = name ? reader->ops->offset_of(reader, type->handle, name) : 0;
    if ((uint64_t)*offset + size > type->info->base_bytes)
        *offset = 0;
    return !name || *offset;
}

static const struct role *role_of(const struct search *search, struct object_type *type)
{
    struct role role = {0};

    if (type->role)
        return type->role;
    for (const struct role_row *row = rows;
         !type->info->element_bytes && !role.kind && row < rows + G_N_ELEMENTS(rows); row++) {
        if ((!row->name || strstr(type->info->name, row->name)) &&
            find_field(search, type, row->needed, 0, &(uint32_t){0}) &&
            find_field(search, type, row->array, sizeof(uint64_t), &role.array) &&
            find_field(search, type, row->number, sizeof(int32_t), &role.number)) {
            role.kind = row->kind;
            find_field(search, type, row->unused_number, sizeof(int32_t), &role.unused_number);
        }
    }
    return type->role = g_memdup2(&role, sizeof(role));
}

/* 0 for an offset of 0. */
static uint64_t field_at(const struct search *search, uint64_t slot, uint32_t offset, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, bytes_at(search->heap, slot) + offset, offset ? size : 0);
    return value;
}

static void add_note(GArray *notes, struct event_note note)
{
    g_array_append_val(notes, note);
}

static void note_role(struct search *search, uint64_t slot, const struct role *role, bool is_rooted)
{
    struct heap_objects *heap = search->heap;
    uint64_t array = heap_marks_slot_at(search->marks, heap->copy,
                                        field_at(search, slot, role->array, sizeof(array)));
    const struct type_info *elements = array == NO_SLOT ? NULL : type_at(heap, array)->info;
    uint32_t length = elements ? length_at(heap, array, elements) : 0;
    uint32_t number = (uint32_t)(field_at(search, slot, role->number, sizeof(number)) -
                                 field_at(search, slot, role->unused_number, sizeof(number)));
    uint32_t used = role->number ? MIN(number, length) : length;

    if (role->kind == ROLE_DELEGATE && used >= LEAST_SUBSCRIBERS)
        add_note(search->notes, (struct event_note){slot, CAUSE_SUBSCRIBERS, used});
    else if (role->kind == ROLE_COLLECTION && elements && (uint64_t)used * SPARSE_PARTS < length)
        add_note(search->notes,
                 (struct event_note){slot, CAUSE_SPARSE, 1,
                                     (uint64_t)(length - used) * elements->element_bytes});
    else if ((role->kind == ROLE_ASYNC_BOX && !(number & TASK_HAS_ENDED)) ||
             (role->kind == ROLE_STATE_MACHINE && (int32_t)number >= 0 &&
              type_at(heap, slot)->info->is_value))
        add_note(search->notes, (struct event_note){slot, CAUSE_UNFINISHED, 1});
    else if (role->kind == ROLE_LOADER && !is_rooted) /* Unload takes away its handle */
        add_note(search->loaders, (struct event_note){slot, CAUSE_UNLOADING, 1});
    else if (role->kind == ROLE_LOAD_CONTEXT)
        search->is_unloading |= number == CONTEXT_IS_UNLOADING;
}

/* What is on the POH is meant to be pinned, and only a heap that is compacted has gaps by pins. */
static void search_segment(struct search *search, const struct heap_segment *segment)
{
    struct heap_objects *heap = search->heap;
    uint64_t end = segment_end_slot(segment), free_slot = segment->place;
    bool is_compacted = segment->space <= SPACE_GEN2 && !segment->has_blocks;

    for (uint64_t slot = segment->place;
         (slot = bitmap_next(search->marks->bits, slot, end)) < end && heap_objects_step(heap, 1);
         slot++) {
        struct object_type *type = type_at(heap, slot);
        const struct role *role = role_of(search, type);
        unsigned traits =
            type->has_roots
                ? GPOINTER_TO_UINT(g_hash_table_lookup(search->traits, GSIZE_TO_POINTER(slot)))
                : 0;

        if (role->kind)
            note_role(search, slot, role, traits & IS_ROOTED);
        if (traits & ROOT_FINALIZES)
            add_note(search->notes, (struct event_note){slot, CAUSE_FINALIZER, 1});
        if (traits & ROOT_PINS && segment->space < SPACE_POH)
            add_note(search->notes,
                     (struct event_note){slot, CAUSE_PINNED, 1,
                                         is_compacted ? 8 * (slot - MIN(free_slot, slot)) : 0});
        free_slot = slot + size_at(heap, slot, type->info) / 8;
    }
}

void heap_notes_find(struct heap_objects *heap, const struct heap_marks *marks, GArray *notes)
{
    g_autoptr(GHashTable) traits = g_hash_table_new(hash_word, NULL);
    g_autoptr(GArray) loaders = g_array_new(false, false, sizeof(struct event_note));
    struct search search = {heap, marks, traits, notes, loaders};

    for (guint i = 0; i < marks->roots->len; i++) {
        const struct marked_root *root = &g_array_index(marks->roots, struct marked_root, i);
        void *key = GSIZE_TO_POINTER(root->slot);

        if (root->kind != ROOT_RUNTIME && !root->traits)
            continue;
        type_at(heap, root->slot)->has_roots = true;
        g_hash_table_insert(traits, key,
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(traits, key)) |
                                             root->traits | IS_ROOTED));
    }
    for (guint i = 0; i < heap->copy->segments->len; i++)
        search_segment(&search, &g_array_index(heap->copy->segments, struct heap_segment, i));
    if (search.is_unloading)
        g_array_append_vals(notes, loaders->data, loaders->len);
}
