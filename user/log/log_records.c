#include "log_records.h"

#include "extension.h"
#include "loaded_batch.h"
#include "log_fields.h"
#include "log_heap.h"
#include "mlpd.h"
#include "span_batch.h"

#define FIRST_VERSION_WITH_MODULE_IDS 16
#define NAMED_JIT_HELPER 5
#define ONE_OBJECT ((struct event_alloc){.count = 1, .samples = 1})

/* The records that no analysis uses, by the last version that has each layout. */
static const struct layout {
    uint8_t last_version;
    const char *fields;
} layouts[256][3] = {
    [0x41] = {{17, "uus"}}, /* handles */
    [0x61] = {{17, "uus#*m"}},
    [0x51] = {{17, "uu"}},
    [0x71] = {{17, "uu#*m"}},
    [0x81] = {{17, ""}}, /* finalizers */
    [0x91] = {{17, ""}},
    [0xa1] = {{17, "s"}},
    [0xb1] = {{17, "s"}},
    [0x14] = {{13, "bum"}, {17, "bums"}}, /* exceptions' clauses */
    [0x27] = {{17, "suuz"}},              /* a native binary */
    [MLPD_SYNC_POINT] = {{17, "b"}},
    [0x1a] = {{17, "z"}},      /* the AOT id */
    [0x09] = {{15, "zzzuuu"}}, /* coverage */
    [0x19] = {{15, "zzzzzuuu"}},
    [0x29] = {{15, "uuuuu"}},
    [0x39] = {{15, "zzuuu"}},
};

static void skip_record(const struct log_decoder *decoder, struct log_buffer *buffer,
                        uint8_t record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts[0]); i++) {
        if (decoder->header->version <= layouts[record][i].last_version) {
            skip_fields(buffer, layouts[record][i].fields);
            return;
        }
    }
    buffer->records.failed = true;
}

static uint64_t thread_of(const struct log_decoder *decoder, uint64_t thread_in_file)
{
    return decoder->mono ? mono_log_thread(decoder->mono, thread_in_file) : thread_in_file;
}

static struct log_stack *take_stack(struct log_decoder *decoder, struct log_buffer *buffer,
                                    bool is_innermost_first)
{
    struct log_stack *stack = &decoder->stack;
    uint64_t depth = cursor_uleb(&buffer->records);

    buffer->records.failed |= depth > MIN(MAX_STACK_DEPTH, cursor_left(&buffer->records));
    stack->depth = buffer->records.failed ? 0 : depth;
    for (size_t i = 0; i < stack->depth; i++)
        stack->methods[is_innermost_first ? depth - 1 - i : i] = take_method(buffer);
    return stack;
}

static uint32_t decode_backtrace(struct log_decoder *decoder, struct log_buffer *buffer,
                                 bool has_one)
{
    struct log_stack *stack = has_one ? take_stack(decoder, buffer, false) : NULL;

    if (decoder->mono)
        return mono_log_allocation_stack(
            decoder->mono, stack,
            stack ? STACK_EMPTY : shadow_stack_stack(decoder->calls, buffer->thread));
    return stack ? log_names_stack(decoder->names, stack, false) : STACK_EMPTY;
}

static uint32_t take_backtrace(struct log_decoder *decoder, struct log_buffer *buffer, bool has_one)
{
    if (!has_one)
        return decode_backtrace(decoder, buffer, false);

    struct backtrace_slot *slot = backtrace_memo_find(
        decoder->memo, &buffer->records, &buffer->method, log_names_generation(decoder->names));

    if (slot->stack)
        return slot->stack;

    uint32_t stack = decode_backtrace(decoder, buffer, true);

    slot->stack = buffer->records.failed ? STACK_EMPTY : stack;
    slot->last_method = buffer->method;
    return stack;
}

