#include "nettrace.h"

#include <allocbpf/activity.h>
#include <allocbpf/text.h>
#include <float.h>

#define MAGIC "Nettrace\x14\0\0\0!FastSerialization.1"
#define TRACE_OBJECT_BYTES 48
#define MAX_OBJECT_NAME_BYTES 64
#define GUID_BYTES 16
#define MAX_KINDS 65536
#define MAX_THREADS 65536
#define TAG_V2_PARAMETERS 2 /* after a kind's first list of parameters */

enum tag {
    TAG_END_OF_STREAM = 1,
    TAG_BEGIN_OBJECT = 5,
    TAG_END_OBJECT = 6,
};

/* Which fields a record's header has. The others repeat. */
enum header_flag {
    HAS_KIND = 1,
    HAS_SEQUENCE = 2,
    HAS_THREAD = 4,
    HAS_STACK = 8,
    HAS_ACTIVITY = 16,
    HAS_RELATED_ACTIVITY = 32,
    IS_SORTED = 64,
    HAS_SIZE = 128,
};

/* System.TypeCode, and one more. */
enum type_code {
    TYPE_OBJECT = 1,
    TYPE_SBYTE = 5, /* up to TYPE_UINT64: each size signed, then unsigned */
    TYPE_UINT64 = 12,
    TYPE_SINGLE = 13,
    TYPE_DOUBLE = 14,
    TYPE_GUID = 17,
    TYPE_STRING = 18,
};

struct kind {
    char *name;
    enum type_code first_argument;
    uint32_t id;
};

struct header {
    uint64_t kind, writer, thread, time_ns, size, activity;
    uint32_t sequence;
};

struct nettrace {
    char *provider;
    struct program_event_sink sink;
    GByteArray *pending;
    uint64_t offset;       /* of `pending` in the stream */
    GHashTable *kinds;     /* id -> struct kind */
    GHashTable *sequences; /* a writing thread -> the number of its last event */
    int64_t clock_offset_ns;
    bool has_forgotten_threads;
};

static void kind_free(void *kind)
{
    g_free(((struct kind *)kind)->name);
    g_free(kind);
}

struct nettrace *nettrace_new(const char *provider, struct program_event_sink sink)
{
    struct nettrace *trace = g_new0(struct nettrace, 1);

    *trace = (struct nettrace){g_strdup(provider), sink, g_byte_array_new()};
    trace->kinds = g_hash_table_new_full(NULL, NULL, NULL, kind_free);
    trace->sequences = g_hash_table_new(NULL, NULL);
    return trace;
}

void nettrace_free(struct nettrace *trace)
{
    if (!trace)
        return;
    g_hash_table_unref(trace->sequences);
    g_hash_table_unref(trace->kinds);
    g_byte_array_unref(trace->pending);
    g_free(trace->provider);
    g_free(trace);
}

void nettrace_set_clock_offset(struct nettrace *trace, int64_t offset_ns)
{
    trace->clock_offset_ns = offset_ns;
}

char *nettrace_take_text(struct cursor *bytes)
{
    struct cursor start = *bytes;
    size_t units = 0;

    while (cursor_uint(bytes, 2))
        units++;
    units = MIN(units, (size_t)2 * MAX_EVENT_TEXT_CHARACTERS);

    char *text =
        units ? text_from_utf16(cursor_take(&start, 2 * units), units, false) : g_strdup("");

    *g_utf8_offset_to_pointer(text, MIN(g_utf8_strlen(text, -1), MAX_EVENT_TEXT_CHARACTERS)) = '\0';
    return text;
}

static char *take_integer(struct cursor *bytes, enum type_code type)
{
    unsigned size = 1U << (type - TYPE_SBYTE) / 2, spare_bits = 64 - 8 * size;
    uint64_t number = cursor_uint(bytes, size);

    if ((type - TYPE_SBYTE) % 2)
        return g_strdup_printf("%" PRIu64, number);
    return g_strdup_printf("%" PRId64, (int64_t)(number << spare_bits) >> spare_bits);
}

/* With as few digits as keep it apart from every other number. */
static char *take_real(struct cursor *bytes, bool is_single)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } real = {cursor_uint(bytes, is_single ? sizeof(float) : sizeof(double))};
    double number = is_single ? real.narrow : real.wide;
    char text[G_ASCII_DTOSTR_BUF_SIZE], format[sizeof("%.17g")];

    for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        g_snprintf(format, sizeof(format), "%%.%dg", digits);

        double again = g_ascii_strtod(g_ascii_formatd(text, sizeof(text), format, number), NULL);

        if (is_single ? (float)again == real.narrow : again == number)
            break;
    }
    return g_strdup(text);
}

