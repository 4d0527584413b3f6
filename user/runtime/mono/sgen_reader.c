#include "sgen_reader.h"

#include "mono/mono_fields.h"
#include "sgen_layout.h"
#include "sgen_roots.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>

#define MAX_FRAGMENTS (1U << 20)
#define MAX_BITMAP_WORDS (MAX_SHAPE_REFERENCES / 64)
#define MAX_STACK_BYTES (256 * MIB)

#define VTABLE_DESCRIPTOR 8
#define LINK_TAG_MASK UINT64_C(3)
#define BLOCK_FIRST_SLOT 304
#define LINKED_LARGE_OBJECT 24 /* from its link */
#define FRAGMENT_NEXT_FREE 16
#define FRAGMENT_END 24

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

struct sgen_reader {
    struct heap_reader reader;
    const struct mono_view *mono;
    struct sgen_tables tables;
    uint64_t blocks; /* their array list, in the file like those */

    /* From when the roots are copied. */
    struct sgen_roots *roots;
    GArray *complex_descriptors;
};

static uint64_t global_in(const struct sgen_reader *self, uint64_t address)
{
    return self->mono->module->bias + address;
}

static bool is_moving(const struct heap_reader *reader)
{
    const struct sgen_reader *self = (const struct sgen_reader *)reader;
    struct memory_reader memory = process_reader(reader->process);

    return memory_field(&memory, global_in(self, self->tables.is_world_stopped), 0, 4) != 0;
}

