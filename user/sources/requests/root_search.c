#include "root_search.h"

#include "request_walk.h"

#define MAX_MODULES 64
#define MAX_LOCALS_BYTES 1024
#define CHUNK_BYTES (16U << 10)
#define CHUNKS_AFTER_BEGINNING 32
#define CHUNKS_BEFORE_NOW 8
#define CHUNKS_NEARBY 2
#define MAX_FIELD_OFFSET 128 /* of the HttpProtocol in a box, until the first is found */

/* A thread's context is among a module's thread-locals, or one of those points at its holder. */
static bool find_in_locals(const struct flow_target *target, const struct thread_bytes *thread,
                           uint64_t locals, struct allocation_path *path)
{
    if (thread->context - locals < MAX_LOCALS_BYTES) {
        *path = (struct allocation_path){path->module, (uint32_t)(thread->context - locals)};
        return true;
    }
    for (uint32_t offset = 0; offset < MAX_LOCALS_BYTES; offset += sizeof(uint64_t)) {
        if (flow_word_at(target, locals + offset) == thread->holder) {
            *path = (struct allocation_path){path->module, offset, true,
                                             (uint32_t)(thread->context - thread->holder)};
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
    struct allocation_path best = {.offset = UINT32_MAX};

    flow_reader_refresh(reader);
    if (!runtime->has_counters || !runtime->ops->read_counters(runtime, threads, &(uint64_t){0}))
        return;

    uint64_t vector = flow_word_at(target, thread_pointer + THREAD_VECTOR_OFFSET);
    uint64_t modules = MIN(flow_word_at(target, vector - THREAD_VECTOR_ENTRY_BYTES), MAX_MODULES);

    /* One module's thread-locals may lie just after another's, so the least offset is the true one.
     */
    for (uint32_t module = 1; module <= modules; module++) {
        uint64_t locals =
            flow_word_at(target, vector + THREAD_VECTOR_ENTRY_BYTES * (uint64_t)module);

        for (guint i = 0; locals && locals != UINT64_MAX && i < threads->len; i++) {
            struct allocation_path found = {module};

            if (find_in_locals(target, &g_array_index(threads, struct thread_bytes, i), locals,
                               &found) &&
                found.offset < best.offset)
                best = found;
        }
    }
    *(best.is_indirect ? &best.field : &best.offset) += runtime->buffer_next_offset;
    *path = best;
}

static uint64_t search_chunk(struct flow_reader *reader, uint64_t start, uint64_t protocol)
{
    uint64_t words[CHUNK_BYTES / sizeof(uint64_t)], known = reader->target.http.root_protocol;
    size_t count =
        memory_prefix(process_memory(reader->process), start, words, sizeof(words)).size /
        sizeof(*words);

    for (size_t i = 0; i < count; i++) {
        for (uint64_t offset = known ? known : MAX_FIELD_OFFSET; words[i] == protocol && offset;
             offset -= known ? known : sizeof(*words)) {
            if (is_request_root(&reader->target, start + i * sizeof(*words) - offset, protocol))
                return start + i * sizeof(*words) - offset;
        }
    }
    return 0;
}

uint64_t search_for_root(struct flow_reader *reader, const struct allocation_path *path,
                         const struct in_flight *request, bool is_nearby)
{
    uint64_t now = next_free_byte(&reader->target, path, request->thread_pointer), root = 0;

    for (uint64_t i = 0;
         request->allocated_at && i < (is_nearby ? CHUNKS_NEARBY : CHUNKS_AFTER_BEGINNING) && !root;
         i++)
        root = search_chunk(reader, request->allocated_at + i * CHUNK_BYTES, request->protocol);
    for (uint64_t i = 1; now && i <= (is_nearby ? 1 : CHUNKS_BEFORE_NOW) && !root; i++)
        root = search_chunk(reader, now - i * CHUNK_BYTES, request->protocol);
    return root;
}
