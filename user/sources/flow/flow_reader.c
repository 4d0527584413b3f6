#include "flow_reader.h"

#include <bpf/bpf.h>

void flow_reader_read(struct flow_reader *reader, void *bytes, size_t size, uint64_t address)
{
    uint64_t within = address % READER_LINE_BYTES, start = address - within;
    size_t index = start / READER_LINE_BYTES % READER_LINES;

    if (!start || within + size > READER_LINE_BYTES) {
        process_read(reader->process, address, bytes, size);
        return;
    }
    if (reader->addresses[index] != start)
        process_read(reader->process, start, reader->lines[index], READER_LINE_BYTES);
    reader->addresses[index] = start;
    memcpy(bytes, reader->lines[index] + within, size);
}

struct flow_type flow_reader_type(const struct flow_reader *reader, uint64_t handle)
{
    struct flow_type type = {FLOW_OTHER};
    uint64_t key = flow_type_key(&reader->target, handle);

    if (!handle)
        return type;
    if (reader->types)
        return flow_types_get(reader->types, handle)->flow;
    bpf_map_lookup_elem(reader->types_fd, &key, &type);
    return type;
}

void flow_reader_find(struct flow_reader *reader, const struct stack_sample *sample,
                      struct flow_record *flow)
{
    const struct flow_target *target = &reader->target;
    uint64_t slot = sample->sp / sizeof(slot) * sizeof(slot), end = slot + MAX_FLOW_STACK_BYTES;
    struct cursor stack = cursor_at(sample->memory, slot - sample->memory_address);

    *flow = (struct flow_record){flow->header};
    flow_reader_refresh(reader);
    for (; slot < end && cursor_left(&stack); slot += sizeof(slot)) {
        uint64_t word = cursor_uint(&stack, sizeof(word));

        if (flow_is_in_heap(target, word) && flow_consider(target, flow, word, slot) == FLOW_FOUND)
            break;
    }
    flow_end_search(flow);
    for (int hops = 0; flow->next && hops < MAX_FLOW_HOPS; hops++)
        flow_follow(target, flow);
    flow_read_request(target, flow->protocol, &flow->request);
}
