#include "gc_roots.h"

#include "coreclr/objects.h"
#include "coreclr/statics.h"

#include <allocbpf/units.h>

#define MAX_THREADS 100000
#define MAX_TABLES 1024
#define MAX_HANDLE_SEGMENTS 65536
#define MAX_THREAD_MODULES 65536
#define LEAST_OBJECT_BYTES 24 /* which the GC keeps free after each thread's buffer */
#define THREAD_CONTEXT_ON_8 88
#define THREAD_BLOCK_REFERENCES_ON_8 16
#define THREAD_ARRAY 8 /* in its ThreadLocalData */
#define FIRST_THREAD_INDEX 2

/* A segment of a handle table has blocks of one type each. Its header has a few bytes for each. */
#define SEGMENT_BYTES (64 * KIB)
#define SEGMENT_HEADER_BYTES 4096
#define SEGMENT_TYPES 1560
#define SEGMENT_EXTRA_BLOCKS 1680
#define SEGMENT_FIXED_BYTES 1920
#define SEGMENT_BYTES_PER_TYPE 6
#define LINK_TO_TABLE 8
#define LINK_TO_BLOCK_COUNT 18
#define BLOCK_HANDLES 64
#define SEGMENT_BLOCKS 120

/* The finalizer queue is one array, with a pointer to the end of each part. */
#define QUEUE_READY_START 4
#define QUEUE_READY_END 6

enum handle_type {
    HANDLE_STRONG = 2,
    HANDLE_PINNED,
    HANDLE_REF_COUNTED = 5,
    HANDLE_DEPENDENT,
    HANDLE_ASYNC_PINNED,
    HANDLE_SIZED_REF,
};

struct handle {
    struct code_range place;
    uint64_t target, extra;
    enum handle_type type;
};

/* From .NET 9 on it is an array on the heap that no handle holds. On 8 it is one for each module.
 */
struct thread_statics {
    uint64_t address, count;
};

struct gc_roots {
    const struct gc_globals *globals;
    GArray *handles;   /* struct handle, sorted */
    GArray *finalized; /* uint64_t */
    GArray *stacks;    /* struct code_range, sorted */
    GArray *threads;   /* struct thread_statics */
};

static uint32_t count_handle_types(const struct coreclr_view *clr)
{
    return clr->layout.major < 10 ? 12 : 13;
}

static void add_handles(struct gc_roots *roots, uint64_t segment, struct cursor bytes,
                        uint64_t block_count)
{
    for (uint64_t block = 0; block < block_count; block++) {
        uint64_t type = cursor_uint_at(bytes, SEGMENT_TYPES + block, 1);
        uint64_t extras = cursor_uint_at(bytes, SEGMENT_EXTRA_BLOCKS + block, 1);

        for (uint64_t i = 0; type <= HANDLE_SIZED_REF && i < BLOCK_HANDLES; i++) {
            uint64_t offset = SEGMENT_HEADER_BYTES + 8 * (block * BLOCK_HANDLES + i);
            struct handle handle = {
                {segment + offset, 8},
                cursor_uint_at(bytes, offset, 8),
                cursor_uint_at(bytes, SEGMENT_HEADER_BYTES + 8 * (extras * BLOCK_HANDLES + i), 8),
                type};

            if (handle.target && roots->handles->len < MAX_SNAPSHOT_ROOTS)
                g_array_append_val(roots->handles, handle);
        }
    }
}

/* A server has a table for each processor, and nothing says how many those are. */
static void copy_handles(struct gc_roots *roots, struct memory_reader *reader)
{
    const uint64_t *variables = roots->globals->variables;
    uint64_t types = count_handle_types(roots->globals->clr), first = (4 * types + 7) / 8 * 8;
    uint64_t link = SEGMENT_FIXED_BYTES + SEGMENT_BYTES_PER_TYPE * types;
    uint64_t tables = variables[GC_HANDLE_MAP], left = MAX_HANDLE_SEGMENTS;
    g_autofree uint8_t *bytes = g_malloc(SEGMENT_BYTES);

    for (int level = 0; level < 3; level++)
        tables = memory_pointer(reader, tables, 0);
    for (uint64_t i = 0; i < (variables[GC_HEAP_COUNT] ? MAX_TABLES : 1); i++) {
        struct memory_reader beyond = *reader;
        uint64_t table = memory_pointer(&beyond, tables, 8 * i);
        uint64_t segment = memory_pointer(&beyond, table, first);

        if (!table || memory_pointer(&beyond, segment, link + LINK_TO_TABLE) != table) {
            reader->failed |= !i;
            break;
        }
        for (; segment && left; left--, segment = memory_pointer(reader, segment, link)) {
            uint64_t blocks = at_most(memory_field(reader, segment, link + LINK_TO_BLOCK_COUNT, 1),
                                      SEGMENT_BLOCKS);
            size_t size = SEGMENT_HEADER_BYTES + blocks * BLOCK_HANDLES * 8;

            if (memory_read(reader, segment, bytes, size))
                add_handles(roots, segment, cursor_over(bytes, size), blocks);
        }
    }
    reader->failed |= !left || roots->handles->len == MAX_SNAPSHOT_ROOTS;
}

