#include "log_writer.h"

#include "extension.h"
#include "loaded_batch.h"
#include "log_output.h"
#include "mlpd_buffer.h"
#include "span_batch.h"
#include "stack_tree.h"
#include "word_keys.h"

#define FULL_BUFFER_BYTES (56U << 10)
#define CLASS_ID_STEP 4 /* mprof-report's hash table is a hundred times slower with 1 */
#define METHOD_CODE_BYTES 16
#define LOST_COUNTER 1
#define FULL_BATCH_BYTES (4U << 10)
#define ROOT_SLOT_BYTES 8

struct log_writer {
    struct log_output *output;
    uint64_t time_ns; /* the latest so far, for events that have none */
    /* Names and facts about the recording. It is sealed first, so that a name precedes its use. */
    struct mlpd_buffer *common;
    GTree *threads;     /* thread -> struct mlpd_buffer */
    GByteArray *sealed; /* whole buffers that are not written yet */
    struct stack_tree *stacks;
    GHashTable *spelled_stacks; /* those that extension records can refer to */
    GHashTable *root_slots;     /* a root's name -> the made-up place of all such roots */
    struct span_batch spans;
    GString *loaded;          /* a batch of names, all of one process */
    struct event last_loaded; /* but for its name */
    GString *extension;
    bool has_lost_counter;
};

struct log_writer *log_writer_new(int fd, bool is_compressed)
{
    struct log_writer *writer = g_new0(struct log_writer, 1);

    writer->output = log_output_new(fd, is_compressed);
    writer->common = mlpd_buffer_new(0);
    writer->threads = g_tree_new_full(compare_words, NULL, NULL, (GDestroyNotify)mlpd_buffer_free);
    writer->sealed = g_byte_array_new();
    writer->stacks = stack_tree_new();
    writer->spelled_stacks = g_hash_table_new(NULL, NULL);
    writer->root_slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer->spans.bytes = g_string_new(NULL);
    writer->loaded = g_string_new(NULL);
    writer->extension = g_string_new(NULL);
    return writer;
}

void log_writer_free(struct log_writer *writer)
{
    if (!writer)
        return;
    g_string_free(writer->extension, true);
    g_string_free(writer->loaded, true);
    g_hash_table_unref(writer->spelled_stacks);
    g_hash_table_unref(writer->root_slots);
    g_string_free(writer->spans.bytes, true);
    stack_tree_free(writer->stacks);
    g_byte_array_unref(writer->sealed);
    g_tree_unref(writer->threads);
    mlpd_buffer_free(writer->common);
    log_output_free(writer->output);
    g_free(writer);
}

struct log_output *log_writer_output(const struct log_writer *writer)
{
    return writer->output;
}

int log_writer_errno(const struct log_writer *writer)
{
    return log_output_errno(writer->output);
}

static void write_sealed(struct log_writer *writer, enum log_write kind)
{
    log_output_write(writer->output, writer->sealed, kind);
    g_byte_array_set_size(writer->sealed, 0);
}

static gboolean seal_thread(void *thread, void *buffer, void *sealed)
{
    (void)thread;
    mlpd_buffer_seal(buffer, sealed);
    return false;
}

static void seal_all(struct log_writer *writer)
{
    mlpd_buffer_seal(writer->common, writer->sealed);
    g_tree_foreach(writer->threads, seal_thread, writer->sealed);
    g_tree_remove_all(writer->threads);
}

/* The buffer for a thread's next event, or the common one, with room left in it. */
static struct mlpd_buffer *buffer_for(struct log_writer *writer, uint64_t thread)
{
    void *key = GSIZE_TO_POINTER(thread);
    struct mlpd_buffer *buffer = thread ? g_tree_lookup(writer->threads, key) : writer->common;

    if (!buffer) {
        buffer = mlpd_buffer_new(thread);
        g_tree_insert(writer->threads, key, buffer);
    }
    if (buffer->records->len >= FULL_BUFFER_BYTES) {
        mlpd_buffer_seal(writer->common, writer->sealed);
        mlpd_buffer_seal(buffer, writer->sealed);
        write_sealed(writer, LOG_WRITE_MORE);
    }
    return buffer;
}

