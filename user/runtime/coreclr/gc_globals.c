#include "gc_globals.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>

#define SEARCHED_GLOBALS 40
#define STORE_BEFORE_GC 4 /* in the runtime's table */
#define VARIABLES_VERSION 2
#define GENERATIONS 5
#define MAX_HEAPS 1024
#define PAGE_BYTES 4096

/* A generation counts the bytes in its free lists, and then those in gaps too small for them. */
#define FREE_BYTES_FROM_END 56
#define FREE_BYTES_FROM_END_WITHOUT_REGIONS 72
#define REGION_KINDS 3
#define REGION_LIST_BYTES 56
#define REGION_LIST_HEAD 40
#define IS_FROZEN 1

/* Places in the table of a server heap's offsets. */
enum {
    HEAP_CURRENT_END,
    HEAP_CURRENT_REGION,
    HEAP_FINALIZER_QUEUE,
    HEAP_GENERATIONS = 18,
    HEAP_FREE_REGIONS = 21,
    HEAP_OFFSET_COUNT,
};

struct region {
    uint64_t end, committed, reserved, used, start, flags, next;
};

bool gc_globals_find(const struct coreclr_view *clr, struct gc_globals *globals, GError **error)
{
    struct memory_reader reader = process_reader(clr->process);
    uint64_t table = clr->module->bias + elf_image_export(clr->module->image, "g_dacTable");
    uint64_t values[SEARCHED_GLOBALS];

    *globals = (struct gc_globals){clr};
    for (size_t i = 0; i < SEARCHED_GLOBALS; i++)
        values[i] = memory_pointer(&reader, memory_pointer(&reader, table, 8 * i), 0);
    for (size_t i = STORE_BEFORE_GC; i + 1 < SEARCHED_GLOBALS; i++) {
        if (process_read(clr->process, values[i], globals->variables, sizeof(globals->variables)) &&
            (uint8_t)globals->variables[0] == VARIABLES_VERSION &&
            globals->variables[2] == GENERATIONS) {
            globals->thread_store = values[i - STORE_BEFORE_GC];
            globals->domain = values[i + 1];
            break;
        }
    }
    return (globals->thread_store && globals->domain) ||
           fail(error, ERROR_STARTING, "its GC has not described its heap");
}

GArray *gc_globals_heaps(const struct gc_globals *globals, struct memory_reader *reader)
{
    const uint64_t *variables = globals->variables;
    GArray *heaps = g_array_new(false, false, sizeof(struct gc_heap));
    uint32_t offsets[HEAP_OFFSET_COUNT];

    if (!variables[GC_HEAP_COUNT])
        return g_array_append_vals(
            heaps,
            &(struct gc_heap){memory_pointer(reader, variables[GC_CURRENT_REGION], 0),
                              memory_pointer(reader, variables[GC_CURRENT_END], 0),
                              memory_pointer(reader, variables[GC_FINALIZER_QUEUE], 0),
                              variables[GC_GENERATIONS], variables[GC_FREE_REGIONS]},
            1);

    uint64_t count = at_most(memory_field(reader, variables[GC_HEAP_COUNT], 0, 4), MAX_HEAPS);
    uint64_t all = memory_pointer(reader, variables[GC_HEAPS], 0);

    memory_read(reader, variables[GC_HEAP_OFFSETS], offsets, sizeof(offsets));
    for (uint64_t i = 0; i < count; i++) {
        uint64_t heap = memory_pointer(reader, all, 8 * i);

        g_array_append_vals(
            heaps,
            &(struct gc_heap){memory_pointer(reader, heap, offsets[HEAP_CURRENT_REGION]),
                              memory_pointer(reader, heap, offsets[HEAP_CURRENT_END]),
                              memory_pointer(reader, heap, offsets[HEAP_FINALIZER_QUEUE]),
                              heap + offsets[HEAP_GENERATIONS], heap + offsets[HEAP_FREE_REGIONS]},
            1);
    }
    return heaps;
}

bool gc_globals_is_moving(const struct gc_globals *globals)
{
    struct memory_reader reader = process_reader(globals->clr->process);

    return memory_field(&reader, globals->variables[GC_INVALID_COUNT], 0, 4) != 0;
}

