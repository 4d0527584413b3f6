#include "log_reader.h"

#include "catalog.h"
#include "extension.h"
#include "log_file.h"
#include "mlpd.h"

#include <allocbpf/cursor.h>
#include <allocbpf/error.h>
#include <errno.h>
#include <inttypes.h>

#define FIXED_HEADER_BYTES 38
#define HEADER_TEXTS 3
#define MAX_HEADER_TEXT_BYTES (64U << 10)

struct reader {
    FILE *file;
    struct log_input *input;
    const char *name;
    struct event_sink sink;
    struct catalog *catalog;
    GHashTable *ids[NAME_KIND_COUNT]; /* a class or a method of the file -> our id */
    GHashTable *vtables;              /* -> class */
    GByteArray *bytes;
    GStringChunk *strings;
    uint64_t wall_time_ms, version, damaged_buffers;
    struct event end; /* held back, since it must not be sent if anything is amiss */
};

/* The state of decoding one buffer. */
struct buffer {
    struct cursor records;
    uint64_t time_ns, pointer_base, thread, method;
    struct event_alloc weights; /* from the extension record before an allocation */
};

/* The next `size` bytes of the file; a failed cursor if it has fewer. */
static struct cursor read_bytes(struct reader *reader, size_t size)
{
    g_byte_array_set_size(reader->bytes, (guint)size + 1);

    struct cursor bytes = cursor_over(reader->bytes->data, 0);

    bytes.size = log_input_read(reader->input, reader->bytes->data, size);
    bytes.failed = bytes.size < size;
    return bytes;
}

static bool fail_to_read(const struct reader *reader, GError **error)
{
    return fail(error, ERROR_FAILED, "cannot read %s: %s.\nGive the path of an .mlpd file.",
                reader->name, g_strerror(errno));
}

static bool refuse(const struct reader *reader, const char *reason, GError **error)
{
    return fail(error, ERROR_FAILED,
                "%s is not a log: %s.\nGive the .mlpd file that a recording wrote.", reader->name,
                reason);
}

static bool read_header(struct reader *reader, GError **error)
{
    struct cursor header = read_bytes(reader, FIXED_HEADER_BYTES);
    struct cursor start = cursor_over(header.bytes, header.size);
    bool is_ours = false, is_cut = header.failed;

    if (ferror(reader->file))
        return fail_to_read(reader, error);
    if (!header.size)
        return refuse(reader,
                      log_input_is_cut(reader->input) ? "it cannot be unpacked" : "it is empty",
                      error);
    if (cursor_uint_at(start, 0, 4) != MLPD_FILE_MAGIC)
        return refuse(reader, "it does not start as an MLPD file does", error);

    bool is_our_version = cursor_uint_at(start, 4, 1) == MLPD_MAJOR &&
                          cursor_uint_at(start, 6, 1) == MLPD_DATA_VERSION;

    reader->wall_time_ms = cursor_uint_at(start, 8, 8);
    for (int i = 0; is_our_version && !is_cut && i < HEADER_TEXTS; i++) {
        struct cursor length = read_bytes(reader, 4);
        uint64_t size = cursor_uint(&length, 4);
        struct cursor text = read_bytes(reader, MIN(size, MAX_HEADER_TEXT_BYTES));

        is_cut = length.failed || text.failed;
        is_ours |= i == 0 && g_str_has_prefix(cursor_string(&text), MLPD_WRITER);
    }
    if (is_cut)
        return refuse(reader, "it ends inside its header", error);
    return is_ours || fail(error, ERROR_FAILED,
                           "%s was not written by allocbpf.\n"
                           "Read the logs of Mono's own profiler with mprof-report.",
                           reader->name);
}

static uint32_t id_of(struct reader *reader, enum name_kind kind, uint64_t id_in_file)
{
    void *key = GSIZE_TO_POINTER(id_in_file);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(reader->ids[kind], key));

    if (!id) {
        id = catalog_reserve(reader->catalog, kind);
        g_hash_table_insert(reader->ids[kind], key, GUINT_TO_POINTER(id));
    }
    return id;
}

static uint64_t take_pointer(struct buffer *buffer)
{
    return buffer->pointer_base + (uint64_t)cursor_sleb(&buffer->records);
}

static uint32_t take_method(struct reader *reader, struct buffer *buffer)
{
    buffer->method += (uint64_t)cursor_sleb(&buffer->records);
    return id_of(reader, NAME_OF_METHOD, buffer->method);
}

static struct event event_in(const struct buffer *buffer, enum event_kind kind, uint64_t thread)
{
    return (struct event){kind, (uint32_t)(thread >> 32), (uint32_t)thread, buffer->time_ns};
}

static void emit(const struct reader *reader, const struct buffer *buffer,
                 const struct event *event)
{
    if (!buffer->records.failed)
        event_emit(reader->sink, event);
}