/* A root region with start, size, source and key 0, whose name is our text. */
static void put_text(struct mlpd_buffer *buffer, uint64_t time_ns, const char *text)
{
    mlpd_begin(buffer, MLPD_ROOT_REGION, time_ns);
    for (int field = 0; field < 4; field++)
        mlpd_put_byte(buffer, 0);
    mlpd_put_string(buffer, text);
}

static void put_extension(struct log_writer *writer, struct mlpd_buffer *buffer,
                          const struct event *event)
{
    extension_format(event, writer->extension);
    put_text(buffer, event->time_ns, writer->extension->str);
}

static void put_subject(struct mlpd_buffer *buffer, enum mlpd_record record, uint64_t time_ns,
                        enum mlpd_subject subject, uint64_t id)
{
    mlpd_begin(buffer, record, time_ns);
    mlpd_put_byte(buffer, subject);
    mlpd_put_pointer(buffer, id);
}

static uint64_t class_of(uint32_t type)
{
    return (uint64_t)type * CLASS_ID_STEP;
}

/* A type is a class and a vtable with the same id. */
static void put_type_name(struct log_writer *writer, const struct event_name *name)
{
    struct mlpd_buffer *buffer = buffer_for(writer, 0);

    put_subject(buffer, MLPD_LOAD, writer->time_ns, MLPD_CLASS, class_of(name->id));
    mlpd_put_pointer(buffer, 0); /* its image */
    mlpd_put_string(buffer, name->text);
    put_subject(buffer, MLPD_LOAD, writer->time_ns, MLPD_VTABLE, class_of(name->id));
    mlpd_put_pointer(buffer, 0); /* its domain */
    mlpd_put_pointer(buffer, class_of(name->id));
}

/* Each method gets a made-up range of code, which is how CPU samples name one. */
static void put_method_name(struct log_writer *writer, const struct event_name *name)
{
    struct mlpd_buffer *buffer = buffer_for(writer, 0);

    if (name->form)
        put_extension(
            writer, buffer,
            &(struct event){EVENT_METHOD_NAME, .time_ns = writer->time_ns, .name = *name});
    mlpd_begin(buffer, MLPD_METHOD_NAME, writer->time_ns);
    mlpd_put_method(buffer, name->id);
    mlpd_put_pointer(buffer, (uint64_t)name->id * METHOD_CODE_BYTES);
    mlpd_put_unsigned(buffer, METHOD_CODE_BYTES);
    mlpd_put_string(buffer, name->text);
}

static void put_thread_name(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = buffer_for(writer, 0);

    put_subject(buffer, MLPD_NAME, event->time_ns ? event->time_ns : writer->time_ns, MLPD_THREAD,
                event_thread(event));
    mlpd_put_string(buffer, event->name.text);
}

static void put_backtrace(const struct log_writer *writer, struct mlpd_buffer *buffer,
                          uint32_t stack)
{
    uint32_t methods[MAX_STACK_DEPTH];
    size_t depth = stack_tree_methods(writer->stacks, stack, methods);

    mlpd_put_unsigned(buffer, depth);
    while (depth--)
        mlpd_put_method(buffer, methods[depth]);
}

static void put_alloc(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));

    if (event->alloc.count != 1 || event->alloc.samples != 1)
        put_extension(writer, buffer, event);
    mlpd_begin(buffer, MLPD_ALLOC_WITH_STACK, event->time_ns);
    mlpd_put_pointer(buffer, class_of(event->alloc.type));
    mlpd_put_pointer(buffer, 0); /* no one object */
    mlpd_put_unsigned(buffer, event->alloc.bytes);
    put_backtrace(writer, buffer, event->alloc.stack);
}

static void spell_stack(struct log_writer *writer, uint32_t stack)
{
    uint32_t unspelled[MAX_STACK_DEPTH];
    size_t depth = 0;

    for (; stack != STACK_EMPTY && depth < MAX_STACK_DEPTH &&
           g_hash_table_add(writer->spelled_stacks, GUINT_TO_POINTER(stack));
         stack = stack_tree_node(writer->stacks, stack).caller)
        unspelled[depth++] = stack;
    while (depth--) {
        struct stack_node node = stack_tree_node(writer->stacks, unspelled[depth]);

        put_extension(writer, buffer_for(writer, 0),
                      &(struct event){EVENT_STACK, .time_ns = writer->time_ns,
                                      .stack = {unspelled[depth], node.caller, node.method}});
    }
}