static char *take_argument(struct cursor *payload, enum type_code type)
{
    if (type >= TYPE_SBYTE && type <= TYPE_UINT64)
        return take_integer(payload, type);
    if (type == TYPE_SINGLE || type == TYPE_DOUBLE)
        return take_real(payload, type == TYPE_SINGLE);
    if (type == TYPE_GUID)
        return text_take_guid(payload);
    return type == TYPE_STRING ? nettrace_take_text(payload) : NULL;
}

/* EventSource.Write puts an event's fields into an object. In the second version of the list, a
 * size and a name come before each type. */
static enum type_code take_first_type(struct cursor *list, bool is_v2)
{
    enum type_code type = TYPE_OBJECT;

    while (type == TYPE_OBJECT) {
        if (!cursor_uint(list, 4))
            return 0;
        if (is_v2 && cursor_take(list, 4))
            g_free(nettrace_take_text(list));
        type = cursor_uint(list, 4);
    }
    return type;
}

/* If any parameter is an array, the first list is empty, and a tag after it has them all. */
static enum type_code take_parameters(struct cursor *payload)
{
    if (cursor_uint_at(*payload, payload->at, 4))
        return take_first_type(payload, false);
    cursor_take(payload, 4);
    for (struct cursor tags = *payload; cursor_left(&tags);) {
        uint64_t size = cursor_uint(&tags, 4), tag = cursor_uint(&tags, 1);
        struct cursor body = cursor_part(&tags, size);

        if (tag == TAG_V2_PARAMETERS)
            return take_first_type(&body, true);
    }
    return 0;
}

static bool read_kind(struct nettrace *trace, struct cursor payload)
{
    uint64_t id = cursor_uint(&payload, 4);
    g_autofree char *provider = nettrace_take_text(&payload);
    uint32_t own_id = (uint32_t)cursor_uint(&payload, 4);
    struct kind kind = {nettrace_take_text(&payload), .id = own_id};

    cursor_take(&payload, 16); /* keywords, version, level */
    kind.first_argument = take_parameters(&payload);
    if (strcmp(provider, trace->provider) != 0)
        g_free(kind.name);
    else
        g_hash_table_insert(trace->kinds, GSIZE_TO_POINTER(id), g_memdup2(&kind, sizeof(kind)));
    return !payload.failed && g_hash_table_size(trace->kinds) <= MAX_KINDS;
}

static void read_event(const struct nettrace *trace, const struct header *header,
                       struct cursor payload)
{
    const struct kind *kind = g_hash_table_lookup(trace->kinds, GSIZE_TO_POINTER(header->kind));
    struct cursor whole = payload;
    g_autofree char *argument = kind ? take_argument(&payload, kind->first_argument) : NULL;

    if (kind)
        trace->sink.consume(trace->sink.consumer,
                            &(struct program_event){(uint32_t)header->thread, header->time_ns,
                                                    kind->name, payload.failed ? NULL : argument,
                                                    kind->id, whole, header->activity});
}

/* A thread numbers its events from 1, those that it drops too. Returns how many are missing up to
 * `sequence`, of which `arrived` have just come. */
static uint32_t count_missing(struct nettrace *trace, uint64_t writer, uint32_t sequence,
                              uint32_t arrived)
{
    void *key = GSIZE_TO_POINTER(writer);
    uint32_t last = GPOINTER_TO_UINT(g_hash_table_lookup(trace->sequences, key));
    int32_t missing = (int32_t)(sequence - last - arrived);

    if (g_hash_table_size(trace->sequences) >= MAX_THREADS) {
        g_hash_table_remove_all(trace->sequences);
        trace->has_forgotten_threads = true;
    }
    if (arrived || missing > 0)
        g_hash_table_insert(trace->sequences, key, GUINT_TO_POINTER(sequence));
    return missing > 0 && (last || !trace->has_forgotten_threads) ? (uint32_t)missing : 0;
}