static void take_name(struct reader *reader, struct buffer *buffer, enum name_kind kind,
                      uint32_t id)
{
    const char *name = cursor_string(&buffer->records);

    if (!buffer->records.failed)
        catalog_name(reader->catalog, kind, id, name);
}

static void read_alloc(struct reader *reader, struct buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_ALLOC, buffer->thread);
    void *class_id = g_hash_table_lookup(reader->vtables, GSIZE_TO_POINTER(take_pointer(buffer)));

    event.alloc = buffer->weights;
    event.alloc.type = id_of(reader, NAME_OF_TYPE, GPOINTER_TO_SIZE(class_id));
    cursor_sleb(&buffer->records); /* the object */
    event.alloc.bytes = cursor_uleb(&buffer->records);

    uint64_t depth = cursor_uleb(&buffer->records);

    buffer->records.failed |= depth > MAX_STACK_DEPTH;
    for (; depth && !buffer->records.failed; depth--)
        event.alloc.stack =
            catalog_stack(reader->catalog, event.alloc.stack, take_method(reader, buffer));
    emit(reader, buffer, &event);
    buffer->weights = (struct event_alloc){.count = 1, .samples = 1};
}

static void read_cpu_sample(struct reader *reader, struct buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_CPU, take_pointer(buffer));
    uint32_t methods[MAX_STACK_DEPTH];
    size_t depth = 0;

    for (uint64_t left = cursor_uleb(&buffer->records); left && !buffer->records.failed; left--)
        take_pointer(buffer); /* an address, which says no more than the first method */

    uint64_t left = cursor_uleb(&buffer->records);

    buffer->records.failed |= left > MAX_STACK_DEPTH;
    for (; left && !buffer->records.failed; left--)
        methods[depth++] = take_method(reader, buffer);
    while (depth--)
        event.cpu_stack = catalog_stack(reader->catalog, event.cpu_stack, methods[depth]);
    emit(reader, buffer, &event);
}

static void read_gc(const struct reader *reader, struct buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_GC, buffer->thread);
    uint64_t step = cursor_uint(&buffer->records, 1);

    event.gc.generation = (uint32_t)cursor_uint(&buffer->records, 1);
    for (; event.gc.step < G_N_ELEMENTS(mlpd_gc_steps); event.gc.step++) {
        if (mlpd_gc_steps[event.gc.step] == step)
            emit(reader, buffer, &event);
    }
}

static void read_subject(struct reader *reader, struct buffer *buffer, enum mlpd_record record)
{
    uint64_t subject = cursor_uint(&buffer->records, 1), id = take_pointer(buffer);

    if (record == MLPD_LOAD && subject == MLPD_CLASS) {
        take_pointer(buffer); /* its image */
        take_name(reader, buffer, NAME_OF_TYPE, id_of(reader, NAME_OF_TYPE, id));
    } else if (record == MLPD_LOAD && subject == MLPD_VTABLE) {
        take_pointer(buffer); /* its domain */
        g_hash_table_insert(reader->vtables, GSIZE_TO_POINTER(id),
                            GSIZE_TO_POINTER(take_pointer(buffer)));
    } else if (record == MLPD_NAME && subject == MLPD_THREAD) {
        struct event event = event_in(buffer, EVENT_THREAD_NAME, id);

        event.name.text = cursor_string(&buffer->records);
        emit(reader, buffer, &event);
    } else {
        buffer->records.failed = true;
    }
}

static void read_method_name(struct reader *reader, struct buffer *buffer)
{
    uint32_t id = take_method(reader, buffer);

    take_pointer(buffer);          /* its code */
    cursor_uleb(&buffer->records); /* and size */
    take_name(reader, buffer, NAME_OF_METHOD, id);
}

static void read_extension(struct reader *reader, struct buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_END, buffer->thread);

    take_pointer(buffer);
    cursor_uleb(&buffer->records);
    cursor_take(&buffer->records, 1);
    take_pointer(buffer);
    if (!extension_parse(cursor_string(&buffer->records), &event, reader->strings,
                         &reader->version))
        return;
    if (event.kind == EVENT_SETTINGS)
        event.settings.wall_time_ms = reader->wall_time_ms;
    if (event.kind == EVENT_ALLOC)
        buffer->weights = event.alloc;
    else if (event.kind == EVENT_END)
        reader->end = event;
    else
        emit(reader, buffer, &event);
}

