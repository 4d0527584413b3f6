#include "byte_counters.h"

#define MAX_THREADS 100000
#define LINK_MARKS 3 /* a marked link belongs to a thread that is being removed */
#define ATTEMPTS 3

static bool read_thread(const struct sgen_thread_layout *thread, const struct process *process,
                        uint64_t info, uint64_t *bytes)
{
    uint8_t copy[MAX_FIELD_SPAN];
    struct cursor fields = cursor_over(copy, thread->retired_bytes + 8 - thread->buffer_start);

    if (!process_read(process, info + thread->buffer_start, copy, fields.size))
        return false;

    uint64_t used = cursor_uint_at(fields, thread->buffer_next - thread->buffer_start, 8) -
                    cursor_uint_at(fields, 0, 8);

    /* In the middle of a refill the two pointers are of different buffers. */
    *bytes = cursor_uint_at(fields, fields.size - 8, 8) + (used <= MONO_BUFFER_BYTES ? used : 0);
    return true;
}

static bool read_list(const struct mono_byte_counters *counters, const struct process *process,
                      GArray *threads, uint64_t *total)
{
    uint64_t link = 0;

    g_array_set_size(threads, 0);
    if (!process_read(process, counters->thread_list, &link, sizeof(link)))
        return false;
    for (int seen = 0; link > LINK_MARKS; seen++) {
        struct thread_bytes thread = {.context = link & ~(uint64_t)LINK_MARKS};

        if (seen == MAX_THREADS || !process_read(process, thread.context, &link, sizeof(link)) ||
            !read_thread(&counters->thread, process, thread.context, &thread.bytes))
            return false;
        if (link & 1)
            continue;
        *total += thread.bytes;
        g_array_append_val(threads, thread);
    }
    return true;
}

bool mono_byte_counters_read(const struct mono_byte_counters *counters,
                             const struct process *process, GArray *threads, uint64_t *total)
{
    /* A thread that ends meanwhile would be counted twice, or not at all. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct memory_reader reader = process_reader(process);
        uint64_t ended = memory_pointer(&reader, counters->bytes_of_ended_threads, 0);

        *total = ended;
        if (read_list(counters, process, threads, total) &&
            ended == memory_pointer(&reader, counters->bytes_of_ended_threads, 0) && !reader.failed)
            return true;
    }
    return false;
}
