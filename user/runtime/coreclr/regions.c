#include "regions.h"

#include "gc_interface.h"
#include "process/cached_reader.h"

#include <allocbpf/units.h>

#define TAG_MASK UINT64_C(7)
#define MARK_BIT 1
#define BYTES_PER_BACKGROUND_MARK 16

#define MAX_SHIFT 40

/* The GC's tables lie together after a header, and take far less room than the heap. */
#define NEAR_GLOBALS_BYTES (16U << 10)
#define HEAP_BYTES_PER_TABLE_BYTE 256

struct tables_header {
    uint64_t references, size, next;
    uint64_t lowest, highest;
    uint64_t bricks, card_bundles, background_marks;
};

/* A filler stands before each object in the LOH, and holds the distance that it moves. */
#define LARGE_FILLER (-32)
#define LARGE_DISTANCE (-16)
#define LARGE_FILLER_LENGTH 8

static bool is_header(struct coreclr_regions *regions, const struct process *process,
                      uint64_t address)
{
    uint64_t generations =
        regions->tables.generations + (regions->tables.lowest >> regions->tables.shift);
    struct tables_header header;

    if (generations - address >
            (regions->tables.highest - regions->tables.lowest) / HEAP_BYTES_PER_TABLE_BYTE ||
        !process_read(process, address, &header, sizeof(header)) ||
        header.lowest != regions->tables.lowest || header.highest != regions->tables.highest ||
        header.bricks <= address || header.bricks >= generations)
        return false;
    regions->tables.bricks = header.bricks;
    regions->background_marks = header.background_marks;
    return true;
}

/* One of the GC's globals points at the header, which repeats the heap's bounds. */
bool coreclr_find_tables(struct coreclr_regions *regions, const struct process *process)
{
    if (regions->tables.bricks || !regions->globals.shift)
        return regions->tables.bricks;

    struct memory_reader reader = process_reader(process);
    uint64_t first = memory_pointer(&reader, regions->globals.bounds[0], 0);
    uint64_t second = memory_pointer(&reader, regions->globals.bounds[1], 0);
    struct cached_reader globals;

    cached_reader_init(&globals, process);
    regions->tables.lowest = MIN(first, second);
    regions->tables.highest = MAX(first, second);
    regions->tables.shift = at_most(memory_field(&reader, regions->globals.shift, 0, 1), MAX_SHIFT);
    regions->tables.generations = memory_pointer(&reader, regions->globals.generations, 0);
    for (uint64_t at = 0; at < UINT64_C(2) * NEAR_GLOBALS_BYTES && !reader.failed;
         at += sizeof(at)) {
        uint64_t global = regions->globals.generations - NEAR_GLOBALS_BYTES + at;

        if (is_header(regions, process, cached_reader_uint(&globals, global, sizeof(global))))
            return true;
    }
    return false;
}

struct reader {
    const struct coreclr_regions *regions;
    struct cached_reader generations, table, heap;
};

static void reader_init(struct reader *reader, const struct coreclr_regions *regions,
                        const struct process *process)
{
    reader->regions = regions;
    cached_reader_init(&reader->generations, process);
    cached_reader_init(&reader->table, process);
    cached_reader_init(&reader->heap, process);
}

static unsigned region_of(struct reader *reader, uint64_t address)
{
    uint64_t entry =
        reader->regions->tables.generations + (address >> reader->regions->tables.shift);

    cached_reader_cover(&reader->generations, entry / 1024 * 1024, 1024);
    return (unsigned)cached_reader_uint(&reader->generations, entry, 1);
}

static bool has_background_mark(struct reader *reader, uint64_t address)
{
    uint64_t bit = (address - reader->regions->tables.lowest) / BYTES_PER_BACKGROUND_MARK;

    return cached_reader_uint(&reader->table, reader->regions->background_marks + bit / 8, 1) >>
               bit % 8 &
           1;
}

