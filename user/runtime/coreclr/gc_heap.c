#include "gc_heap.h"

#include "coreclr/coreclr_managed.h"
#include "coreclr/coreclr_names.h"
#include "coreclr/statics.h"
#include "gc_roots.h"

#define HAS_REFERENCES 0x1000000U
#define HAS_ELEMENTS 0x80000000U

struct coreclr_reader {
    struct heap_reader reader;
    struct coreclr_view clr;
    struct gc_globals globals;

    /* From when the roots are copied. */
    struct gc_roots *roots;
    struct coreclr_objects *objects;
};

static const struct gc_globals *globals_of(const struct heap_reader *reader)
{
    return &((const struct coreclr_reader *)reader)->globals;
}

static bool is_moving(const struct heap_reader *reader)
{
    return gc_globals_is_moving(globals_of(reader));
}

static bool list_segments(const struct heap_reader *reader, GArray *segments)
{
    return gc_globals_list_segments(globals_of(reader), segments);
}

static uint64_t free_bytes(const struct heap_reader *reader)
{
    return gc_globals_free_bytes(globals_of(reader));
}

static bool copy_roots(struct heap_reader *reader, GArray *gaps)
{
    struct coreclr_reader *self = (struct coreclr_reader *)reader;

    gc_roots_free(self->roots);
    self->roots = gc_roots_copy(&self->globals, gaps);
    self->objects = self->objects ? self->objects : coreclr_objects_new(&self->clr);
    return self->roots;
}

static uint64_t stack_end(const struct heap_reader *reader, const struct thread_registers *thread)
{
    return gc_roots_stack_end(((const struct coreclr_reader *)reader)->roots, thread->of[REG_SP]);
}

static void add_roots(struct heap_reader *reader, const struct root_sink *sink)
{
    struct coreclr_reader *self = (struct coreclr_reader *)reader;

    self->clr.pages = g_new0(PageCache, 1);
    gc_roots_add(self->roots, sink);
    g_clear_pointer(&self->clr.pages, g_free);
}

static void add_run(struct heap_shape *shape, uint64_t offset, uint64_t count, uint64_t limit)
{
    for (; count && offset + 8 <= limit && shape->offsets->len < MAX_SHAPE_REFERENCES;
         count--, offset += 8)
        g_array_append_vals(shape->offsets, &(uint32_t){(uint32_t)offset}, 1);
}

/* Below a MethodTable is a count, and below that the runs of references. Each has its offset, and
 * its length less the object's size. With a negative count it is an array of structs, and each run
 * has its references and the bytes to skip after them. */
static void describe(struct heap_reader *reader, uint64_t type, struct heap_shape *shape)
{
    const struct coreclr_reader *self = (struct coreclr_reader *)reader;
    const struct coreclr_layout *layout = &self->clr.layout;
    struct memory_reader memory = process_reader(reader->process);
    uint32_t flags = (uint32_t)memory_field(&memory, type, layout->type_flags, 4);
    uint64_t base_bytes = memory_field(&memory, type, layout->type_base_size, 4);
    int64_t runs = flags & HAS_REFERENCES ? (int64_t)memory_pointer(&memory, type - 8, 0) : 0;
    uint64_t offset = runs < 0 ? memory_pointer(&memory, type - 16, 0) - (base_bytes - 8) : 0;

    shape->loader = gc_roots_target_of(self->roots, coreclr_loader_handle(&self->clr, type));
    shape->elements_offset = flags & HAS_ELEMENTS && runs ? (uint32_t)base_bytes - 8 : 0;
    /* Its elements are references, or structs that have nothing else. */
    if (shape->elements_offset && runs > 0) {
        add_run(shape, 0, (uint16_t)flags / 8, (uint16_t)flags);
        return;
    }
    for (int64_t i = 0; i < MIN(runs, UINT16_MAX) && !memory.failed; i++) {
        uint64_t run = type - 24 - 16 * (uint64_t)i;

        add_run(shape, memory_pointer(&memory, run, 8),
                (memory_pointer(&memory, run, 0) + base_bytes) / 8, base_bytes);
    }
    for (int64_t i = 0; i > MAX(runs, -UINT16_MAX) && !memory.failed; i--) {
        uint64_t run = memory_pointer(&memory, type - 24 + 8 * (uint64_t)i, 0);

        add_run(shape, offset, (uint32_t)run, (uint16_t)flags);
        offset += UINT64_C(8) * (uint32_t)run + (run >> 32);
    }
}

static char *field_at(struct heap_reader *reader, uint64_t type, uint32_t offset)
{
    const struct coreclr_reader *self = (struct coreclr_reader *)reader;
    struct coreclr_definition array, element;

    if (!coreclr_define_type(&self->clr, type, &array) || !array.element)
        return coreclr_field_at(self->objects, type, offset - OBJECT_FIELDS_OFFSET);
    return coreclr_define_type(&self->clr, array.element, &element) && element.is_value
               ? coreclr_field_at(self->objects, array.element, offset)
               : NULL;
}

static uint32_t offset_of(struct heap_reader *reader, uint64_t type, const char *field)
{
    return coreclr_offset(((struct coreclr_reader *)reader)->objects, type, field);
}

static const char *find_wrong_assembly(struct heap_reader *reader)
{
    const struct coreclr_reader *self = (struct coreclr_reader *)reader;
    g_autoptr(GArray) modules = g_array_new(false, false, sizeof(uint64_t));

    coreclr_list_modules(&self->clr, self->globals.domain, modules);
    for (guint i = 0; i < modules->len; i++) {
        uint64_t module = g_array_index(modules, uint64_t, i);

        if (!coreclr_module_matches(&self->clr, module))
            return metadata_module_name(coreclr_metadata_of(&self->clr, module));
    }
    return NULL;
}

static void free_reader(struct heap_reader *reader)
{
    struct coreclr_reader *self = (struct coreclr_reader *)reader;

    coreclr_objects_free(self->objects);
    gc_roots_free(self->roots);
    g_free(self);
}

struct heap_reader *coreclr_open_heap(const struct runtime *runtime, GError **error)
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
        .find_wrong_assembly = find_wrong_assembly,
        .free = free_reader,
    };
    struct coreclr_reader *self = g_new0(struct coreclr_reader, 1);

    self->reader = (struct heap_reader){&ops, runtime->process, "/memfd:doublemapper", true};
    self->clr = *coreclr_view_of(runtime->managed);
    if (gc_globals_find(&self->clr, &self->globals, error))
        return &self->reader;
    g_free(self);
    return NULL;
}