static void read_alloc(struct log_decoder *decoder, struct log_buffer *buffer, bool has_stack)
{
    struct event event = event_in(buffer, EVENT_ALLOC, buffer->thread);

    event.alloc = buffer->weights;
    buffer->weights = ONE_OBJECT;
    event.alloc.type = take_type(decoder, buffer);

    uint64_t address = take_object(buffer);

    event.alloc.bytes = cursor_uleb(&buffer->records);
    event.alloc.stack = take_backtrace(decoder, buffer, has_stack);
    emit(decoder, buffer, &event);

    struct mono_objects *objects = objects_of(decoder, buffer);

    if (objects)
        mono_objects_add(objects, address, &event);
}

static uint32_t or_unknown(const struct log_decoder *decoder, uint32_t type)
{
    return type ? type : catalog_intern(decoder->options->catalog, NAME_OF_TYPE, NAME_UNKNOWN);
}

/* Version 13 has the step in the record's own byte. */
static void read_monitor(struct log_decoder *decoder, struct log_buffer *buffer, uint8_t record)
{
    struct event event = event_in(buffer, EVENT_WAIT, buffer->thread);
    uint64_t step =
        decoder->header->version == 13 ? record >> 4 & 3 : cursor_uint(&buffer->records, 1);
    uint64_t address = take_object(buffer);
    const struct mono_objects *objects = objects_of(decoder, buffer);

    buffer->records.failed |= decoder->header->version > 13 && record & 0x70;
    if (step != MLPD_CONTENDED) {
        skip_fields(buffer, record & 0x80 ? "#*m" : "");
        if (log_monitors_end(decoder->monitors, &event))
            emit(decoder, buffer, &event);
        return;
    }
    event.wait = objects ? log_monitors_find(decoder->monitors, address,
                                             mono_objects_type_at(objects, address))
                         : (struct event_wait){buffer->noted_type, .lock = address >> 3};
    event.wait.type = or_unknown(decoder, event.wait.type);
    event.wait.stack = take_backtrace(decoder, buffer, record & 0x80);
    log_monitors_begin(decoder->monitors, &event);
}

static void pass_on_span(void *pointer, const struct event *original)
{
    struct log_decoder *decoder = pointer;
    struct event event = *original;

    event.span.stack = log_names_stack_by_id(decoder->names, event.span.stack);
    event_emit(decoder->options->sink, &event);
}

static void read_throw(struct log_decoder *decoder, struct log_buffer *buffer, bool has_stack)
{
    struct event event = event_in(buffer, EVENT_THROW, buffer->thread);
    uint64_t address = take_object(buffer);

    event.alloc = ONE_OBJECT;
    event.alloc.type = objects_of(decoder, buffer)
                           ? mono_objects_type_at(objects_of(decoder, buffer), address)
                           : buffer->noted_type;
    event.alloc.type = or_unknown(decoder, event.alloc.type);
    event.alloc.stack = take_backtrace(decoder, buffer, has_stack);
    emit(decoder, buffer, &event);
}

static void read_cpu_sample(struct log_decoder *decoder, struct log_buffer *buffer)
{
    skip_fields(buffer, decoder->header->version == 13 ? "b" : "");

    struct event event = event_in(buffer, EVENT_CPU, thread_of(decoder, take_pointer(buffer)));
    uint64_t addresses = cursor_uleb(&buffer->records);
    uint64_t address = addresses ? take_pointer(buffer) : 0;

    for (; addresses > 1 && !buffer->records.failed; addresses--)
        take_pointer(buffer);

    struct log_stack *stack = take_stack(decoder, buffer, true);

    /* Our address says no more than the innermost method. */
    event.cpu_stack = decoder->mono ? mono_log_sample_stack(decoder->mono, address, stack)
                                    : log_names_stack(decoder->names, stack, true);
    if (addresses)
        emit(decoder, buffer, &event);
}

static void read_gc(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_GC, buffer->thread);
    uint64_t step = cursor_uint(&buffer->records, 1);

    event.gc.generation = (uint32_t)cursor_uint(&buffer->records, 1);
    if (step == mlpd_gc_steps[GC_PAUSE_BEGIN])
        log_heap_forget_roots(decoder->heap);
    for (; event.gc.step < G_N_ELEMENTS(mlpd_gc_steps); event.gc.step++) {
        if (mlpd_gc_steps[event.gc.step] == step)
            emit(decoder, buffer, &event);
    }
}

