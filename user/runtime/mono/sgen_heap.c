#include "sgen_heap.h"

#include "process/cached_reader.h"
#include "sgen_layout.h"

#include <allocbpf/error.h>

struct reader {
    const struct memory *memory;
    struct code_range nursery;
    struct cached_reader heap, marks;
};

/* Both kinds of GC call sgen_build_nursery_fragments(nursery) once all is marked and
 * copied. It is the first to unpin objects, and to write over those that have moved. */
bool sgen_add_hold_probe(const struct runtime_code *code, GError **error)
{
    const struct function *builder = program_function_with_text(code->program, "fully pinned");
    const struct probe_point point = {
        .role = PROBE_HEAP, .is_beginning = probe_constant(true), .subject.reg = ARG(0)};

    if (!builder)
        return fail(error, ERROR_FAILED, "the end of a GC's marking was not found");
    return runtime_add_entry_probe(code->runtime, code->module, builder, &point, error);
}

static uint8_t generation_at(const struct reader *reader, uint64_t address)
{
    return address - reader->nursery.start < reader->nursery.size ? 0 : SGEN_OLD_GENERATION;
}

static bool is_marked(struct reader *reader, const struct heap_object *object)
{
    uint64_t bit = object->address % BLOCK_BYTES / 8;
    uint64_t marks = object->address - object->address % BLOCK_BYTES + BLOCK_MARKS;

    if (object->is_large)
        return cached_reader_uint(&reader->marks, object->address - LARGE_SIZE_BEFORE, 1) & 1;
    cached_reader_cover(&reader->marks, marks, BLOCK_MARK_BYTES);
    return cached_reader_uint(&reader->marks, marks + bit / 8, 1) >> bit % 8 & 1;
}

/* A remoting proxy gets a new vtable after it is made. A vtable begins with its class. */
static bool is_of_class(const struct reader *reader, uint64_t vtable, uint64_t first_vtable)
{
    struct memory_reader memory = {reader->memory};

    return vtable == first_vtable ||
           (vtable &&
            memory_pointer(&memory, vtable, 0) == memory_pointer(&memory, first_vtable, 0) &&
            !memory.failed);
}

static enum object_state state_of(struct reader *reader, const struct heap_moment *moment,
                                  struct heap_object *object)
{
    object->generation = generation_at(reader, object->address);
    if (object->generation > moment->generation)
        return OBJECT_OLDER;

    uint64_t word = cached_reader_uint(&reader->heap, object->address, sizeof(word));

    if (word & FORWARDED) {
        object->address = word & ~TAG_MASK;
        object->generation = generation_at(reader, object->address);
        return OBJECT_ALIVE;
    }
    if (!is_of_class(reader, word & ~TAG_MASK, object->type_handle))
        return OBJECT_STRAY;
    return (object->generation ? is_marked(reader, object) : word & PINNED) ? OBJECT_ALIVE
                                                                            : OBJECT_DEAD;
}

bool sgen_check_liveness(struct runtime *runtime, const struct heap_moment *moment,
                         struct heap_object *objects, size_t count)
{
    uint64_t bounds[2];
    struct reader reader;

    if (!process_read(runtime->process, moment->subject, bounds, sizeof(bounds)) ||
        bounds[0] >= bounds[1])
        return false;
    reader.memory = process_memory(runtime->process);
    reader.nursery = (struct code_range){bounds[0], bounds[1] - bounds[0]};
    cached_reader_init(&reader.heap, runtime->process);
    cached_reader_init(&reader.marks, runtime->process);
    for (size_t i = 0; i < count; i++)
        objects[i].state = state_of(&reader, moment, &objects[i]);
    /* Where the heap is absent the object is a stray, but an absent mark says nothing. */
    return !reader.marks.failed;
}
