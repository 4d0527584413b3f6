#include "regions.h"

#include "gc_interface.h"
#include "process/cached_reader.h"

#include <allocbpf/units.h>

#define TAG_MASK UINT64_C(7)
#define MARK_BIT 1
#define BYTES_PER_BACKGROUND_MARK 16

/* A region's byte. */
#define REGION_GENERATION 3
#define REGION_IS_SWEPT 4 /* it stays where it is, whatever the others do */
#define MAX_SHIFT 40

/* The GC's tables lie together after a header, and take far less room than the heap. */
#define NEAR_GLOBALS_BYTES (16U << 10)
#define HEAP_BYTES_PER_TABLE_BYTE 256

struct tables_header {
    uint64_t references, size, next;
    uint64_t lowest, highest;
    uint64_t bricks, card_bundles, background_marks;
};

/* A plug is a run of live objects that move as one. Those that begin in a brick form a tree. */
#define BRICK_BYTES 4096
#define MAX_BRICK_STEPS 4096
#define MAX_TREE_DEPTH 64
#define PLUG_GAP (-32)
#define PLUG_DISTANCE (-24)
#define PLUG_LEFT (-16)
#define PLUG_RIGHT (-14)
#define DISTANCE_FLAGS UINT64_C(3)
#define JOINS_THE_PLUG_BEFORE 2

/* A filler stands before each object in the LOH, and holds the distance that it moves. */
#define LARGE_FILLER (-32)
#define LARGE_DISTANCE (-16)
#define LARGE_FILLER_LENGTH 8

static bool is_header(struct coreclr_regions *regions, const struct process *process,
                      uint64_t address)
{
    uint64_t generations = regions->generations + (regions->lowest >> regions->shift);
    struct tables_header header;

    if (generations - address > (regions->highest - regions->lowest) / HEAP_BYTES_PER_TABLE_BYTE ||
        !process_read(process, address, &header, sizeof(header)) ||
        header.lowest != regions->lowest || header.highest != regions->highest ||
        header.bricks <= address || header.bricks >= generations)
        return false;
    regions->bricks = header.bricks;
    regions->background_marks = header.background_marks;
    return true;
}

/* One of the GC's globals points at the header, which repeats the heap's bounds. */
static bool find_tables(struct coreclr_regions *regions, const struct process *process)
{
    struct memory_reader reader = process_reader(process);
    uint64_t first = memory_pointer(&reader, regions->globals.bounds[0], 0);
    uint64_t second = memory_pointer(&reader, regions->globals.bounds[1], 0);
    struct cached_reader globals;

    cached_reader_init(&globals, process);
    regions->lowest = MIN(first, second);
    regions->highest = MAX(first, second);
    regions->shift =
        (unsigned)at_most(memory_field(&reader, regions->globals.shift, 0, 1), MAX_SHIFT);
    regions->generations = memory_pointer(&reader, regions->globals.generations, 0);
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
    uint64_t entry = reader->regions->generations + (address >> reader->regions->shift);

    cached_reader_cover(&reader->generations, entry / 1024 * 1024, 1024);
    return (unsigned)cached_reader_uint(&reader->generations, entry, 1);
}

static bool has_background_mark(struct reader *reader, uint64_t address)
{
    uint64_t bit = (address - reader->regions->lowest) / BYTES_PER_BACKGROUND_MARK;

    return cached_reader_uint(&reader->table, reader->regions->background_marks + bit / 8, 1) >>
               bit % 8 &
           1;
}

static enum object_state state_of(struct reader *reader, const struct heap_moment *moment,
                                  struct heap_object *object)
{
    if (object->address < reader->regions->lowest || object->address >= reader->regions->highest)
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

    if (!regions->bricks && !find_tables(regions, process))
        return false;
    reader_init(&reader, regions, process);
    for (size_t i = 0; i < count; i++)
        objects[i].state = state_of(&reader, moment, &objects[i]);
    /* Where the heap is absent the object is a stray, but an absent mark says nothing. */
    return !reader.generations.failed && !reader.table.failed;
}

/* Above 0, one more than where its tree's root is. Below, how far back to look instead. */
static int16_t brick_entry(struct reader *reader, uint64_t brick)
{
    return (int16_t)cached_reader_uint(&reader->table, reader->regions->bricks + 2 * brick, 2);
}

static uint64_t plug_field(struct reader *reader, uint64_t plug, int offset, size_t size)
{
    return cached_reader_uint(&reader->heap, plug + (uint64_t)offset, size);
}

/* The last plug of a tree that begins at or before `address`, or else its first. */
static uint64_t find_plug(struct reader *reader, uint64_t plug, uint64_t address)
{
    uint64_t before = 0;

    for (int depth = 0; depth < MAX_TREE_DEPTH && plug != address; depth++) {
        int16_t step =
            (int16_t)plug_field(reader, plug, plug < address ? PLUG_RIGHT : PLUG_LEFT, 2);

        before = plug < address ? plug : before;
        if (!step)
            return before ? before : plug;
        plug += (uint64_t)step;
    }
    return plug;
}

static uint64_t distance_of_small(struct reader *reader, uint64_t brick, uint64_t address)
{
    for (int steps = 0; steps < MAX_BRICK_STEPS; steps++) {
        int16_t entry = brick_entry(reader, brick);
        uint64_t start = reader->regions->lowest + brick * BRICK_BYTES;

        if (entry <= 0) {
            brick += (uint64_t)entry;
            continue;
        }
        cached_reader_cover(&reader->heap, start + (uint64_t)PLUG_GAP, BRICK_BYTES - PLUG_GAP);

        uint64_t plug = find_plug(reader, start + (uint64_t)entry - 1, address);
        uint64_t distance = plug_field(reader, plug, PLUG_DISTANCE, sizeof(distance));

        if (plug <= address)
            return distance & ~DISTANCE_FLAGS;
        if (distance & JOINS_THE_PLUG_BEFORE)
            return (distance & ~DISTANCE_FLAGS) + plug_field(reader, plug, PLUG_GAP, 8);
        brick--;
    }
    return 0;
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

    if (!regions->bricks ||
        !process_read(process, regions->globals.compacts_large, &compacts_large, 4))
        return false;
    reader_init(&reader, regions, process);
    for (struct heap_object *object = objects; object < objects + count; object++) {
        uint64_t brick = (object->address - regions->lowest) / BRICK_BYTES;

        if ((region_of(&reader, object->address) & (REGION_GENERATION | REGION_IS_SWEPT)) >
            moment->generation)
            continue;
        if (brick_entry(&reader, brick))
            object->address += distance_of_small(&reader, brick, object->address);
        else if (compacts_large && object->is_large)
            object->address += distance_of_large(&reader, object->address);
    }
    return !reader.generations.failed && !reader.table.failed && !reader.heap.failed;
}