static void read_name(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    uint64_t subject = cursor_uint(&buffer->records, 1), id = take_pointer(buffer);
    const char *name = cursor_string(&buffer->records);

    buffer->records.failed |= subject != MLPD_THREAD && subject != MLPD_DOMAIN;
    if (subject == MLPD_THREAD) {
        struct event event = event_in(buffer, EVENT_THREAD_NAME, thread_of(decoder, id));

        event.name.text = name;
        emit(decoder, buffer, &event);
    } else if (decoder->mono && !buffer->records.failed) {
        mono_log_name_domain(decoder->mono, name);
    }
}

/* Mono names every class that it loads and every method that it compiles. */
static void note_loaded(const struct log_decoder *decoder, const struct log_buffer *buffer,
                        struct event_loaded loaded)
{
    struct event event = event_in(buffer, EVENT_LOADED, buffer->thread);

    event.loaded = loaded;
    if (decoder->mono)
        emit(decoder, buffer, &event);
}

static void read_load(const struct log_decoder *decoder, struct log_buffer *buffer, bool is_load)
{
    uint64_t subject = cursor_uint(&buffer->records, 1), id = take_pointer(buffer);
    unsigned version = decoder->header->version;

    if (subject == MLPD_CLASS) {
        take_pointer(buffer); /* its image */

        const char *name = cursor_string(&buffer->records);

        if (is_load && !buffer->records.failed)
            log_names_define_class(decoder->names, id, name);
        note_loaded(decoder, buffer, (struct event_loaded){true, name});
    } else if (subject == MLPD_VTABLE) {
        take_pointer(buffer); /* its domain */
        log_names_define_vtable(decoder->names, id, take_pointer(buffer));
    } else if (subject == MLPD_IMAGE) {
        skip_fields(buffer, is_load && version >= FIRST_VERSION_WITH_MODULE_IDS ? "zz" : "z");
    } else if (subject == MLPD_ASSEMBLY) {
        skip_fields(buffer, version == 13 ? "z" : "sz");
    } else if (subject == MLPD_CONTEXT) {
        take_pointer(buffer); /* its domain */
    } else if (subject == MLPD_THREAD && !is_load && decoder->mono) {
        struct event end = event_in(buffer, EVENT_CALL, thread_of(decoder, id));

        shadow_stack_end_thread(decoder->calls, &end);
        mono_log_end_thread(decoder->mono, id);
    } else {
        buffer->records.failed |= subject != MLPD_DOMAIN && subject != MLPD_THREAD;
    }
}

static void read_method_name(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    uint64_t method = take_method(buffer), address = take_pointer(buffer);
    uint64_t size = cursor_uleb(&buffer->records);
    const char *name = cursor_string(&buffer->records);
    bool is_wrapper = false;

    if (buffer->records.failed)
        return;

    g_autofree char *ours = decoder->mono ? decoder->options->respell(name, &is_wrapper) : NULL;

    log_names_define_method(decoder->names, method, ours ? ours : name, buffer->form, is_wrapper);
    buffer->form = FORM_UNKNOWN;
    note_loaded(decoder, buffer, (struct event_loaded){false, ours ? ours : name});
    if (!decoder->mono || !address)
        return;

    struct event event = event_in(buffer, EVENT_JIT, buffer->thread);

    mono_log_add_code(decoder->mono, address, size, ours ? ours : name);
    event.jit.stack = catalog_stack(decoder->options->catalog, STACK_EMPTY,
                                    log_names_method(decoder->names, method));
    emit(decoder, buffer, &event);
}

