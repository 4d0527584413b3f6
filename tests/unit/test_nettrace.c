/* Streams that are put together here from the format's description. The live tests read real ones.
 */
#include "coreclr/nettrace.h"
#include "support.h"

static GByteArray *stream, *block;
static GString *heard;

static void put(GByteArray *bytes, uint64_t number, guint size)
{
    g_byte_array_append(bytes, (const uint8_t *)&number, size);
}

static void put_text(GByteArray *bytes, const char *text)
{
    do
        put(bytes, (uint8_t)*text, 2);
    while (*text++);
}

static void put_leb(uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        put(block, number | 0x80, 1);
    put(block, number, 1);
}

static void begin_records(void)
{
    put(block, 20 | 1 << 16, 4); /* the header's size, and that records are compressed */
    put(block, 0, 8);
    put(block, 0, 8);
}

static void end_block(const char *name)
{
    put(stream, 0x010505, 3);
    put(stream, 0, 8);
    put(stream, strlen(name), 4);
    g_byte_array_append(stream, (const uint8_t *)name, (guint)strlen(name));
    put(stream, 6, 1);
    put(stream, block->len, 4);
    put(stream, 0, -stream->len % 4);
    g_byte_array_append(stream, block->data, block->len);
    put(stream, 6, 1);
    g_byte_array_set_size(block, 0);
}

static void add_kind(uint32_t id, const char *provider, const char *name, uint32_t type)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();

    put(payload, id, 4);
    put_text(payload, provider);
    put(payload, id, 4);
    put_text(payload, name);
    put(payload, 0, 8);
    put(payload, 0, 8);
    put(payload, type != 0, 4);
    put(payload, type, type ? 4 : 0);
    put(block, 128, 2); /* only a size, and no time */
    put_leb(payload->len);
    g_byte_array_append(block, payload->data, payload->len);
}

/* On thread 300, after `dropped` of its events. */
static void add_event(uint32_t kind, uint32_t dropped, bool is_sorted, const char *payload,
                      guint size)
{
    const uint64_t fields[] = {kind, dropped, 300, 0, 300, 1000, size};

    put(block, 1 | 2 | 4 | 128 | (is_sorted ? 64 : 0), 1);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        put_leb(fields[i]);
    g_byte_array_append(block, (const uint8_t *)payload, size);
}

static void start(void)
{
    stream = g_byte_array_new();
    block = g_byte_array_new();
    heard = g_string_new(NULL);
    g_byte_array_append(stream, (const uint8_t *)"Nettrace\x14\0\0\0!FastSerialization.1", 32);
    begin_records();
    add_kind(1, "Ours", "Short", 7);
    add_kind(2, "Ours", "Text", 18);
    add_kind(3, "Ours", "Bare", 0);
    add_kind(4, "Theirs", "Bare", 0);
    add_kind(5, "Ours", "Long", 12);
    end_block("MetadataBlock");
    begin_records();
    add_event(1, 0, true, "\xfe\xff", 2);
    add_event(2, 0, true, "a\0\x3d\xd8\x00\xde\x3d\xd8\0", 10);
    add_event(4, 2, false, "", 0);
    add_event(3, 0, false, "", 0);
    add_event(5, 0, false, "\xff\xff\xff\xff\xff\xff\xff\xff", 8);
    add_event(5, 0, false, "cut", 3);
    end_block("EventBlock");
    put(block, 0, 8);
    put(block, 1, 4);
    put(block, 300, 8);
    put(block, 11, 4); /* the thread has numbered 11, and sent 6 */
    end_block("SPBlock");
    put(stream, 1, 1);
}

static void finish(void)
{
    g_byte_array_unref(stream);
    g_byte_array_unref(block);
    g_string_free(heard, true);
}

TestSuite(nettrace, .init = start, .fini = finish);

static void hear(void *unused, const struct program_event *event)
{
    (void)unused;
    g_string_append_printf(heard, "%u %d %s(%s) ", event->own_tid, (int)event->time_ns, event->name,
                           event->argument ? event->argument : "none");
}

static struct stream_progress feed(const GByteArray *bytes, size_t piece)
{
    struct nettrace *trace = nettrace_new("Ours", (struct program_event_sink){hear});
    struct stream_progress progress = {0};

    g_string_truncate(heard, 0);
    for (size_t at = 0; at < bytes->len; at += piece) {
        if (!nettrace_feed(trace, cursor_over(bytes->data + at, MIN(piece, bytes->len - at)),
                           &progress))
            break;
    }
    nettrace_free(trace);
    return progress;
}

Test(nettrace, in_pieces_of_any_size_it_gives_the_providers_events_and_counts_the_dropped)
{
    for (size_t piece = 1; piece <= stream->len; piece++) {
        struct stream_progress progress = feed(stream, piece);

        cr_assert_str_eq(heard->str, "300 1000 Short(-2) 300 2000 Text(a😀\xef\xbf\xbd) "
                                     "300 4000 Bare(none) 300 5000 Long(18446744073709551615) "
                                     "300 6000 Long(none) ");
        cr_assert(progress.is_whole && progress.lost == 5 && progress.sorted_ns == 2000);
    }
}

Test(nettrace, cut_at_any_byte_it_is_not_whole)
{
    while (stream->len) {
        g_byte_array_set_size(stream, stream->len - 1);
        cr_assert(!feed(stream, 100).is_whole, "at %u bytes", stream->len);
    }
}

Test(nettrace, whatever_its_damage_it_gives_text)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    int with_events = 0;

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GByteArray) bytes =
            g_byte_array_append(g_byte_array_new(), stream->data, stream->len);

        damage(random, bytes, 32, bytes->len, 1 + round % 6);
        feed(bytes, 1 + round % 300);
        if (!g_utf8_validate(heard->str, -1, NULL))
            cr_assert_fail("in round %d", round);
        with_events += heard->len > 0;
    }
    cr_assert_gt(with_events, 1000);
}