static void put_extension_with_site(struct log_writer *writer, struct event event)
{
    struct event_site site = event_site(&event);

    spell_stack(writer, site.stack);
    event_set_site(&event, (struct event_site){(uint32_t)class_of(site.type), site.stack});
    put_extension(writer, buffer_for(writer, event_thread(&event)), &event);
}

static void put_throws(struct log_writer *writer, struct event event)
{
    event.alloc.type = (uint32_t)class_of(event.alloc.type);
    for (uint64_t i = 0; i < event.alloc.count; i++) {
        struct mlpd_buffer *buffer = buffer_for(writer, event_thread(&event));

        put_extension(writer, buffer, &event);
        mlpd_begin(buffer, MLPD_THROW_WITH_STACK, event.time_ns);
        mlpd_put_pointer(buffer, 0); /* no one object */
        put_backtrace(writer, buffer, event.alloc.stack);
    }
}

static void put_monitor_step(struct mlpd_buffer *buffer, enum mlpd_monitor_step step,
                             uint64_t time_ns, uint64_t lock)
{
    mlpd_begin(buffer, step == MLPD_CONTENDED ? MLPD_MONITOR_WITH_STACK : MLPD_MONITOR, time_ns);
    mlpd_put_byte(buffer, step);
    mlpd_put_pointer(buffer, lock);
}

/* An extension record with no stack and no time tells a monitor's type. */
static void put_wait(struct log_writer *writer, const struct event *event)
{
    struct event note = *event;

    note.wait = event->wait.lock ? (struct event_wait){event->wait.type} : event->wait;
    put_extension_with_site(writer, note);
    if (!event->wait.lock)
        return;

    struct mlpd_buffer *buffer =
        g_tree_lookup(writer->threads, GSIZE_TO_POINTER(event_thread(event)));

    put_monitor_step(buffer, MLPD_CONTENDED, event->time_ns, event->wait.lock);
    put_backtrace(writer, buffer, event->wait.stack);
    put_monitor_step(buffer, MLPD_ACQUIRED, event->time_ns + event->wait.ns, event->wait.lock);
}

static void put_call(struct log_writer *writer, const struct event *event)
{
    static const enum mlpd_record records[] = {[CALL_ENTER] = MLPD_ENTER,
                                               [CALL_LEAVE] = MLPD_LEAVE,
                                               [CALL_THROWN] = MLPD_LEAVE_BY_EXCEPTION,
                                               [CALL_CARRIED] = MLPD_ENTER};
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));
    const struct event_call *call = &event->call;

    if (call->cost_ns != buffer->call_cost_ns || call->off_ns || call->step == CALL_CARRIED)
        put_extension(writer, buffer, event);
    buffer->call_cost_ns = call->cost_ns;
    mlpd_begin(buffer, records[call->step], event->time_ns);
    mlpd_put_method(buffer, stack_tree_node(writer->stacks, call->stack).method);
}

static void put_spans(struct log_writer *writer)
{
    if (!writer->spans.bytes->len)
        return;
    span_batch_take(&writer->spans, writer->extension);
    put_text(buffer_for(writer, 0), writer->time_ns, writer->extension->str);
}

static void add_span(struct log_writer *writer, const struct event *event)
{
    spell_stack(writer, event->span.stack);
    span_batch_add(&writer->spans, event);
    if (writer->spans.bytes->len >= FULL_BATCH_BYTES)
        put_spans(writer);
}

static void put_loaded(struct log_writer *writer)
{
    const struct event *last = &writer->last_loaded;

    if (!writer->loaded->len)
        return;

    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(last));

    loaded_batch_take(writer->loaded, writer->extension);
    put_text(buffer, last->time_ns, writer->extension->str);
}

static void add_loaded(struct log_writer *writer, const struct event *event)
{
    if (event->pid != writer->last_loaded.pid)
        put_loaded(writer);
    writer->last_loaded = (struct event){EVENT_LOADED, event->pid, event->pid,
                                         event->time_ns ? event->time_ns : writer->time_ns};
    if (loaded_batch_add(writer->loaded, &event->loaded))
        put_loaded(writer);
}

static void put_heap_size(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));

    mlpd_begin(buffer, MLPD_HEAP_SIZE, event->time_ns);
    mlpd_put_unsigned(buffer, event->heap_bytes);
}