static void read_other_code(const struct log_decoder *decoder, struct log_buffer *buffer,
                            bool is_helper)
{
    bool has_name = !is_helper || cursor_uint(&buffer->records, 1) ==
                                      NAMED_JIT_HELPER + (decoder->header->version == 13);
    uint64_t address = take_pointer(buffer), size = cursor_uleb(&buffer->records);
    const char *name = has_name ? cursor_string(&buffer->records) : NULL;

    if (decoder->mono && !buffer->records.failed)
        mono_log_add_code(decoder->mono, address, size, is_helper ? NAME_STUB : name);
}

static void read_call(const struct log_decoder *decoder, struct log_buffer *buffer, uint8_t record)
{
    struct event event = event_in(buffer, EVENT_CALL, buffer->thread);
    uint64_t method = take_method(buffer);

    event.call = buffer->call;
    buffer->call = (struct event_call){.cost_ns = event.call.cost_ns};
    if (record != MLPD_ENTER)
        event.call.step = record == MLPD_LEAVE ? CALL_LEAVE : CALL_THROWN;
    else if (event.call.step != CALL_CARRIED)
        event.call.step = CALL_ENTER;
    if (!buffer->records.failed && !log_names_is_wrapper(decoder->names, method))
        shadow_stack_step(decoder->calls, &event, log_names_method(decoder->names, method), 0);
}

static void emit_with_site(const struct log_decoder *decoder, const struct log_buffer *buffer,
                           struct event *event)
{
    struct event_site site = event_site(event);

    if (event->kind == EVENT_LARGE || event->kind == EVENT_OUTCOME || event->kind == EVENT_WAIT)
        site.type = log_names_class(decoder->names, site.type);
    site.stack = log_names_stack_by_id(decoder->names, site.stack);
    event_set_site(event, site);
    if (event->kind != EVENT_OUTCOME || (unsigned)event->outcome.outcome < OUTCOME_COUNT)
        emit(decoder, buffer, event);
}

static void read_root_region(struct log_decoder *decoder, struct log_buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_END, buffer->thread);
    struct root_region region = {take_pointer(buffer)};

    region.size = cursor_uleb(&buffer->records);
    region.source = (uint8_t)cursor_uint(&buffer->records, 1);
    region.key = take_pointer(buffer);
    region.name = cursor_string(&buffer->records);
    if (!region.source && g_str_has_prefix(region.name, SPAN_BATCH_PREFIX)) {
        buffer->records.failed |=
            !span_batch_read(region.name, (struct event_sink){pass_on_span, decoder});
        return;
    }
    if (!region.source && g_str_has_prefix(region.name, LOADED_BATCH_PREFIX)) {
        buffer->records.failed |= !loaded_batch_read(region.name, event, decoder->options->sink);
        return;
    }
    if (region.source ||
        !extension_parse(region.name, &event, decoder->strings, &decoder->extension_version)) {
        log_heap_add_region(decoder->heap, &region);
        return;
    }
    if (event.kind == EVENT_SETTINGS)
        event.settings.wall_time_ms = decoder->header->wall_time_ms;
    if (event.kind == EVENT_ALLOC)
        buffer->weights = event.alloc;
    else if (event.kind == EVENT_METHOD_NAME)
        buffer->form = event.name.form;
    else if (event.kind == EVENT_THROW)
        buffer->noted_type = log_names_class(decoder->names, event.alloc.type);
    else if (event.kind == EVENT_WAIT && !event.wait.stack && !event.wait.ns)
        buffer->noted_type = log_names_class(decoder->names, event.wait.type);
    else if (event.kind == EVENT_CALL)
        buffer->call = event.call;
    else if (event.kind == EVENT_SNAPSHOT_END)
        buffer->is_partial = event.is_partial;
    else if (event.kind == EVENT_STACK)
        log_names_define_stack(decoder->names, &event.stack);
    else if (event_is_activity(&event) && event.kind != EVENT_WINDOW_END)
        emit_with_site(decoder, buffer, &event);
    else if (event.kind == EVENT_END)
        decoder->has_end = true;
    else
        emit(decoder, buffer, &event);
}