/* Brent's way to notice a ring: it comes back to the link that was last at a power of two. */
static void add_regions(struct memory_reader *reader, const struct gc_heap *heap, uint64_t address,
                        enum heap_space space, GArray *segments)
{
    struct region region;

    for (uint64_t count = 1, landmark = 0;
         address && !reader->failed && memory_read(reader, address, &region, sizeof(region));
         count++, address = region.next) {
        uint64_t end = space == SPACE_UNUSED             ? region.start
                       : address == heap->current_region ? heap->current_end
                                                         : region.end;
        uint64_t page = region.start / PAGE_BYTES * PAGE_BYTES;
        struct heap_segment segment = {
            {region.start, MAX(end, region.start) - region.start},
            {page, MAX(region.committed, page) - page},
            region.flags & IS_FROZEN && space != SPACE_UNUSED ? SPACE_FROZEN : space};

        reader->failed |= address == landmark || segments->len >= MAX_HEAP_SEGMENTS;
        landmark = count & (count - 1) ? landmark : address;
        g_array_append_val(segments, segment);
    }
}

/* They are only for the accounts, so a dump may lack them. */
static void add_unused(const struct gc_globals *globals, uint64_t lists, int count,
                       GArray *segments)
{
    for (int kind = 0; kind < count; kind++) {
        struct memory_reader reader = process_reader(globals->clr->process);

        add_regions(
            &reader, &(struct gc_heap){0},
            memory_pointer(&reader, lists, (uint64_t)kind * REGION_LIST_BYTES + REGION_LIST_HEAD),
            SPACE_UNUSED, segments);
    }
}

/* The newest segment gives up its part from `start` on. */
static void split_last(GArray *segments, uint64_t start, enum heap_space space)
{
    struct code_range *last =
        segments->len ? &g_array_index(segments, struct heap_segment, segments->len - 1).range
                      : NULL;

    if (!last || start - last->start > last->size)
        return;

    struct heap_segment young = {{start, last->start + last->size - start}, .space = space};

    last->size -= young.range.size;
    g_array_append_val(segments, young);
}

bool gc_globals_list_segments(const struct gc_globals *globals, GArray *segments)
{
    const uint64_t *variables = globals->variables;
    struct memory_reader reader = process_reader(globals->clr->process);
    g_autoptr(GArray) heaps = gc_globals_heaps(globals, &reader);
    uint64_t first_region = memory_field(&reader, variables[GC_GENERATION_OFFSETS], 4, 4);
    bool has_regions = variables[GC_HUGE_REGIONS];

    for (guint i = 0; i < heaps->len; i++) {
        const struct gc_heap *heap = &g_array_index(heaps, struct gc_heap, i);

        for (int space = SPACE_POH; space >= SPACE_GEN0; space--) {
            uint64_t generation = heap->generations + space * variables[GC_GENERATION_BYTES];

            /* Without regions, the young generations are in the last segment of gen 2. */
            if (has_regions || space >= SPACE_GEN2)
                add_regions(&reader, heap, memory_pointer(&reader, generation, first_region), space,
                            segments);
            else
                split_last(segments, memory_pointer(&reader, generation, first_region + 8), space);
        }
        add_unused(globals, heap->free_regions, has_regions ? REGION_KINDS : 0, segments);
    }
    add_unused(globals, variables[GC_DECOMMITTED_REGIONS], has_regions ? REGION_KINDS : 0,
               segments);
    add_unused(globals, variables[GC_HUGE_REGIONS], has_regions, segments);
    return !reader.failed;
}

uint64_t gc_globals_free_bytes(const struct gc_globals *globals)
{
    struct memory_reader reader = process_reader(globals->clr->process);
    g_autoptr(GArray) heaps = gc_globals_heaps(globals, &reader);
    uint64_t sum = 0;

    for (guint i = 0; i < heaps->len; i++) {
        for (uint64_t generation = 1; generation <= GENERATIONS; generation++) {
            uint64_t counts =
                g_array_index(heaps, struct gc_heap, i).generations +
                generation * globals->variables[GC_GENERATION_BYTES] -
                (globals->variables[GC_HUGE_REGIONS] ? FREE_BYTES_FROM_END
                                                     : FREE_BYTES_FROM_END_WITHOUT_REGIONS);

            sum += memory_pointer(&reader, counts, 0) + memory_pointer(&reader, counts, 8);
        }
    }
    return reader.failed ? 0 : sum;
}
