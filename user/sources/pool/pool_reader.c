#include "pool_reader.h"

#include "coreclr/coreclr_managed.h"

#include <allocbpf/units.h>
#include <sched.h>

#define THREADING "System.Threading."
#define MAX_QUEUES 32768 /* the pool counts its threads in 15 bits */
#define LOCAL_QUEUE_BYTES 128
#define MAX_SEGMENTS 256
#define MAX_QUEUED (1U << 28)
#define LONGEST_SEARCH_REST_NS (2 * NS_PER_S)
#define RESTS_PER_SEARCH 1000

/* Offsets in a segment of a ConcurrentQueue. */
struct segment_fields {
    uint32_t head, tail, mask, is_frozen, next;
};

/* None of these types is ever unloaded. */
struct pool_reader {
    struct coreclr_objects *objects;
    const struct process *process;
    bool is_found;
    uint64_t next_search_ns;
    uint64_t pool, work_queue, local_queues; /* where those statics are */
    uint32_t counts;                         /* its offset in the pool */
    uint32_t head_in_ends, tail_in_ends;
    uint32_t local_head, local_tail; /* in a thread's own queue */
    uint32_t cores;
};

struct pool_reader *pool_reader_new(const struct managed *managed, const struct process *process)
{
    struct pool_reader reader = {coreclr_objects_of(managed), process};

    return reader.objects ? g_memdup2(&reader, sizeof(reader)) : NULL;
}

void pool_reader_free(struct pool_reader *reader)
{
    if (reader)
        coreclr_objects_free(reader->objects);
    g_free(reader);
}

static uint64_t type_named(const struct pool_reader *reader, const char *name)
{
    return coreclr_type_named(reader->objects, CORE_LIBRARY, name);
}

static bool find_in_struct(const struct pool_reader *reader, const char *type, const char *name,
                           uint32_t *offset)
{
    struct coreclr_field field = {0};
    bool is_found = coreclr_field(reader->objects, type_named(reader, type), name, &field);

    *offset = field.offset;
    return is_found;
}

/* There is a timer queue for each core that the runtime counts, which allows for a CPU quota. */
static uint32_t count_cores(const struct pool_reader *reader)
{
    struct memory_reader memory = process_reader(reader->process);
    uint64_t place =
        coreclr_static(reader->objects, type_named(reader, THREADING "TimerQueue"), "Instances");
    uint64_t cores =
        memory_field(&memory, memory_pointer(&memory, place, 0), ARRAY_LENGTH_OFFSET, 4);
    cpu_set_t allowed;

    if (!cores && !sched_getaffinity(process_pid(reader->process), sizeof(allowed), &allowed))
        cores = (uint64_t)CPU_COUNT(&allowed);
    return (uint32_t)CLAMP(cores, 1, MAX_CORES);
}

static bool find(struct pool_reader *reader)
{
    struct coreclr_objects *objects = reader->objects;
    uint64_t pool = type_named(reader, THREADING "PortableThreadPool");

    reader->pool = coreclr_static(objects, pool, "ThreadPoolInstance");
    if (!reader->pool ||
        !find_in_struct(reader, THREADING "PortableThreadPool+CacheLineSeparated", "counts",
                        &reader->counts) ||
        !find_in_struct(reader, "System.Collections.Concurrent.PaddedHeadAndTail", "Head",
                        &reader->head_in_ends) ||
        !find_in_struct(reader, "System.Collections.Concurrent.PaddedHeadAndTail", "Tail",
                        &reader->tail_in_ends))
        return false;

    uint64_t list = type_named(reader, THREADING "ThreadPoolWorkQueue+WorkStealingQueueList");
    uint32_t separated = coreclr_offset(objects, pool, "_separated");
    uint64_t local = type_named(reader, THREADING "ThreadPoolWorkQueue+WorkStealingQueue");

    reader->counts += separated;
    reader->local_head = coreclr_offset(objects, local, "m_headIndex");
    reader->local_tail = coreclr_offset(objects, local, "m_tailIndex");
    reader->work_queue =
        coreclr_static(objects, type_named(reader, THREADING "ThreadPool"), "s_workQueue");
    reader->local_queues = coreclr_static(objects, list, "s_queues");
    if (!reader->local_queues)
        reader->local_queues = coreclr_static(objects, list, "_queues"); /* before .NET 9 */
    reader->cores = count_cores(reader);
    return separated && reader->work_queue && reader->local_queues && reader->local_head &&
           reader->local_tail &&
           MAX(reader->local_head, reader->local_tail) <= LOCAL_QUEUE_BYTES - sizeof(int32_t);
}

/* A process that never uses its pool is searched seldom, since that reads all of CoreLib's types.
 */
