#include "byte_counters.h"

#include "gc_interface.h"

#define MAX_THREADS 100000
#define MAX_HEAPS 1024
#define MAX_BUFFER_BYTES (128U << 10)

static uint64_t granted_by(const struct coreclr_byte_counters *counters,
                           struct memory_reader *reader, uint64_t heap)
{
    return memory_pointer(reader, heap + counters->granted[0], 0) +
           memory_pointer(reader, heap + counters->granted[1], 0);
}

/* An adaptive server retires heaps, and they keep their counts. The number of all heaps lies
 * between that of those in use and the array. */
static uint64_t count_heaps(const struct coreclr_byte_counters *counters,
                            struct memory_reader *reader)
{
    uint32_t counts[2];

    memory_read(reader, counters->heap_count, counts, sizeof(counts));
    if (counters->heaps == counters->heap_count + sizeof(counts) && counts[1] <= MAX_HEAPS)
        return MAX(counts[0], counts[1]);
    return MIN(counts[0], MAX_HEAPS);
}

static uint64_t read_granted(const struct coreclr_byte_counters *counters,
                             struct memory_reader *reader)
{
    if (!counters->heaps)
        return granted_by(counters, reader, 0);

    uint64_t count = count_heaps(counters, reader), total = 0;
    uint64_t heaps = memory_pointer(reader, counters->heaps, 0);

    for (uint64_t i = 0; i < count; i++)
        total += granted_by(counters, reader, memory_pointer(reader, heaps, i * sizeof(heaps)));
    return total;
}

/* Returns the bytes that are left in its buffer. */
static uint64_t read_thread(const struct coreclr_byte_counters *counters,
                            struct memory_reader *reader, uint64_t thread, GArray *threads)
{
    uint64_t holder = counters->thread_locals < 0
                          ? thread
                          : memory_pointer(reader, thread, (uint64_t)counters->thread_locals);
    struct thread_bytes counted = {.context = holder + (uint64_t)counters->context,
                                   .holder = holder};
    struct alloc_context context;

    /* A thread that has ended may have given that memory back. */
    if (!holder || !memory_copy(reader->memory, counted.context, &context, sizeof(context)))
        return 0;

    /* In the middle of a refill the two pointers are of different buffers. */
    uint64_t left =
        context.limit - context.next <= MAX_BUFFER_BYTES ? context.limit - context.next : 0;

    counted.bytes = context.small_bytes + context.large_bytes - MIN(left, context.small_bytes);
    g_array_append_val(threads, counted);
    return left;
}

bool coreclr_byte_counters_read(const struct coreclr_byte_counters *counters,
                                const struct process *process, GArray *threads, uint64_t *total)
{
    struct memory_reader reader = process_reader(process);
    uint64_t store = memory_pointer(&reader, counters->thread_store, 0);
    uint64_t link = memory_pointer(&reader, store, (uint64_t)counters->store_list);
    uint64_t granted = read_granted(counters, &reader);
    uint64_t left = memory_pointer(&reader, counters->left_by_ended_threads, 0);

    g_array_set_size(threads, 0);
    for (int seen = 0; seen < MAX_THREADS && memory_read(&reader, link, &link, sizeof(link));
         seen++) {
        if (!link) {
            *total = granted - MIN(left, granted);
            return !reader.failed;
        }
        left += read_thread(counters, &reader, link - (uint64_t)counters->thread_link, threads);
    }
    return false;
}
