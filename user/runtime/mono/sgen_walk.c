#include "sgen_walk.h"

#include "process/cached_reader.h"
#include "sgen_layout.h"
#include "sgen_roots.h"

#include <allocbpf/units.h>

#define MAX_NURSERY_BYTES (UINT64_C(16) << 30)
#define MAX_LARGE_OBJECTS (32U << 20)
#define MAX_BITMAP_WORDS 65536
#define STEPS_BETWEEN_CHECKS 65536

#define VTABLE_DESCRIPTOR 8
#define REFLECTION_TYPE 16 /* a RuntimeType's MonoType */
#define BLOCK_TAG_MASK UINT64_C(3)
#define LINKED_LARGE_OBJECT 24 /* from its link */

/* The low bits of a descriptor, which says where a type's references are. */
enum descriptor_kind {
    DESCRIPTOR_RUN = 1,
    DESCRIPTOR_BITMAP = 2,
    DESCRIPTOR_COMPLEX = 4,
    DESCRIPTOR_VECTOR = 5,
    DESCRIPTOR_COMPLEX_ARRAY = 6,
};

enum vector_kind {
    VECTOR_OF_REFERENCES = 1,
    VECTOR_WITH_BITMAP = 3,
};

struct shape {
    struct type_info *type; /* NULL if the vtable is none */
    GArray *offsets;        /* uint32_t, of its references */
    bool is_for_elements;   /* those are in each element of an array */
    bool is_runtime_type;
};

struct walk {
    struct memory_reader tables; /* for all but the heap itself */
    const struct heap_sink *sink;
    GArray *complex_descriptors;
    GHashTable *shapes; /* by vtable */
    GArray *types;      /* the MonoType of each RuntimeType */
    GArray *writable;   /* struct code_range, of all that the process can write */
    uint64_t steps;
    bool is_lost, has_strays;
    struct cached_reader heap;
};

static void add_offsets(GArray *offsets, uint64_t bitmap, uint64_t first_word)
{
    for (; bitmap; bitmap &= bitmap - 1) {
        uint32_t offset = (uint32_t)(8 * (first_word + (unsigned)__builtin_ctzll(bitmap)));

        g_array_append_val(offsets, offset);
    }
}

/* It is a count that includes itself, and then a bitmap. */
static void add_complex_offsets(const struct walk *walk, GArray *offsets, uint64_t index)
{
    const GArray *all = walk->complex_descriptors;
    uint64_t count = index < all->len ? g_array_index(all, uint64_t, index) : 0;

    for (uint64_t i = 1; i < MIN(count, MAX_BITMAP_WORDS) && index + i < all->len; i++)
        add_offsets(offsets, g_array_index(all, uint64_t, index + i), 64 * (i - 1));
}

static void decode(const struct walk *walk, struct shape *shape, uint64_t descriptor)
{
    enum descriptor_kind kind = descriptor & 7;
    enum vector_kind vector = descriptor >> 14 & 3;

    shape->is_for_elements = kind == DESCRIPTOR_VECTOR || kind == DESCRIPTOR_COMPLEX_ARRAY;
    if (kind == DESCRIPTOR_BITMAP)
        add_offsets(shape->offsets, descriptor >> 3, 2);
    else if (kind == DESCRIPTOR_COMPLEX || kind == DESCRIPTOR_COMPLEX_ARRAY)
        add_complex_offsets(walk, shape->offsets, descriptor >> 3);
    else if (kind == DESCRIPTOR_VECTOR && vector == VECTOR_WITH_BITMAP)
        add_offsets(shape->offsets, descriptor >> 16, 0);
    for (uint64_t i = 0; kind == DESCRIPTOR_RUN && i < (descriptor >> 24 & 0xff); i++)
        add_offsets(shape->offsets, 1, (descriptor >> 16 & 0xff) + i);
    for (uint64_t i = 0; kind == DESCRIPTOR_VECTOR && vector == VECTOR_OF_REFERENCES &&
                         i < (descriptor >> 3 & 0x3ff) / 8;
         i++)
        add_offsets(shape->offsets, 1, i);
}

static void free_shape(void *shape)
{
    g_array_unref(((struct shape *)shape)->offsets);
    g_free(shape);
}

static const struct shape *shape_of(struct walk *walk, uint64_t vtable)
{
    struct shape *shape = g_hash_table_lookup(walk->shapes, GSIZE_TO_POINTER(vtable));

    if (shape)
        return shape;
    shape = g_new0(struct shape, 1);
    shape->type = symbolizer_type(walk->sink->symbolizer, vtable);
    shape->offsets = g_array_new(false, false, sizeof(uint32_t));
    shape->is_runtime_type = shape->type && !strcmp(shape->type->name, "System.RuntimeType");
    if (shape->type)
        decode(walk, shape, memory_pointer(&walk->tables, vtable, VTABLE_DESCRIPTOR));
    g_hash_table_insert(walk->shapes, GSIZE_TO_POINTER(vtable), shape);
    return shape;
}

/* Returns false once the GC has gone on. */
static bool step(struct walk *walk, uint64_t steps)
{
    walk->steps += steps;
    if (walk->steps >= STEPS_BETWEEN_CHECKS && !walk->is_lost) {
        walk->steps = 0;
        walk->is_lost = !walk->sink->is_held(walk->sink->context);
    }
    return !walk->is_lost;
}

static uint64_t word_at(struct walk *walk, uint64_t address)
{
    return cached_reader_uint(&walk->heap, address, sizeof(uint64_t));
}

