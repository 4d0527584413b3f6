/* Code: CPU samples, compilations, and where Mono's own logs say that native code is. */
#include "codec.h"

#define MLPD_CPU_SAMPLE 0x07
#define MLPD_NATIVE_SYMBOL 0x17
#define MLPD_JIT_HELPER 0x18
#define NAMED_JIT_HELPER 5

/* mprof-report counts the one address, and passes over the methods. */
static void write_sample(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder_sample_buffer(encoder, event);
    uint32_t methods[MAX_STACK_DEPTH];
    size_t depth = stack_tree_methods(encoder->stacks, event->cpu_stack, methods);

    mlpd_begin(buffer, MLPD_CPU_SAMPLE, event->time_ns);
    mlpd_put_pointer(buffer, event_thread(event));
    mlpd_put_unsigned(buffer, 1);
    mlpd_put_pointer(buffer, depth ? (uint64_t)methods[0] * METHOD_CODE_BYTES + 1 : 0);
    mlpd_put_unsigned(buffer, depth);
    for (size_t i = 0; i < depth; i++)
        mlpd_put_method(buffer, methods[i]);
}

static void read_sample(struct log_decoder *decoder)
{
    skip_fields(decoder, decoder->header->version == 13 ? "b" : "");

    struct event event =
        decoder_event_of(decoder, EVENT_CPU, decoder_thread(decoder, take_pointer(decoder)));
    uint64_t addresses = take_unsigned(decoder);
    uint64_t address = addresses ? take_pointer(decoder) : 0;

    for (; addresses > 1 && !decoder_has_failed(decoder); addresses--)
        take_pointer(decoder);

    struct log_stack *stack = take_methods(decoder, true);

    /* Our address says no more than the innermost method. */
    event.cpu_stack = decoder->mono ? mono_log_sample_stack(decoder->mono, address, stack)
                                    : decoder_locate(decoder, STACK_EMPTY);
    if (!event.cpu_stack && !decoder->mono)
        event.cpu_stack = log_names_stack(decoder->names, stack, true);
    if (addresses)
        decoder_emit(decoder, &event);
}

static void read_native_code(struct log_decoder *decoder)
{
    bool is_helper = decoder->record == MLPD_JIT_HELPER;
    bool has_name =
        !is_helper || take_byte(decoder) == NAMED_JIT_HELPER + (decoder->header->version == 13);
    uint64_t address = take_pointer(decoder), size = take_unsigned(decoder);
    const char *name = has_name ? take_string(decoder) : NULL;

    if (decoder->mono && !decoder_has_failed(decoder))
        mono_log_add_code(decoder->mono, address, size, is_helper ? NAME_STUB : name);
}

const struct codec code_codec = {
    .kinds = {{EVENT_CPU, .write = write_sample},
              {EVENT_JIT, {"jit", {FIELD("stack", jit.stack), FIELD("ns", jit.ns)}}}},
    .records = {{read_sample, MLPD_CPU_SAMPLE},
                {read_native_code, MLPD_NATIVE_SYMBOL},
                {read_native_code, MLPD_JIT_HELPER}},
};