/* Our only counter repeats what the extension records say. */
static void skip_counters(struct cursor *records, enum mlpd_record record)
{
    if (record == MLPD_COUNTER_VALUES) {
        while (cursor_uleb(records)) {
            records->failed |= cursor_uleb(records) != MLPD_COUNTER_U64;
            cursor_uleb(records);
        }
        return;
    }
    for (uint64_t left = cursor_uleb(records); left && !records->failed; left--) {
        if (cursor_uleb(records) == MLPD_COUNTER_OWN_SECTION)
            cursor_string(records);
        cursor_string(records);
        for (int field = 0; field < 4; field++)
            cursor_uleb(records);
    }
}

static void read_record(struct reader *reader, struct buffer *buffer)
{
    enum mlpd_record record = (enum mlpd_record)cursor_uint(&buffer->records, 1);

    buffer->time_ns += cursor_uleb(&buffer->records);
    switch (record) {
    case MLPD_ALLOC_WITH_STACK:
        read_alloc(reader, buffer);
        break;
    case MLPD_CPU_SAMPLE:
        read_cpu_sample(reader, buffer);
        break;
    case MLPD_GC:
        read_gc(reader, buffer);
        break;
    case MLPD_LOAD:
    case MLPD_NAME:
        read_subject(reader, buffer, record);
        break;
    case MLPD_METHOD_NAME:
        read_method_name(reader, buffer);
        break;
    case MLPD_ROOT_REGION:
        read_extension(reader, buffer);
        break;
    case MLPD_COUNTER_DEFINITIONS:
    case MLPD_COUNTER_VALUES:
        skip_counters(&buffer->records, record);
        break;
    case MLPD_SYNC_POINT:
        cursor_take(&buffer->records, 1);
        break;
    default:
        /* Records carry no length, so the rest of the buffer is lost. */
        buffer->records.failed = true;
    }
}

enum buffer_result {
    BUFFER_READ,
    BUFFER_NONE,
    BUFFER_CUT,
    BUFFER_NOT_A_BUFFER,
};

static enum buffer_result read_buffer(struct reader *reader)
{
    struct cursor header = read_bytes(reader, MLPD_BUFFER_HEADER_BYTES);
    uint64_t magic = cursor_uint(&header, 4), size = cursor_uint(&header, 4);
    struct buffer buffer = {.weights = {.count = 1, .samples = 1}};

    if (header.failed)
        return header.size ? BUFFER_CUT : BUFFER_NONE;
    if (magic != MLPD_BUFFER_MAGIC || size > MAX_LOG_BUFFER_BYTES)
        return BUFFER_NOT_A_BUFFER;
    buffer.time_ns = cursor_uint(&header, 8);
    buffer.pointer_base = cursor_uint(&header, 8);
    cursor_take(&header, 8); /* the base of objects */
    buffer.thread = cursor_uint(&header, 8);
    buffer.method = cursor_uint(&header, 8);
    buffer.records = read_bytes(reader, size);
    if (buffer.records.failed)
        return BUFFER_CUT;
    while (cursor_left(&buffer.records))
        read_record(reader, &buffer);
    reader->damaged_buffers += buffer.records.failed;
    g_string_chunk_clear(reader->strings);
    return BUFFER_READ;
}

static void warn(const struct reader *reader, const char *text)
{
    event_emit(reader->sink, &(struct event){EVENT_WARNING, .warning = text});
}

static bool read_buffers(struct reader *reader, GError **error)
{
    enum buffer_result result;

    while ((result = read_buffer(reader)) == BUFFER_READ) {
        if (reader->version > EXTENSION_VERSION)
            return fail(error, ERROR_FAILED,
                        "%s is a log of version %" PRIu64 ", and this allocbpf reads up to %d.\n"
                        "Read it with a newer allocbpf.",
                        reader->name, reader->version, EXTENSION_VERSION);
    }
    if (ferror(reader->file))
        return fail_to_read(reader, error);
    if (result == BUFFER_NOT_A_BUFFER || log_input_is_damaged(reader->input))
        warn(reader, "the log is damaged, and what follows the damage is left out.");
    if (reader->damaged_buffers)
        warn(reader,
             "the log has records that make no sense; the rest of their buffers is left out.");
    if (result == BUFFER_NONE && !log_input_is_cut(reader->input) && !reader->damaged_buffers &&
        reader->end.kind == EVENT_END)
        event_emit(reader->sink, &reader->end);
    return true;
}

bool log_read(FILE *file, const char *name, struct event_sink sink, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(sink);
    g_autoptr(GHashTable) types = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) methods = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) vtables = g_hash_table_new(NULL, NULL);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    struct reader reader = {
        .file = file,
        .input = log_input_new(file),
        .name = name,
        .sink = sink,
        .catalog = catalog,
        .ids = {[NAME_OF_TYPE] = types, [NAME_OF_METHOD] = methods},
        .vtables = vtables,
        .bytes = bytes,
        .strings = strings,
    };
    bool is_read = read_header(&reader, error) && read_buffers(&reader, error);

    log_input_free(reader.input);
    return is_read;
}