static enum object_state state_of(struct reader *reader, const struct heap_moment *moment,
                                  struct heap_object *object)
{
    if (object->address < reader->regions->tables.lowest ||
        object->address >= reader->regions->tables.highest)
        return OBJECT_STRAY;
    object->generation =
        at_most(region_of(reader, object->address) & REGION_GENERATION, MAX_GENERATION);
    if (object->generation > moment->generation)
        return OBJECT_OLDER;

    uint64_t word = cached_reader_uint(&reader->heap, object->address, sizeof(word));

    if ((word & ~TAG_MASK) != object->type_handle)
        return OBJECT_STRAY;
    if (moment->is_background)
        return has_background_mark(reader, object->address) ? OBJECT_ALIVE : OBJECT_DEAD;
    object->generation = 0; /* a region can also be made younger */
    return word & MARK_BIT ? OBJECT_ALIVE : OBJECT_DEAD;
}

bool coreclr_check_liveness(struct coreclr_regions *regions, const struct process *process,
                            const struct heap_moment *moment, struct heap_object *objects,
                            size_t count)
{
    struct reader reader;

    if (!coreclr_find_tables(regions, process))
        return false;
    reader_init(&reader, regions, process);
    for (size_t i = 0; i < count; i++)
        objects[i].state = state_of(&reader, moment, &objects[i]);
    /* Where the heap is absent the object is a stray, but an absent mark says nothing. */
    return !reader.generations.failed && !reader.table.failed;
}

static uint64_t plug_field(struct reader *reader, uint64_t plug, int offset, size_t size)
{
    return cached_reader_uint(&reader->heap, plug + (uint64_t)offset, size);
}

static __s64 read_plan(void *context, __u64 address, __u32 size)
{
    struct reader *reader = context;
    const struct heap_tables *tables = &reader->regions->tables;
    bool is_in_heap = address - tables->lowest - PLUG_GAP < tables->highest - tables->lowest;
    uint64_t value = cached_reader_uint(is_in_heap ? &reader->heap : &reader->table, address, size);

    return size == sizeof(int16_t) ? (int16_t)value : (int64_t)value;
}

static uint64_t distance_of_small(struct reader *reader, struct plug_search search)
{
    const struct heap_tables *tables = &reader->regions->tables;

    for (int steps = 0;
         steps < MAX_PLUG_STEPS && !plug_search_step(&search, tables, read_plan, reader); steps++) {
        if (search.plug)
            cached_reader_cover(&reader->heap,
                                tables->lowest + search.brick * BRICK_BYTES + (uint64_t)PLUG_GAP,
                                BRICK_BYTES - PLUG_GAP);
    }
    return search.distance;
}

/* An object in the pinned heap (POH) has no such filler. */
static uint64_t distance_of_large(struct reader *reader, uint64_t address)
{
    return plug_field(reader, address, LARGE_FILLER + 8, 4) == LARGE_FILLER_LENGTH
               ? plug_field(reader, address, LARGE_DISTANCE, 8)
               : 0;
}

bool coreclr_relocate(const struct coreclr_regions *regions, const struct process *process,
                      const struct heap_moment *moment, struct heap_object *objects, size_t count)
{
    uint32_t compacts_large;
    struct reader reader;

    if (!regions->tables.bricks ||
        !process_read(process, regions->globals.compacts_large, &compacts_large, 4))
        return false;
    reader_init(&reader, regions, process);
    for (struct heap_object *object = objects; object < objects + count; object++) {
        struct plug_search search = plug_search_of(&regions->tables, object->address);

        if ((region_of(&reader, object->address) & (REGION_GENERATION | REGION_IS_SWEPT)) >
            moment->generation)
            continue;
        if (read_plan(&reader, brick_entry_address(&regions->tables, search.brick), 2))
            object->address += distance_of_small(&reader, search);
        else if (compacts_large && object->is_large)
            object->address += distance_of_large(&reader, object->address);
    }
    return !reader.generations.failed && !reader.table.failed && !reader.heap.failed;
}