static void put_object(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));
    const struct event_object *object = &event->object;

    mlpd_begin(buffer, MLPD_HEAP_OBJECT, event->time_ns);
    mlpd_put_pointer(buffer, object->address >> 3);
    mlpd_put_pointer(buffer, class_of(object->type));
    mlpd_put_unsigned(buffer, object->bytes);
    mlpd_put_byte(buffer, 1); /* its generation: it has survived a full collection */
    mlpd_put_unsigned(buffer, object->reference_count);
    for (uint32_t i = 0; i < object->reference_count; i++) {
        mlpd_put_unsigned(buffer, 0); /* the field's offset is not known */
        mlpd_put_pointer(buffer, object->references[i] >> 3);
    }
}

/* Each name is a region of one slot. */
static uint64_t root_slot(struct log_writer *writer, const struct event *event)
{
    static const uint8_t sources[ROOT_KIND_COUNT] = {MLPD_ROOT_STATIC, MLPD_ROOT_GC_HANDLE,
                                                     MLPD_ROOT_STACK};
    uint64_t slot = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->root_slots, event->root.name));

    if (slot)
        return slot;

    struct mlpd_buffer *buffer = buffer_for(writer, 0);

    slot = ((uint64_t)g_hash_table_size(writer->root_slots) + 1) * ROOT_SLOT_BYTES;
    g_hash_table_insert(writer->root_slots, g_strdup(event->root.name), GSIZE_TO_POINTER(slot));
    mlpd_begin(buffer, MLPD_ROOT_REGION, writer->time_ns);
    mlpd_put_pointer(buffer, slot);
    mlpd_put_unsigned(buffer, ROOT_SLOT_BYTES);
    mlpd_put_byte(buffer, sources[event->root.kind]);
    mlpd_put_pointer(buffer, 0); /* its key */
    mlpd_put_string(buffer, event->root.name);
    return slot;
}

static void put_root(struct log_writer *writer, const struct event *event)
{
    uint64_t slot = root_slot(writer, event);
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));

    mlpd_begin(buffer, MLPD_ROOTS, event->time_ns);
    mlpd_put_unsigned(buffer, 1);
    mlpd_put_pointer(buffer, slot);
    mlpd_put_pointer(buffer, event->root.address >> 3);
}

static void put_snapshot_mark(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));
    bool is_end = event->kind == EVENT_SNAPSHOT_END;

    if (is_end && event->is_partial)
        put_extension(writer, buffer, event);
    mlpd_begin(buffer, is_end ? MLPD_HEAP_SNAPSHOT_END : MLPD_HEAP_SNAPSHOT_BEGIN, event->time_ns);
}

/* mprof-report counts the one address, and passes over the methods. */
static void put_cpu_sample(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));
    uint32_t methods[MAX_STACK_DEPTH];
    size_t depth = stack_tree_methods(writer->stacks, event->cpu_stack, methods);

    mlpd_begin(buffer, MLPD_CPU_SAMPLE, event->time_ns);
    mlpd_put_pointer(buffer, event_thread(event));
    mlpd_put_unsigned(buffer, 1);
    mlpd_put_pointer(buffer, depth ? (uint64_t)methods[0] * METHOD_CODE_BYTES + 1 : 0);
    mlpd_put_unsigned(buffer, depth);
    for (size_t i = 0; i < depth; i++)
        mlpd_put_method(buffer, methods[i]);
}

static void put_gc(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = buffer_for(writer, event_thread(event));

    mlpd_begin(buffer, MLPD_GC, event->time_ns);
    mlpd_put_byte(buffer, mlpd_gc_steps[event->gc.step]);
    mlpd_put_byte(buffer, (uint8_t)event->gc.generation);
}

