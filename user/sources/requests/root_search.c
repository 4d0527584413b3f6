#include "root_search.h"

#include "request_walk.h"

#define MAX_MODULES 64
#define MAX_LOCALS_BYTES 1024
#define MAX_THREAD_BYTES 1024 /* of the runtime's own structure */
#define CHUNK_BYTES (16U << 10)
#define CHUNKS_AFTER_BEGINNING 32
#define CHUNKS_BEFORE_NOW 8

/* The context is among the thread-locals, or in something that one of them points at. */
static bool is_path(const GArray *threads, uint64_t slot, uint64_t word, uint32_t next_offset,
                    struct allocation_path *path)
{
    for (guint i = 0; i < threads->len; i++) {
        uint64_t next = g_array_index(threads, struct thread_bytes, i).context + next_offset;

        if (next == slot || (path->is_indirect && next - word < MAX_THREAD_BYTES)) {
            path->field = (uint32_t)(next - word);
            return true;
        }
    }
    return false;
}

void find_allocation_path(struct flow_reader *reader, const struct runtime *runtime,
                          uint64_t thread_pointer, struct allocation_path *path)
{
    const struct flow_target *target = &reader->target;
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct thread_bytes));

    flow_reader_refresh(reader);
    if (!runtime->has_counters || !runtime->ops->read_counters(runtime, threads, &(uint64_t){0}))
        return;

    uint64_t vector = flow_word_at(target, thread_pointer + THREAD_VECTOR_OFFSET);

    /* One module's thread-locals may lie just after another's, so the least offset is the true one.
     */
    for (uint32_t is_indirect = 0; is_indirect <= 1; is_indirect++) {
        for (uint32_t offset = 0; offset < MAX_LOCALS_BYTES; offset += sizeof(uint64_t)) {
            for (uint32_t module = 1; module < MAX_MODULES; module++) {
                uint64_t slot =
                    flow_word_at(target, vector + THREAD_VECTOR_ENTRY_BYTES * (uint64_t)module) +
                    offset;
                struct allocation_path found = {module, offset, is_indirect};

                if (is_path(threads, slot, is_indirect ? flow_word_at(target, slot) : 0,
                            runtime->buffer_next_offset, &found)) {
                    *path = found;
                    return;
                }
            }
        }
    }
}

static uint64_t search_chunk(struct flow_reader *reader, uint64_t start, uint64_t protocol)
{
    uint64_t words[CHUNK_BYTES / sizeof(uint64_t)];
    size_t count =
        memory_prefix(process_memory(reader->process), start, words, sizeof(words)).size /
        sizeof(*words);

    for (size_t i = 0; i < count; i++) {
        uint64_t box = start + i * sizeof(*words) - reader->target.http.root_protocol;

        if (words[i] == protocol && is_request_root(&reader->target, box, protocol))
            return box;
    }
    return 0;
}

uint64_t search_for_root(struct flow_reader *reader, const struct allocation_path *path,
                         const struct in_flight *request)
{
    uint64_t now = next_free_byte(&reader->target, path, request->thread_pointer), root = 0;

    for (uint64_t i = 0; request->allocated_at && i < CHUNKS_AFTER_BEGINNING && !root; i++)
        root = search_chunk(reader, request->allocated_at + i * CHUNK_BYTES, request->protocol);
    for (uint64_t i = 1; now && i <= CHUNKS_BEFORE_NOW && !root; i++)
        root = search_chunk(reader, now - i * CHUNK_BYTES, request->protocol);
    return root;
}