static void read_counter_definitions(struct log_decoder *decoder, struct log_buffer *buffer)
{
    struct cursor *records = &buffer->records;

    for (uint64_t left = cursor_uleb(records); left && !records->failed; left--) {
        if (cursor_uleb(records) == MLPD_COUNTER_OWN_SECTION)
            cursor_string(records);

        const char *name = cursor_string(records);

        skip_fields(buffer, decoder->header->version < FIRST_VERSION_WITH_VTABLES ? "bbb" : "uuu");

        uint64_t index = cursor_uleb(records);

        if (decoder->mono && !strcmp(name, MLPD_LOST_COUNTER)) /* ours repeats ab:progress */
            decoder->lost_counter = index;
    }
}

static void read_counter_values(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    struct cursor *records = &buffer->records;

    for (uint64_t index; (index = cursor_uleb(records));) {
        struct event event = event_in(buffer, EVENT_PROGRESS, 0);
        uint64_t type = cursor_uleb(records);

        if (type == MLPD_COUNTER_DOUBLE)
            cursor_take(records, sizeof(double));
        else if (type == MLPD_COUNTER_STRING)
            skip_fields(buffer, cursor_uint(records, 1) ? "z" : "");
        else
            event.progress.lost = cursor_uleb(records);
        if (index == decoder->lost_counter)
            emit(decoder, buffer, &event);
    }
}

static void read_record(struct log_decoder *decoder, struct log_buffer *buffer)
{
    uint8_t record = (uint8_t)cursor_uint(&buffer->records, 1);

    buffer->time_ns += cursor_uleb(&buffer->records);
    switch (record) {
    case MLPD_ALLOC:
    case MLPD_ALLOC_WITH_STACK:
        read_alloc(decoder, buffer, record == MLPD_ALLOC_WITH_STACK);
        break;
    case MLPD_CPU_SAMPLE:
        read_cpu_sample(decoder, buffer);
        break;
    case MLPD_GC:
        read_gc(decoder, buffer);
        break;
    case MLPD_THROW:
    case MLPD_THROW_WITH_STACK:
        read_throw(decoder, buffer, record == MLPD_THROW_WITH_STACK);
        break;
    case MLPD_NAME:
        read_name(decoder, buffer);
        break;
    case MLPD_LOAD:
    case MLPD_UNLOAD:
        read_load(decoder, buffer, record == MLPD_LOAD);
        break;
    case MLPD_METHOD_NAME:
        read_method_name(decoder, buffer);
        break;
    case MLPD_NATIVE_SYMBOL:
    case MLPD_JIT_HELPER:
        read_other_code(decoder, buffer, record == MLPD_JIT_HELPER);
        break;
    case MLPD_ENTER:
    case MLPD_LEAVE:
    case MLPD_LEAVE_BY_EXCEPTION:
        read_call(decoder, buffer, record);
        break;
    case MLPD_ROOT_REGION:
        read_root_region(decoder, buffer);
        break;
    case MLPD_COUNTER_DEFINITIONS:
        read_counter_definitions(decoder, buffer);
        break;
    case MLPD_COUNTER_VALUES:
        read_counter_values(decoder, buffer);
        break;
    default:
        if ((record & 0x0f) == MLPD_MONITOR)
            read_monitor(decoder, buffer, record);
        else if (!log_heap_read(decoder, buffer, record))
            skip_record(decoder, buffer, record);
    }
}

static void pass_on(void *decoder, const struct event *event)
{
    emit(decoder, &(struct log_buffer){0}, event);
}

struct event_sink log_decoder_sink(struct log_decoder *decoder)
{
    return (struct event_sink){pass_on, decoder};
}

bool log_decode_buffer(struct log_decoder *decoder, struct log_buffer *buffer)
{
    buffer->thread = thread_of(decoder, buffer->thread);
    buffer->weights = ONE_OBJECT;
    while (cursor_left(&buffer->records))
        read_record(decoder, buffer);
    if (!buffer->records.failed)
        decoder->latest_ns = MAX(decoder->latest_ns, buffer->time_ns);
    g_string_chunk_clear(decoder->strings);
    return !buffer->records.failed;
}