/* For the users of Mono's tools, which do not see our extension records. */
static void put_lost_counter(struct log_writer *writer, const struct event *event)
{
    struct mlpd_buffer *buffer = writer->common;

    if (!writer->has_lost_counter) {
        mlpd_begin(buffer, MLPD_COUNTER_DEFINITIONS, event->time_ns);
        mlpd_put_unsigned(buffer, 1);
        mlpd_put_unsigned(buffer, MLPD_COUNTER_OWN_SECTION);
        mlpd_put_string(buffer, MLPD_WRITER);
        mlpd_put_string(buffer, MLPD_LOST_COUNTER);
        mlpd_put_unsigned(buffer, MLPD_COUNTER_U64);
        mlpd_put_unsigned(buffer, MLPD_COUNTER_UNIT_COUNT);
        mlpd_put_unsigned(buffer, MLPD_COUNTER_MONOTONIC);
        mlpd_put_unsigned(buffer, LOST_COUNTER);
        writer->has_lost_counter = true;
    }
    mlpd_begin(buffer, MLPD_COUNTER_VALUES, event->time_ns);
    mlpd_put_unsigned(buffer, LOST_COUNTER);
    mlpd_put_unsigned(buffer, MLPD_COUNTER_U64);
    mlpd_put_unsigned(buffer, event->progress.lost);
    mlpd_put_unsigned(buffer, 0);
}

/* The event vouches for all that came before it, so it follows all that in the file. */
static void put_milestone(struct log_writer *writer, const struct event *event)
{
    put_spans(writer);
    put_loaded(writer);
    seal_all(writer);
    put_extension(writer, writer->common, event);
    if (event->kind == EVENT_PROGRESS && event->progress.lost)
        put_lost_counter(writer, event);
    mlpd_begin(writer->common, MLPD_SYNC_POINT, event->time_ns);
    mlpd_put_byte(writer->common, 0);
    seal_all(writer);
    write_sealed(writer, event->kind == EVENT_END ? LOG_WRITE_LAST : LOG_WRITE_FLUSH);
}

static void consume(void *consumer, const struct event *event)
{
    struct log_writer *writer = consumer;

    writer->time_ns = MAX(writer->time_ns, event->time_ns);
    switch (event->kind) {
    case EVENT_SETTINGS:
        mlpd_append_header(writer->sealed, event);
        put_milestone(writer, event);
        break;
    case EVENT_PROGRESS:
    case EVENT_END:
        put_milestone(writer, event);
        break;
    case EVENT_LOADED:
        add_loaded(writer, event);
        break;
    case EVENT_PROCESS:
    case EVENT_PROCESS_END:
        put_loaded(writer);
        put_extension(writer, buffer_for(writer, 0), event);
        break;
    case EVENT_WINDOW_COUNT:
    case EVENT_WARNING:
    case EVENT_GAP:
    case EVENT_COMMAND_EXIT:
        put_extension(writer, buffer_for(writer, 0), event);
        break;
    case EVENT_WINDOW:
    case EVENT_WINDOW_END:
        put_extension(writer, buffer_for(writer, event_thread(event)), event);
        break;
    case EVENT_THREAD_NAME:
        put_thread_name(writer, event);
        break;
    case EVENT_TYPE_NAME:
        put_type_name(writer, &event->name);
        break;
    case EVENT_METHOD_NAME:
        put_method_name(writer, &event->name);
        break;
    case EVENT_STACK:
        stack_tree_add(writer->stacks, &event->stack);
        break;
    case EVENT_ALLOC:
        put_alloc(writer, event);
        break;
    case EVENT_CPU:
        put_cpu_sample(writer, event);
        break;
    case EVENT_GC:
        put_gc(writer, event);
        break;
    case EVENT_HEAP_SIZE:
        put_heap_size(writer, event);
        break;
    case EVENT_SNAPSHOT_BEGIN:
    case EVENT_SNAPSHOT_END:
        put_snapshot_mark(writer, event);
        break;
    case EVENT_SNAPSHOT_OBJECT:
        put_object(writer, event);
        break;
    case EVENT_SNAPSHOT_ROOT:
        put_root(writer, event);
        break;
    case EVENT_WAIT:
        put_wait(writer, event);
        break;
    case EVENT_CALL:
        put_call(writer, event);
        break;
    case EVENT_SPAN:
        add_span(writer, event);
        break;
    case EVENT_THROW:
        put_throws(writer, *event);
        break;
    case EVENT_GC_CAUSE:
    case EVENT_LARGE:
    case EVENT_OUTCOME:
    case EVENT_JIT:
        put_extension_with_site(writer, *event);
        break;
    default:
        break;
    }
}

struct event_sink log_writer_sink(struct log_writer *writer)
{
    return (struct event_sink){consume, writer};
}