static uint64_t add_references(struct walk *walk, const GArray *offsets, uint64_t base)
{
    uint64_t count = 0;

    for (guint i = 0; i < offsets->len; i++) {
        uint64_t target = word_at(walk, base + g_array_index(offsets, uint32_t, i));

        if (target)
            walk->sink->add_reference(walk->sink->context, target & ~TAG_MASK);
        count += target != 0;
    }
    return count;
}

/* Returns its size, or 0 if it is no object. */
static uint64_t add_object(struct walk *walk, uint64_t address)
{
    const struct shape *shape = shape_of(walk, word_at(walk, address) & ~TAG_MASK);
    struct type_info *type = shape->type;

    if (!type)
        return 0;

    uint64_t length =
        type->element_bytes ? cached_reader_uint(&walk->heap, address + type->length_offset, 4) : 0;
    uint64_t bytes = (type->base_bytes + length * type->element_bytes + 7) & ~UINT64_C(7);
    uint64_t references =
        shape->is_for_elements ? 0 : add_references(walk, shape->offsets, address);

    for (uint64_t i = 0; shape->is_for_elements && shape->offsets->len && i < length &&
                         step(walk, shape->offsets->len);
         i++)
        references += add_references(walk, shape->offsets,
                                     address + MONO_ARRAY_BASE_BYTES + i * type->element_bytes);
    if (shape->is_runtime_type)
        g_array_append_vals(walk->types, &(uint64_t){word_at(walk, address + REFLECTION_TYPE)}, 1);
    walk->sink->add_object(walk->sink->context, address, type, bytes, references);
    return bytes;
}

static void walk_block(struct walk *walk, uint64_t block)
{
    uint64_t marks[BLOCK_MARK_BYTES / sizeof(uint64_t)];

    cached_reader_cover(&walk->heap, block, BLOCK_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        marks[i] = word_at(walk, block + BLOCK_MARKS + 8 * i);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        for (uint64_t left = marks[i]; left; left &= left - 1)
            walk->has_strays |=
                !add_object(walk, block + 8 * (64 * i + (unsigned)__builtin_ctzll(left)));
    }
}

static bool walk_blocks(struct walk *walk, const struct module *module, uint64_t iterator)
{
    g_autoptr(Program) program = program_new(module->image);
    uint64_t list =
        sgen_find_blocks(program, memory_pointer(&walk->tables, iterator, 0) - module->bias);

    if (!list)
        return false;

    g_autoptr(GArray) blocks = sgen_read_array_list(&walk->tables, module->bias + list);

    for (guint i = 0; i < blocks->len && step(walk, BLOCK_BYTES / 8); i++) {
        uint64_t block = g_array_index(blocks, uint64_t, i) & ~BLOCK_TAG_MASK;

        if (block)
            walk_block(walk, block);
    }
    return true;
}

static void add_if_marked(struct walk *walk, uint64_t large_object)
{
    if (word_at(walk, large_object - LARGE_SIZE_BEFORE) & 1)
        walk->has_strays |= !add_object(walk, large_object);
}

static void walk_large(struct walk *walk, const struct sgen_tables *tables)
{
    uint64_t link =
        tables->are_large_linked ? memory_pointer(&walk->tables, tables->large_objects, 0) : 0;
    g_autoptr(GArray) listed = tables->are_large_linked
                                   ? NULL
                                   : sgen_read_array_list(&walk->tables, tables->large_objects);

    for (guint i = 0; link && i < MAX_LARGE_OBJECTS && step(walk, 1024); i++) {
        add_if_marked(walk, link + LINKED_LARGE_OBJECT);
        link = word_at(walk, link);
    }
    for (guint i = 0; listed && i < listed->len && step(walk, 1024); i++) {
        uint64_t header = g_array_index(listed, uint64_t, i) & ~UINT64_C(1);

        if (header)
            add_if_marked(walk, header + LARGE_SIZE_BEFORE);
    }
}

/* Only pinned objects are left there, among what has died or moved. */
static void walk_nursery(struct walk *walk, uint64_t section)
{
    uint64_t start = memory_pointer(&walk->tables, section, 0);
    uint64_t size = at_most(memory_pointer(&walk->tables, section, 8) - start, MAX_NURSERY_BYTES);

    for (uint64_t at = start; at < start + size && step(walk, 1);) {
        uint64_t word = word_at(walk, at);
        /* Most words there are data, and are told from a vtable without a system call. */
        bool is_pinned = (word & TAG_MASK) == PINNED && code_ranges_find(walk->writable, word);
        uint64_t bytes = is_pinned ? add_object(walk, at) : 0;

        at += MAX(bytes, 8);
    }
}

bool sgen_walk(const struct mono_view *mono, const struct sgen_tables *tables,
               const struct heap_moment *moment, const struct heap_sink *sink)
{
    struct memory_reader reader = process_reader(mono->process);
    g_autoptr(GArray) complex = sgen_read_array_list(&reader, tables->complex_descriptors);
    g_autoptr(GHashTable) shapes = g_hash_table_new_full(NULL, NULL, NULL, free_shape);
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) writable = process_writable_ranges(mono->process);
    struct walk walk = {reader, sink, complex, shapes, types, writable};

    cached_reader_init(&walk.heap, mono->process);

    bool has_blocks = walk_blocks(&walk, mono->module, tables->block_iterator);

    walk_large(&walk, tables);
    walk_nursery(&walk, moment->subject);
    return (walk.is_lost || sgen_add_roots(mono, tables->roots, types, sink)) && has_blocks &&
           !walk.has_strays && !walk.tables.failed && !walk.heap.failed;
}