static unsigned take_header(struct cursor *block, struct header *header)
{
    unsigned flags = (unsigned)cursor_uint(block, 1);

    if (flags & HAS_KIND)
        header->kind = cursor_uleb(block);
    header->sequence++;
    if (flags & HAS_SEQUENCE) {
        header->sequence += (uint32_t)cursor_uleb(block);
        header->writer = cursor_uleb(block);
        cursor_uleb(block); /* the CPU */
    }
    if (flags & HAS_THREAD)
        header->thread = cursor_uleb(block);
    if (flags & HAS_STACK)
        cursor_uleb(block);
    header->time_ns += cursor_uleb(block);
    if (flags & HAS_ACTIVITY) {
        uint64_t first = cursor_uint(block, GUID_BYTES / 2);

        header->activity = activity_of_guid(first, cursor_uint(block, GUID_BYTES / 2));
    }
    cursor_take(block, flags & HAS_RELATED_ACTIVITY ? GUID_BYTES : 0);
    if (flags & HAS_SIZE)
        header->size = cursor_uleb(block);
    return flags;
}

static bool read_records(struct nettrace *trace, struct cursor block, bool are_kinds,
                         struct stream_progress *progress)
{
    struct header header = {.time_ns = -(uint64_t)trace->clock_offset_ns}; /* times are deltas */
    bool is_compressed = cursor_uint_at(block, 2, 2) & 1;

    block = cursor_at(block, cursor_uint_at(block, 0, 2));
    while (is_compressed && cursor_left(&block)) {
        unsigned flags = take_header(&block, &header);
        struct cursor payload = cursor_part(&block, header.size);

        if (block.failed || (are_kinds && !read_kind(trace, payload)))
            return false;
        if (are_kinds)
            continue;
        progress->lost += count_missing(trace, header.writer, header.sequence, 1);
        read_event(trace, &header, payload);
        if (flags & IS_SORTED)
            progress->sorted_ns = MAX(progress->sorted_ns, header.time_ns);
    }
    return is_compressed && !block.failed;
}

/* It shows the events that a thread dropped after the last one that it sent. */
static bool read_sequence_point(struct nettrace *trace, struct cursor block,
                                struct stream_progress *progress)
{
    cursor_take(&block, 8); /* its time */
    for (uint64_t left = cursor_uint(&block, 4); left && !block.failed; left--) {
        uint64_t writer = cursor_uint(&block, 8);

        progress->lost += count_missing(trace, writer, (uint32_t)cursor_uint(&block, 4), 0);
    }
    return !block.failed;
}

static bool is_named(struct cursor name, const char *text)
{
    return name.size == strlen(text) && !memcmp(name.bytes, text, name.size);
}

/* Returns false at the end, or at nonsense. `stream` fails if the object is not all there yet. */
static bool read_object(struct nettrace *trace, struct cursor *stream,
                        struct stream_progress *progress)
{
    uint64_t tag = cursor_uint(stream, 1);

    if (tag != TAG_BEGIN_OBJECT) {
        progress->is_whole = tag == TAG_END_OF_STREAM;
        return stream->failed;
    }
    cursor_take(stream, 10); /* two tags and two versions */

    uint64_t length = cursor_uint(stream, 4), size = TRACE_OBJECT_BYTES;
    struct cursor name = cursor_part(stream, length);

    cursor_take(stream, 1);
    if (!stream->failed && !is_named(name, "Trace")) {
        size = cursor_uint(stream, 4);
        cursor_take(stream, -(trace->offset + stream->at) % 4);
    }
    if (length > MAX_OBJECT_NAME_BYTES || size > MAX_NETTRACE_BLOCK_BYTES)
        return false;

    struct cursor block = cursor_part(stream, size);

    if (cursor_uint(stream, 1) != TAG_END_OBJECT)
        return stream->failed;
    if (is_named(name, "EventBlock") || is_named(name, "MetadataBlock"))
        return read_records(trace, block, is_named(name, "MetadataBlock"), progress);
    return !is_named(name, "SPBlock") || read_sequence_point(trace, block, progress);
}

static bool read_magic(struct cursor *stream)
{
    const uint8_t *magic = cursor_take(stream, sizeof(MAGIC) - 1);

    return !magic || !memcmp(magic, MAGIC, sizeof(MAGIC) - 1);
}

bool nettrace_feed(struct nettrace *trace, struct cursor bytes, struct stream_progress *progress)
{
    g_byte_array_append(trace->pending, bytes.bytes, (guint)bytes.size);

    struct cursor stream = cursor_over(trace->pending->data, trace->pending->len);
    size_t used = 0;

    while (cursor_left(&stream)) {
        if (!(trace->offset + used ? read_object(trace, &stream, progress) : read_magic(&stream)))
            return false;
        used = stream.failed ? used : stream.at;
    }
    trace->offset += used;
    g_byte_array_remove_range(trace->pending, 0, (guint)used);
    return true;
}