static void copy_finalizer_queues(struct gc_roots *roots, struct memory_reader *reader)
{
    g_autoptr(GArray) heaps = gc_globals_heaps(roots->globals, reader);

    for (guint i = 0; i < heaps->len && !reader->failed; i++) {
        uint64_t queue = g_array_index(heaps, struct gc_heap, i).finalizer_queue;
        uint64_t start = memory_pointer(reader, queue, UINT64_C(8) * QUEUE_READY_START);
        uint64_t count = (memory_pointer(reader, queue, UINT64_C(8) * QUEUE_READY_END) - start) / 8;
        guint known = roots->finalized->len;

        reader->failed |= count > MAX_SNAPSHOT_ROOTS - known;
        if (!count || reader->failed)
            continue;
        g_array_set_size(roots->finalized, known + (guint)count);
        memory_read(reader, start, &g_array_index(roots->finalized, uint64_t, known), 8 * count);
    }
}

/* A thread that has ended may have given back the memory that this reads. */
static void copy_thread(struct gc_roots *roots, uint64_t thread, GArray *gaps)
{
    const struct coreclr_view *clr = roots->globals->clr;
    const struct coreclr_layout *layout = &clr->layout;
    struct memory_reader reader = process_reader(clr->process);
    uint64_t locals =
        layout->major == 8 ? thread : memory_pointer(&reader, thread, layout->thread_locals);
    uint64_t offset = layout->major == 8 ? THREAD_CONTEXT_ON_8 : layout->major == 9 ? 0 : 8;
    uint64_t next = memory_pointer(&reader, locals, offset);
    uint64_t limit = memory_pointer(&reader, locals, offset + 8);
    uint64_t top = memory_pointer(&reader, thread, layout->thread_stack);
    uint64_t bottom = memory_pointer(&reader, thread, layout->thread_stack + 8);
    struct thread_statics statics = {memory_pointer(&reader, thread, layout->thread_statics)};

    if (next && next <= limit)
        g_array_append_vals(gaps, &(struct code_range){next, limit - next + LEAST_OBJECT_BYTES}, 1);
    if (bottom < top)
        g_array_append_vals(roots->stacks, &(struct code_range){bottom, top - bottom}, 1);
    if (layout->major == 8)
        statics.count = memory_pointer(&reader, thread, layout->thread_statics + 8);
    else
        statics.address = memory_pointer(&reader, statics.address, THREAD_ARRAY);
    if (statics.address)
        g_array_append_val(roots->threads, statics);
}

struct gc_roots *gc_roots_copy(const struct gc_globals *globals, GArray *gaps)
{
    const struct coreclr_layout *layout = &globals->clr->layout;
    g_autoptr(GcRoots) roots = g_new(struct gc_roots, 1);
    struct memory_reader reader = process_reader(globals->clr->process);
    uint64_t link = memory_pointer(&reader, globals->thread_store, layout->store_threads);

    *roots = (struct gc_roots){globals, g_array_new(false, false, sizeof(struct handle)),
                               g_array_new(false, false, sizeof(uint64_t)),
                               g_array_new(false, false, sizeof(struct code_range)),
                               g_array_new(false, false, sizeof(struct thread_statics))};
    copy_handles(roots, &reader);
    copy_finalizer_queues(roots, &reader);
    for (int i = 0; link && i < MAX_THREADS; i++, link = memory_pointer(&reader, link, 0))
        copy_thread(roots, link - layout->thread_link, gaps);
    code_ranges_sort(roots->stacks);
    code_ranges_sort(roots->handles);
    return reader.failed || link ? NULL : g_steal_pointer(&roots);
}

void gc_roots_free(struct gc_roots *roots)
{
    if (!roots)
        return;
    g_array_unref(roots->handles);
    g_array_unref(roots->finalized);
    g_array_unref(roots->stacks);
    g_array_unref(roots->threads);
    g_free(roots);
}