static void add_segment(GArray *segments, struct code_range range, enum heap_space space)
{
    g_array_append_vals(segments, &(struct heap_segment){range, range, space, space == SPACE_GEN1},
                        1);
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* Neighbours make one segment. */
static void add_blocks(const struct sgen_reader *self, struct memory_reader *memory,
                       GArray *segments)
{
    g_autoptr(GArray) blocks = sgen_read_array_list(memory, global_in(self, self->blocks));
    struct code_range run = {0};

    g_array_sort(blocks, compare_addresses);
    for (guint i = 0; i <= blocks->len && segments->len < MAX_HEAP_SEGMENTS; i++) {
        uint64_t block = i < blocks->len ? g_array_index(blocks, uint64_t, i) & ~LINK_TAG_MASK : 0;

        if (block != run.start + run.size) {
            if (run.size)
                add_segment(segments, run, SPACE_GEN1);
            run = (struct code_range){block};
        }
        run.size += block ? BLOCK_BYTES : 0;
    }
}

static void add_large(struct memory_reader *memory, uint64_t object, GArray *segments)
{
    uint64_t size = memory_pointer(memory, object - LARGE_SIZE_BEFORE, 0) & ~UINT64_C(1);

    add_segment(segments, (struct code_range){object, (size + 7) / 8 * 8}, SPACE_LOH);
}

static void add_all_large(const struct sgen_reader *self, struct memory_reader *memory,
                          GArray *segments)
{
    uint64_t list = global_in(self, self->tables.large_objects);
    uint64_t link = self->tables.are_large_linked ? memory_pointer(memory, list, 0) : 0;
    g_autoptr(GArray) listed =
        self->tables.are_large_linked ? NULL : sgen_read_array_list(memory, list);

    for (; link && segments->len < MAX_HEAP_SEGMENTS; link = memory_pointer(memory, link, 0))
        add_large(memory, link + LINKED_LARGE_OBJECT, segments);
    for (guint i = 0; listed && i < listed->len && segments->len < MAX_HEAP_SEGMENTS; i++) {
        uint64_t header = g_array_index(listed, uint64_t, i) & ~UINT64_C(1);

        if (header)
            add_large(memory, header + LARGE_SIZE_BEFORE, segments);
    }
}

static bool list_segments(const struct heap_reader *reader, GArray *segments)
{
    const struct sgen_reader *self = (const struct sgen_reader *)reader;
    struct memory_reader memory = process_reader(reader->process);
    uint64_t nursery = memory_pointer(&memory, global_in(self, self->tables.nursery), 0);
    uint64_t start = memory_pointer(&memory, nursery, 0);

    add_segment(segments, (struct code_range){start, memory_pointer(&memory, nursery, 8) - start},
                SPACE_GEN0);
    add_blocks(self, &memory, segments);
    add_all_large(self, &memory, segments);
    return !memory.failed && segments->len < MAX_HEAP_SEGMENTS;
}

static uint64_t free_bytes(const struct heap_reader *reader G_GNUC_UNUSED)
{
    return 0;
}

/* The nursery's free fragments still hold what was there before the last GC. */
static bool copy_roots(struct heap_reader *reader, GArray *gaps)
{
    struct sgen_reader *self = (struct sgen_reader *)reader;
    struct memory_reader memory = process_reader(reader->process);
    uint64_t fragment = global_in(self, self->tables.free_fragments);

    while (gaps->len < MAX_FRAGMENTS &&
           (fragment = memory_pointer(&memory, fragment, 0) & ~LINK_TAG_MASK)) {
        uint64_t start = memory_pointer(&memory, fragment, FRAGMENT_NEXT_FREE);

        g_array_append_vals(
            gaps,
            &(struct code_range){start, memory_pointer(&memory, fragment, FRAGMENT_END) - start},
            1);
    }
    g_clear_pointer(&self->complex_descriptors, g_array_unref);
    self->complex_descriptors =
        sgen_read_array_list(&memory, global_in(self, self->tables.complex_descriptors));
    sgen_roots_free(self->roots);
    self->roots = sgen_roots_copy(self->mono, &self->tables);
    return self->roots && !memory.failed;
}

/* A C library puts a thread's control block on top of its stack. The first thread's ends with its
 * mapping. */
static uint64_t stack_end(const struct heap_reader *reader G_GNUC_UNUSED,
                          const struct thread_registers *thread)
{
    uint64_t sp = thread->of[REG_SP];

    return sp + at_most(thread->of[REG_THREAD_POINTER] - sp, MAX_STACK_BYTES);
}

static void add_roots(struct heap_reader *reader, const struct root_sink *sink)
{
    sgen_roots_add(((struct sgen_reader *)reader)->roots, sink);
}

static void add_offsets(GArray *offsets, uint64_t bitmap, uint64_t first_word)
{
    for (; bitmap; bitmap &= bitmap - 1) {
        uint32_t offset = (uint32_t)(8 * (first_word + (unsigned)__builtin_ctzll(bitmap)));

        g_array_append_val(offsets, offset);
    }
}

/* It is a count that includes itself, and then a bitmap. */
static void add_complex_offsets(const GArray *all, GArray *offsets, uint64_t index)
{
    uint64_t count = index < all->len ? g_array_index(all, uint64_t, index) : 0;

    for (uint64_t i = 1; i < MIN(count, MAX_BITMAP_WORDS) && index + i < all->len; i++)
        add_offsets(offsets, g_array_index(all, uint64_t, index + i), 64 * (i - 1));
}

static void describe(struct heap_reader *reader, uint64_t type, struct heap_shape *shape)
{
    const struct sgen_reader *self = (struct sgen_reader *)reader;
    struct memory_reader memory = process_reader(reader->process);
    uint64_t descriptor = memory_pointer(&memory, type, VTABLE_DESCRIPTOR);
    enum descriptor_kind kind = descriptor & 7;
    enum vector_kind vector = descriptor >> 14 & 3;

    shape->has_pairs = mono_is_ephemeron_array(self->mono, type);
    if (kind == DESCRIPTOR_VECTOR || kind == DESCRIPTOR_COMPLEX_ARRAY || shape->has_pairs)
        shape->elements_offset = MONO_ARRAY_BASE_BYTES;
    if (kind == DESCRIPTOR_BITMAP)
        add_offsets(shape->offsets, descriptor >> 3, 2);
    else if (kind == DESCRIPTOR_COMPLEX || kind == DESCRIPTOR_COMPLEX_ARRAY)
        add_complex_offsets(self->complex_descriptors, shape->offsets, descriptor >> 3);
    else if (kind == DESCRIPTOR_VECTOR && vector == VECTOR_WITH_BITMAP)
        add_offsets(shape->offsets, descriptor >> 16, 0);
    for (uint64_t i = 0; kind == DESCRIPTOR_RUN && i < (descriptor >> 24 & 0xff); i++)
        add_offsets(shape->offsets, 1, (descriptor >> 16 & 0xff) + i);
    for (uint64_t i = 0; kind == DESCRIPTOR_VECTOR && vector == VECTOR_OF_REFERENCES &&
                         i < (descriptor >> 3 & 0x3ff) / 8;
         i++)
        add_offsets(shape->offsets, 1, i);
}

static char *field_at(struct heap_reader *reader, uint64_t type, uint32_t offset)
{
    return mono_field_at(((struct sgen_reader *)reader)->mono, type, offset);
}

static uint32_t offset_of(struct heap_reader *reader, uint64_t type, const char *field)
{
    return mono_field_offset(((struct sgen_reader *)reader)->mono, type, field);
}

static void free_reader(struct heap_reader *reader)
{
    struct sgen_reader *self = (struct sgen_reader *)reader;

    g_clear_pointer(&self->complex_descriptors, g_array_unref);
    sgen_roots_free(self->roots);
    g_free(self);
}

struct heap_reader *sgen_open_heap(const struct mono_view *mono, GError **error)
{
    static const struct heap_reader_ops ops = {
        .is_moving = is_moving,
        .list_segments = list_segments,
        .free_bytes = free_bytes,
        .copy_roots = copy_roots,
        .stack_end = stack_end,
        .add_roots = add_roots,
        .describe = describe,
        .field_at = field_at,
        .offset_of = offset_of,
        .free = free_reader,
    };
    g_autoptr(Program) program = program_new(mono->module->image);
    struct sgen_reader self = {{&ops, mono->process, .block_bytes = BLOCK_BYTES, BLOCK_FIRST_SLOT},
                               mono};
    struct memory_reader memory = process_reader(mono->process);

    if (!sgen_find_tables(program, &self.tables, error))
        return NULL;

    uint64_t iterator = memory_pointer(&memory, global_in(&self, self.tables.block_iterator), 0);

    self.blocks = sgen_find_blocks(program, iterator - mono->module->bias);
    if (self.blocks)
        return g_memdup2(&self, sizeof(self));
    fail(error, iterator ? ERROR_FAILED : ERROR_STARTING, "its GC's blocks were not found");
    return NULL;
}
