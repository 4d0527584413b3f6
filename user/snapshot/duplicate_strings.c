#include "duplicate_strings.h"

#include "word_keys.h"

#include <allocbpf/text.h>

#define SLOT_BITS 36 /* of an entry, whose other bits are from the text's hash */
#define SLOT_MASK ((UINT64_C(1) << SLOT_BITS) - 1)
#define SHOWN_TEXTS 10
#define SHOWN_CHARACTERS 60

/* Each entry is a slot, counted from 1. */
struct string_table {
    struct heap_objects *heap;
    uint64_t *entries;
    uint64_t size, seed;
};

/* Its length and its characters. Empty if it is no string. */
static struct cursor text_at(struct heap_objects *heap, uint64_t slot)
{
    const struct type_info *info = type_at(heap, slot)->info;
    bool is_string = info->element_bytes == 2 && !strcmp(info->name, "System.String");

    return cursor_over(bytes_at(heap, slot) + info->length_offset,
                       is_string ? 4 + 2 * (size_t)length_at(heap, slot, info) : 0);
}

static uint64_t hash_text(struct cursor text, uint64_t hash)
{
    while (cursor_left(&text)) {
        hash =
            (hash ^ cursor_uint(&text, MIN(cursor_left(&text), 8))) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}

/* The slot of the first string with that text. */
static uint64_t first_with(const struct string_table *table, struct cursor text, uint64_t slot)
{
    uint64_t hash = hash_text(text, table->seed), tag = hash << SLOT_BITS;

    for (uint64_t at = (hash >> (64 - SLOT_BITS)) % table->size;; at = (at + 1) % table->size) {
        uint64_t entry = table->entries[at], other = (entry & SLOT_MASK) - 1;

        if (!entry) {
            table->entries[at] = tag | (slot + 1);
            return slot;
        }
        if ((entry & ~SLOT_MASK) == tag && text_at(table->heap, other).size == text.size &&
            !memcmp(text_at(table->heap, other).bytes, text.bytes, text.size))
            return other;
    }
}

static int compare_waste(const void *left, const void *right)
{
    const struct event_note *a = left, *b = right;

    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : (a->address > b->address) - (a->address < b->address);
}

static void add_texts(struct heap_objects *heap, GHashTable *groups, GArray *texts)
{
    GHashTableIter each;

    g_hash_table_iter_init(&each, groups);
    for (void *note; g_hash_table_iter_next(&each, NULL, &note);)
        g_array_append_vals(texts, note, 1);
    g_array_sort(texts, compare_waste);
    g_array_set_size(texts, MIN(texts->len, SHOWN_TEXTS));
    for (guint i = 0; i < texts->len; i++) {
        struct event_note *note = &g_array_index(texts, struct event_note, i);
        struct cursor text = text_at(heap, note->address);
        size_t length = (text.size - 4) / 2;
        g_autofree char *start =
            text_from_utf16(text.bytes + 4, MIN(length, SHOWN_CHARACTERS), false);

        note->text = g_strconcat(start, length > SHOWN_CHARACTERS ? "..." : "", NULL);
    }
}

uint64_t *duplicate_strings_find(struct heap_objects *heap, const struct heap_marks *marks,
                                 GArray *texts)
{
    uint64_t end = heap->copy->slot_count, count = 0, *duplicates = bitmap_new(end);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(hash_word, NULL, NULL, g_free);

    for (uint64_t slot = 0; (slot = bitmap_next(marks->bits, slot, end)) < end; slot++)
        count += text_at(heap, slot).size > 0;

    struct string_table table = {heap, .size = count + count / 4 + 1, .seed = g_random_int()};

    if (table.size > heap->copy->room_bytes / 4 / sizeof(uint64_t))
        return duplicates;
    table.entries = g_new0(uint64_t, table.size);
    for (uint64_t slot = 0;
         (slot = bitmap_next(marks->bits, slot, end)) < end && heap_objects_step(heap, 1); slot++) {
        struct cursor text = text_at(heap, slot);
        uint64_t first = text.size ? first_with(&table, text, slot) : slot;

        if (first == slot)
            continue;
        bitmap_add(duplicates, slot);

        struct event_note *group = texts ? find_or_add_word(groups, first, sizeof(*group)) : NULL;

        if (group)
            *group =
                (struct event_note){slot, CAUSE_DUPLICATE, group->count + 1,
                                    group->bytes + size_at(heap, slot, type_at(heap, slot)->info)};
    }
    g_free(table.entries);
    if (texts)
        add_texts(heap, groups, texts);
    return duplicates;
}