static bool is_found(struct pool_reader *reader)
{
    if (reader->is_found || now_ns() < reader->next_search_ns)
        return reader->is_found;

    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    reader->is_found = find(reader);
    reader->next_search_ns =
        now_ns() + at_most(RESTS_PER_SEARCH * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns),
                           LONGEST_SEARCH_REST_NS);
    return reader->is_found;
}

static struct segment_fields fields_of(const struct pool_reader *reader, uint64_t type)
{
    uint32_t ends = coreclr_offset(reader->objects, type, "_headAndTail");

    return (struct segment_fields){ends + reader->head_in_ends, ends + reader->tail_in_ends,
                                   coreclr_offset(reader->objects, type, "_slotsMask"),
                                   coreclr_offset(reader->objects, type, "_frozenForEnqueues"),
                                   coreclr_offset(reader->objects, type, "_nextSegment")};
}

/* Freezing a segment adds twice its length to its tail. */
static uint64_t count_shared(const struct pool_reader *reader, struct memory_reader *memory,
                             uint64_t queue)
{
    uint64_t segment = queue ? coreclr_value(reader->objects, queue, "_head", 8) : 0, count = 0;

    if (!segment)
        return 0;

    struct segment_fields at = fields_of(reader, memory_pointer(memory, segment, 0));

    memory->failed |= !at.next;
    for (int i = 0; segment && !memory->failed && i < MAX_SEGMENTS; i++) {
        uint32_t head = (uint32_t)memory_field(memory, segment, at.head, 4);
        uint32_t items = (uint32_t)memory_field(memory, segment, at.tail, 4) - head;
        uint32_t slots = items ? (uint32_t)memory_field(memory, segment, at.mask, 4) + 1 : 0;

        if (items && memory_field(memory, segment, at.is_frozen, 1))
            items -= 2 * slots;
        count += items <= slots ? items : 0; /* else it was frozen between two reads */
        segment = memory_pointer(memory, segment, at.next);
    }
    return count;
}

/* There is one for each thread, so it takes one read. */
static uint64_t count_local(const struct pool_reader *reader, struct memory_reader *memory,
                            uint64_t queue)
{
    uint8_t fields[LOCAL_QUEUE_BYTES];
    int32_t head = 0, tail = 0;

    if (!queue || !memory_read(memory, queue, fields,
                               MAX(reader->local_head, reader->local_tail) + sizeof(head)))
        return 0;
    memcpy(&head, fields + reader->local_head, sizeof(head));
    memcpy(&tail, fields + reader->local_tail, sizeof(tail));
    return tail > head ? (uint64_t)((int64_t)tail - head) : 0;
}

static uint64_t
count_each(const struct pool_reader *reader, struct memory_reader *memory, uint64_t array,
           uint64_t (*count)(const struct pool_reader *, struct memory_reader *, uint64_t))
{
    uint64_t length = memory_field(memory, array, ARRAY_LENGTH_OFFSET, 4), sum = 0;

    memory->failed |= length > MAX_QUEUES;

    g_autofree uint64_t *queues =
        memory->failed || !length
            ? NULL
            : memory_array(memory, array + ARRAY_ELEMENTS_OFFSET, length, sizeof(uint64_t));

    for (uint64_t i = 0; queues && i < length && !memory->failed; i++)
        sum += count(reader, memory, queues[i]);
    return sum;
}

bool pool_reader_read(struct pool_reader *reader, struct event_pool *pool)
{
    if (!is_found(reader))
        return false;

    struct coreclr_objects *objects = reader->objects;
    struct memory_reader memory = process_reader(reader->process);
    uint64_t instance = memory_pointer(&memory, reader->pool, 0);
    uint64_t queue = memory_pointer(&memory, reader->work_queue, 0);
    uint64_t counts = memory_field(&memory, instance, reader->counts, 8);
    uint64_t queued =
        count_shared(reader, &memory, coreclr_value(objects, queue, "workItems", 8)) +
        count_shared(reader, &memory, coreclr_value(objects, queue, "highPriorityWorkItems", 8)) +
        count_shared(reader, &memory, coreclr_value(objects, queue, "lowPriorityWorkItems", 8)) +
        count_each(reader, &memory, coreclr_value(objects, queue, "_assignableWorkItemQueues", 8),
                   count_shared) +
        count_each(reader, &memory, memory_pointer(&memory, reader->local_queues, 0), count_local);
    int16_t working = (int16_t)counts, threads = (int16_t)(counts >> 16);

    *pool = (struct event_pool){(uint32_t)threads, (uint32_t)working, (uint32_t)queued,
                                .cores = reader->cores};
    return instance && queue && !memory.failed && working >= 0 && threads >= working &&
           queued <= MAX_QUEUED;
}
