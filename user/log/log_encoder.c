#include "log_encoder.h"

#define FULL_BUFFER_BYTES (56U << 10)

void *batch_new(void)
{
    return g_memdup2(&(struct batch){g_string_new(NULL)}, sizeof(struct batch));
}

void batch_free(void *batch)
{
    g_string_free(((struct batch *)batch)->bytes, true);
    g_free(batch);
}

void encoder_seal_all(struct log_encoder *encoder)
{
    mlpd_buffer_seal(encoder->common, encoder->sealed);
    for (GTreeNode *node = g_tree_node_first(encoder->threads); node; node = g_tree_node_next(node))
        mlpd_buffer_seal(g_tree_node_value(node), encoder->sealed);
    g_tree_remove_all(encoder->threads);
}

static struct mlpd_buffer *with_room(struct log_encoder *encoder, struct mlpd_buffer *buffer)
{
    if (buffer->records->len >= FULL_BUFFER_BYTES) {
        mlpd_buffer_seal(encoder->common, encoder->sealed);
        mlpd_buffer_seal(buffer, encoder->sealed);
    }
    return buffer;
}

struct mlpd_buffer *encoder_common(struct log_encoder *encoder)
{
    return with_room(encoder, encoder->common);
}

struct mlpd_buffer *encoder_buffer(struct log_encoder *encoder, const struct event *event)
{
    void *thread = GSIZE_TO_POINTER(event_thread(event));
    struct mlpd_buffer *buffer = thread ? g_tree_lookup(encoder->threads, thread) : encoder->common;

    if (!buffer)
        g_tree_insert(encoder->threads, thread, buffer = mlpd_buffer_new(event_thread(event)));
    if (with_room(encoder, buffer)->labels != event->labels && event_is_activity(event)) {
        g_string_printf(encoder->text, EXTENSION_PREFIX "labeled id=%d", (int)event->labels);
        encoder_put_text(encoder, buffer, event->time_ns);
        buffer->labels = event->labels;
    }
    return buffer;
}

struct mlpd_buffer *encoder_sample_buffer(struct log_encoder *encoder, const struct event *event)
{
    uint32_t stack = encoder_located_stack(encoder, event_site(event).stack);
    struct mlpd_buffer *buffer = encoder_buffer(encoder, event);

    if (!stack)
        return buffer;
    g_string_printf(encoder->text, EXTENSION_PREFIX "frames stack=%d", (int)stack);
    encoder_put_text(encoder, buffer, event->time_ns);
    return buffer;
}

/* A root region with start, size, source and key 0, whose name is our text. */
void encoder_put_text(struct log_encoder *encoder, struct mlpd_buffer *buffer, uint64_t time_ns)
{
    mlpd_begin(buffer, MLPD_ROOT_REGION, time_ns);
    for (int field = 0; field < 4; field++)
        mlpd_put_byte(buffer, 0);
    mlpd_put_string(buffer, encoder->text->str);
}

void encoder_put_extension(struct log_encoder *encoder, struct mlpd_buffer *buffer,
                           const struct event *event)
{
    struct event own = *event;
    struct event_site site = event_site(event);
    bool is_definition = event_defined_id(event).kind != ID_KIND_COUNT;

    event_set_site(&own, (struct event_site){(uint32_t)encoder_class(site.type), site.stack});
    extension_format(encoder->extensions[event->kind], &own, encoder->text);
    encoder_put_text(encoder, buffer, is_definition ? encoder->time_ns : event->time_ns);
}

void encoder_put(struct log_encoder *encoder, const struct event *event)
{
    encoder_spell_stack(encoder, event_site(event).stack);
    encoder_put_extension(
        encoder,
        event_is_activity(event) ? encoder_buffer(encoder, event) : encoder_common(encoder), event);
}

static struct stack_marks *marks_of(const struct log_encoder *encoder, uint32_t stack)
{
    if (stack >= encoder->stack_marks->len)
        g_array_set_size(encoder->stack_marks, stack + 1);
    return &g_array_index(encoder->stack_marks, struct stack_marks, stack);
}

void encoder_add_stack(struct log_encoder *encoder, const struct event *event)
{
    bool is_located = event->stack.location || marks_of(encoder, event->stack.caller)->is_located;

    stack_tree_add(encoder->stacks, &event->stack);
    marks_of(encoder, event->stack.id)->is_located = is_located;
}

/* One record has the stack that it builds on, and then each new frame's id as a step from the one
 * before, its method and its location. */
void encoder_spell_stack(struct log_encoder *encoder, uint32_t stack)
{
    uint32_t unspelled[MAX_STACK_DEPTH];
    size_t depth = 0;

    for (; stack != STACK_EMPTY && depth < MAX_STACK_DEPTH && !marks_of(encoder, stack)->is_spelled;
         stack = stack_tree_node(encoder->stacks, stack).caller)
        marks_of(encoder, unspelled[depth++] = stack)->is_spelled = true;
    if (!depth)
        return;

    g_autoptr(GString) data = g_string_new(NULL);

    for (mlpd_append_unsigned(data, stack); depth--; stack = unspelled[depth]) {
        struct stack_node node = stack_tree_node(encoder->stacks, unspelled[depth]);

        mlpd_append_unsigned(data, unspelled[depth] - stack);
        mlpd_append_unsigned(data, node.method);
        mlpd_append_unsigned(data, node.location);
    }
    extension_format_data("stacks", data->str, data->len, encoder->text);
    encoder_put_text(encoder, encoder_common(encoder), encoder->time_ns);
}

uint32_t encoder_located_stack(struct log_encoder *encoder, uint32_t stack)
{
    if (!marks_of(encoder, stack)->is_located)
        return STACK_EMPTY;
    encoder_spell_stack(encoder, stack);
    return stack;
}

void encoder_put_backtrace(const struct log_encoder *encoder, struct mlpd_buffer *buffer,
                           uint32_t stack)
{
    uint32_t methods[MAX_STACK_DEPTH];
    size_t depth = stack_tree_methods(encoder->stacks, stack, methods);

    mlpd_put_unsigned(buffer, depth);
    while (depth--)
        mlpd_put_method(buffer, methods[depth]);
}