uint64_t gc_roots_stack_end(const struct gc_roots *roots, uint64_t sp)
{
    const struct code_range *stack = code_ranges_find(roots->stacks, sp);

    return stack ? stack->start + stack->size : 0;
}

uint64_t gc_roots_target_of(const struct gc_roots *roots, uint64_t handle)
{
    const struct handle *found = code_ranges_find(roots->handles, handle);

    return found ? found->target : 0;
}

static uint64_t thread_base(const struct gc_roots *roots, const struct thread_statics *thread,
                            const struct coreclr_static_field *field, const struct root_sink *sink)
{
    const struct coreclr_view *clr = roots->globals->clr;
    struct memory_reader reader = {process_memory(clr->process), clr->pages};
    uint64_t index = field->thread_index;

    if (clr->layout.major > 8)
        return index - FIRST_THREAD_INDEX <
                       (uint32_t)sink->word_at(sink->context, thread->address + ARRAY_LENGTH_OFFSET)
                   ? sink->word_at(sink->context, thread->address + 8 * index)
                   : 0;

    uint64_t block = index < at_most(thread->count, MAX_THREAD_MODULES)
                         ? memory_pointer(&reader, thread->address, 8 * index)
                         : 0;
    uint64_t array =
        gc_roots_target_of(roots, field->type_index == NOT_DYNAMIC
                                      ? memory_pointer(&reader, block, THREAD_BLOCK_REFERENCES_ON_8)
                                      : coreclr_dynamic_statics(&reader, block, field->type_index));

    return array ? array + ARRAY_ELEMENTS_OFFSET : 0;
}

static void add_static(const struct gc_roots *roots, const struct coreclr_static_field *field,
                       const struct root_sink *sink)
{
    g_autofree char *name = NULL;

    for (guint i = 0; i < (field->is_per_thread ? roots->threads->len : 1); i++) {
        uint64_t base =
            field->is_per_thread
                ? thread_base(roots, &g_array_index(roots->threads, struct thread_statics, i),
                              field, sink)
                : field->base;
        uint64_t target = base ? sink->word_at(sink->context, base + field->offset) : 0;

        if (!target)
            continue;
        if (!name) {
            g_autofree char *own = coreclr_static_name(roots->globals->clr, field);

            name = g_strconcat(field->is_per_thread ? "thread-static " : "static ", own, NULL);
        }
        sink->add_root(sink->context, (struct event_root){target, ROOT_STATIC, name}, 0);
    }
}

/* They lie in arrays that other roots hold, so a mistake here costs only names. */
static void add_statics(const struct gc_roots *roots, const struct root_sink *sink)
{
    const struct coreclr_view *clr = roots->globals->clr;
    g_autoptr(GArray) modules = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) fields = g_array_new(false, false, sizeof(struct coreclr_static_field));

    coreclr_list_modules(clr, roots->globals->domain, modules);
    for (guint i = 0; i < modules->len; i++)
        coreclr_list_statics(clr, g_array_index(modules, uint64_t, i), fields);
    for (guint i = 0; i < fields->len; i++)
        add_static(roots, &g_array_index(fields, struct coreclr_static_field, i), sink);
}

static void add_handle(const struct handle *handle, const struct root_sink *sink)
{
    bool pins = handle->type == HANDLE_PINNED || handle->type == HANDLE_ASYNC_PINNED;

    if (handle->type == HANDLE_DEPENDENT)
        sink->add_pair(sink->context, handle->target, handle->extra);
    else if (pins || handle->type == HANDLE_STRONG || handle->type == HANDLE_REF_COUNTED ||
             handle->type == HANDLE_SIZED_REF)
        sink->add_root(sink->context,
                       (struct event_root){handle->target, ROOT_RUNTIME,
                                           pins ? "pinned GC handle" : "GC handle"},
                       pins ? ROOT_PINS : 0);
}

void gc_roots_add(const struct gc_roots *roots, const struct root_sink *sink)
{
    add_statics(roots, sink);
    for (guint i = 0; i < roots->handles->len; i++)
        add_handle(&g_array_index(roots->handles, struct handle, i), sink);
    for (guint i = 0; roots->globals->clr->layout.major > 8 && i < roots->threads->len; i++)
        sink->add_root(
            sink->context,
            (struct event_root){g_array_index(roots->threads, struct thread_statics, i).address,
                                ROOT_RUNTIME, "a thread-static field"},
            0);
    for (guint i = 0; i < roots->finalized->len; i++)
        sink->add_root(sink->context,
                       (struct event_root){g_array_index(roots->finalized, uint64_t, i),
                                           ROOT_PASSING, "finalizer queue"},
                       ROOT_FINALIZES);
}
