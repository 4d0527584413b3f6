/* The records of MLPD's versions 13 to 17, as events. */
#pragma once

#include "backtrace_memo.h"
#include "log_monitors.h"
#include "log_reader.h"
#include "mono_log.h"
#include "shadow_stack.h"

#include <allocbpf/cursor.h>

struct log_decoder {
    const struct log_header *header;
    const struct log_options *options;
    struct log_names *names;
    struct mono_log *mono; /* NULL in a log of ours */
    struct log_heap *heap;
    struct log_monitors *monitors;
    struct shadow_stack *calls; /* its sink is log_decoder_sink */
    GStringChunk *strings;
    uint64_t extension_version;
    uint64_t lost_counter; /* its index, or 0 */
    uint64_t latest_ns;
    bool has_end;
    struct log_stack stack;
    struct backtrace_memo *memo;
};

struct log_buffer {
    struct cursor records;
    uint64_t time_ns, pointer_base, object_base, thread, method;

    /* From an extension record, for the record after it. */
    struct event_alloc weights;
    enum method_form form;
    uint32_t noted_type; /* of a throw or a monitor */
    bool is_partial;
    struct event_call call; /* its cost holds until the next */
};

/* Where events leave it. */
struct event_sink log_decoder_sink(struct log_decoder *decoder);

/* Returns false at a record that makes no sense. Records carry no length, so the rest of the buffer
 * is then lost. */
bool log_decode_buffer(struct log_decoder *decoder, struct log_buffer *buffer);
