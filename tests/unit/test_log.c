#include "buffer_sum.h"
#include "catalog.h"
#include "format.h"
#include "log_reader.h"
#include "log_writer.h"
#include "mlpd.h"
#include "runtime.h"
#include "sample_spool.h"
#include "support.h"

#include <unistd.h>

/* One of each kind that --gc, --lifetime, --jit and --exceptions add, for an allocation. */
static void emit_costs(struct event_sink sink, struct event event, int number)
{
    struct event_alloc objects = event.alloc;
    struct event_outcome outcome = {objects, number % OUTCOME_COUNT, number % 3 == 0, 1,
                                    (uint64_t)number << 20};

    outcome.objects.count %= 1024; /* so that sums of ages are exact in any order */
    event.kind = EVENT_LARGE;
    event_emit(sink, &event);
    event_emit(sink, &(struct event){EVENT_THROW, event.pid, event.tid, event.time_ns,
                                     .alloc = {objects.type, objects.stack, 0, 2, 2}});
    event_emit(sink, &(struct event){EVENT_JIT, event.pid, event.tid, event.time_ns,
                                     .jit = {objects.stack, 1234}});
    event_emit(sink,
               &(struct event){EVENT_OUTCOME, event.pid, 100, event.time_ns, .outcome = outcome});
    event_emit(sink, &(struct event){EVENT_GC_CAUSE, 7, 100, event.time_ns + 1,
                                     .cause = {1, objects.stack, "why = 100%"}});
    event_emit(sink, &(struct event){EVENT_HEAP_SIZE, 7, 100, event.time_ns + 2,
                                     .heap_bytes = objects.bytes});
}

static void emit_threads(struct event_sink sink, struct event event, int number)
{
    struct event_alloc objects = event.alloc;
    struct event_span span = {number % (SPAN_CORE + 1), .ns = 900, .is_continued = number % 5 == 0};

    if (span.state == SPAN_RUNNING || span.state == SPAN_CORE)
        span.cpu = number % 3;
    if (span.state == SPAN_CORE)
        span.busy_ns = 700;
    else if (span.state >= SPAN_LOCK)
        span = (struct event_span){span.state, .ns = 800, .stack = objects.stack,
                                   .waker = number % 2 * 101};
    event_emit(sink,
               &(struct event){EVENT_SPAN, event.pid, event.tid, event.time_ns, .span = span});
    event_emit(sink, &(struct event){EVENT_WAIT, event.pid, event.tid, event.time_ns,
                                     .wait = {objects.type, objects.stack, .ns = 500}});
}

/* A ring, whose first object has its references in two parts. */
static void emit_snapshot(struct event_sink sink, uint64_t time, bool is_partial)
{
    event_emit(sink, &(struct event){EVENT_SNAPSHOT_BEGIN, 7, 0, time});
    for (uint32_t i = 0; i <= 20; i++) {
        uint64_t address = 8 * (uint64_t)MAX(i, 1), next = address % 160 + 8;

        event_emit(sink,
                   &(struct event){EVENT_SNAPSHOT_OBJECT, 7, 0, time,
                                   .object = {address, i == 1 ? 0 : 24, 1 + i % 3, 1, &next}});
    }
    event_emit(sink, &(struct event){EVENT_SNAPSHOT_ROOT, 7, 0, time,
                                     .root = {16, ROOT_STATIC, "ab:end"}});
    event_emit(sink,
               &(struct event){EVENT_SNAPSHOT_END, 7, 0, time, .snapshot.is_partial = is_partial});
}

/* Seeded events of every kind, for two processes, with enough of them to fill buffers. */
static void emit_recording(struct event_sink next, int allocations)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    g_autoptr(Catalog) catalog = catalog_new(next);
    struct event_sink sink = catalog_sink(catalog);
    uint32_t late = catalog_reserve(catalog, ID_METHOD);
    uint64_t time = 1000;

    event_emit(sink, &(struct event){
                         EVENT_SETTINGS, 7, 0, time,
                         .settings = {1, 0.5,
                                      ALL_MODES & ~(MODE_EXACT | MODE_CPU | MODE_CALLS | MODE_USDT),
                                      true}});
    for (uint32_t pid = 7; pid <= 8; pid++)
        event_emit(sink,
                   &(struct event){EVENT_PROCESS, pid, 0, time, .process = {"a b%=é", "M 1"}});
    for (int i = 0; i < allocations; i++) {
        g_autofree char *type = g_strdup_printf("Type<%d>\xff", g_rand_int_range(random, 0, 30));
        struct event event = {EVENT_ALLOC, 7 + i % 2, 100 + i % 3, time += 1000};

        event.alloc = (struct event_alloc){
            catalog_intern(catalog, ID_TYPE, type), catalog_stack(catalog, STACK_EMPTY, late),
            (uint64_t)g_rand_int(random) << 8, g_rand_int(random), 3};
        for (int depth = g_rand_int_range(random, 0, 20); depth; depth--) {
            g_autofree char *name = g_strdup_printf("A.B%d", g_rand_int_range(random, 0, 200));

            event.alloc.stack =
                catalog_stack(catalog, event.alloc.stack, catalog_intern(catalog, ID_METHOD, name));
        }
        event_emit(sink, &(struct event){EVENT_WINDOW, event.pid, event.tid, time,
                                         .window = {i % 5 ? type : "", 1 + i / 2, time}});
        if (i % 4)
            event.error = (struct event_error){{(int8_t)i, -7, 100}, i % 4 * 20, i % 8 == 1};
        event_emit(sink, &event);
        event_emit(sink, &(struct event){EVENT_GC, 7, 100 + i / 4 % 2, time, .gc = {i % 4, 1}});
        if (i % 29 < 2)
            emit_costs(sink, event, i);
        if (i % 13 == 0)
            emit_threads(sink, event, i);
        if (i % (allocations / 3) == 2)
            event_emit(sink, &(struct event){EVENT_PROGRESS, 0, 0, time, .progress = {5, 4, 3, 9}});
    }
    for (int i = 0; i < 3; i++)
        emit_snapshot(sink, ++time, i == 1);
    catalog_name(catalog, ID_METHOD, late, "Named.Late");
    event_emit(sink, &(struct event){EVENT_THREAD_NAME, 7, 100, .name.text = "worker"});
    event_emit(sink, &(struct event){EVENT_WARNING, 0, 0, time, .warning = "100% = trouble"});
    event_emit(sink, &(struct event){EVENT_WINDOW_COUNT, 8, 0, time, .windows = {4321, time}});
    event_emit(sink, &(struct event){EVENT_COMMAND_EXIT, 0, 0, time, .command_exit = 130});
    event_emit(sink, &(struct event){EVENT_END, 0, 0, time});
}

static GByteArray *written_as(int allocations, bool is_compressed)
{
    int fd = file_holding("", 0);
    g_autoptr(LogWriter) writer = log_writer_new(fd, is_compressed);

    emit_recording(log_writer_sink(writer), allocations);

    GByteArray *bytes = contents_of_fd(fd);

    close(fd);
    return bytes;
}

static GByteArray *written_log(int allocations)
{
    return written_as(allocations, false);
}

static struct profile *new_profile(void)
{
    struct profile *profile = profile_new(NULL);

    profile_follow_activity(profile);
    profile->recording.keeps_facts = true;
    return profile;
}

static struct profile *read_log(const GByteArray *bytes, size_t size, GError **error)
{
    g_autoptr(Profile) profile = new_profile();
    FILE *file = fdopen(file_holding(bytes->data, size), "r");

    rewind(file);

    g_autoptr(LogReader) reader = log_reader_open(file, "test", error);
    g_autoptr(Catalog) catalog = catalog_new(profile_sink(profile));
    struct log_options options = {catalog, catalog_sink(catalog), runtime_respell_mono_method};

    return reader && log_reader_read(reader, &options, error) ? g_steal_pointer(&profile) : NULL;
}

/* Its facts are in the order of their ids, which a log numbers anew. So only the sanitizers judge
 * it. */
static void write_page_with_facts(struct profile *profile)
{
    g_autoptr(Report) report = report_new(profile, html_format.spelling);
    FILE *nowhere = fopen("/dev/null", "we");

    profile_break_down(profile, report);
    html_format.write(nowhere, report, &(struct output_options){METRIC_DEFAULT, 10});
    fclose(nowhere);
}

/* All but the binary ones. */
static char *in_every_format(struct profile *profile)
{
    const struct output_options options = {METRIC_DEFAULT, 10, true, .samples = sample_spool_new()};
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);

    for (int spelling = 0; spelling < SPELLING_COUNT; spelling++) {
        g_autoptr(Report) report = report_new(profile, spelling);

        for (const struct format *const *format = formats; *format; format++) {
            if ((int)(*format)->spelling == spelling && !(*format)->is_binary)
                (*format)->write(file, report, &options);
        }
    }
    fclose(file);
    sample_spool_free(options.samples);
    return text;
}

Test(log, reading_gives_the_report_that_the_events_gave)
{
    g_autoptr(Profile) direct = new_profile();
    g_autoptr(GByteArray) bytes = written_log(30000);
    g_autoptr(Profile) read = read_log(bytes, bytes->len, NULL);

    emit_recording(profile_sink(direct), 30000);

    g_autofree char *expected = in_every_format(direct), *actual = in_every_format(read);

    write_page_with_facts(read);
    cr_assert(!strcmp(actual, expected));
    cr_assert(strstr(actual, "a b%=é (8);Named.Late;A.B") && strstr(actual, "100% = trouble"));
    cr_assert(strstr(actual, "in 20 objects; PARTIAL") && strstr(actual, "\"references\": 21,") &&
              strstr(actual, "%  ab:end"));
    cr_assert(strstr(actual, "why = 100%") && strstr(actual, "Still alive, by where"));
    cr_assert(strstr(actual, "Who woke whom") && strstr(actual, "2,308 waits for locks"));
    cr_assert(read->recording.is_complete && read->recording.command_exit == 130);
    cr_assert_eq(read->recording.progress.lost, 15);
}

Test(log, compressed_it_gives_the_same)
{
    g_autoptr(GByteArray) plain = written_log(10000), compressed = written_as(10000, true);
    g_autoptr(Profile) one = read_log(plain, plain->len, NULL);
    g_autoptr(Profile) other = read_log(compressed, compressed->len, NULL);
    g_autofree char *expected = in_every_format(one), *actual = in_every_format(other);

    cr_assert(!strcmp(actual, expected) && strstr(actual, "Windows      4,321"));
    cr_assert(other->recording.is_complete && compressed->len < plain->len / 2);
}

static void assert_any_cut_opens(const GByteArray *bytes, uint64_t all_samples, int whole_cuts)
{
    uint64_t samples = 0;

    for (size_t size = 1; size < bytes->len; size++) {
        g_autoptr(Profile) profile = read_log(bytes, size, NULL);
        g_autoptr(Report) report = profile ? report_new(profile, SPELLING_COMPILED) : NULL;

        if (!report || report_sites(report, "bytes")->total.samples < samples)
            cr_assert_fail("at %zu bytes", size);
        samples = report_sites(report, "bytes")->total.samples;
        whole_cuts -= profile->recording.is_complete;
    }
    cr_assert(samples == all_samples && !whole_cuts);
}

Test(log, cut_at_any_byte_it_gives_its_whole_buffers_and_is_not_complete)
{
    g_autoptr(GByteArray) plain = written_log(12), compressed = written_as(12, true);

    assert_any_cut_opens(plain, UINT64_C(12) * 3, 0);
    assert_any_cut_opens(compressed, UINT64_C(12) * 3, 0);
}

static GByteArray *known_log(int version)
{
    g_autofree char *path = g_strdup_printf(TEST_LOGS "/mono/known-v%d.mlpd", version);

    return contents_of(path);
}

/* It has no end mark, so a cut between two of its four buffers cannot be seen. */
Test(log, so_does_one_of_monos)
{
    g_autoptr(GByteArray) bytes = known_log(17);

    assert_any_cut_opens(bytes, 110, 3);
}

Test(log, compressed_and_damaged_it_is_never_taken_for_complete_unless_it_is_the_same)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    g_autoptr(GByteArray) whole = written_as(12, true);
    g_autoptr(Profile) undamaged = read_log(whole, whole->len, NULL);
    g_autofree char *expected = in_every_format(undamaged);

    for (int round = 0; round < 300; round++) {
        g_autoptr(GByteArray) bytes =
            g_byte_array_append(g_byte_array_new(), whole->data, whole->len);

        damage(random, bytes, 0, bytes->len, 1);

        g_autoptr(Profile) profile = read_log(bytes, bytes->len, NULL);
        g_autofree char *text = profile ? in_every_format(profile) : NULL;

        if (text && profile->recording.is_complete && strcmp(text, expected) != 0)
            cr_assert_fail("in round %d", round);
    }
}

static const char *damage_in(const struct profile *profile, const GError *error)
{
    const GPtrArray *gaps = profile ? profile->recording.gaps : NULL;
    const char *text = gaps && gaps->len ? gaps->pdata[0] : error ? error->message : "";

    return strstr(text, "damaged") ? strstr(text, "damaged") : text;
}

static bool names_offset(const char *text, uint64_t offset, bool *is_exact)
{
    char *end = NULL;
    uint64_t first = strtoull(text + strcspn(text, "0123456789"), &end, 10);
    uint64_t last = strtoull(end + strcspn(end, "0123456789"), NULL, 10);

    *is_exact = g_str_has_prefix(text, "damaged at offset");
    if (g_str_has_prefix(text, "damaged between"))
        return first <= offset && offset < last;
    return *is_exact ? first == offset
                     : g_str_has_prefix(text, "damaged at or before") && offset <= first;
}

/* Flips each byte near both ends, and some between. Returns the share placed to the byte. */
static double flip_bytes(GByteArray *bytes, guint first)
{
    guint exact = 0, count = 0;

    for (guint at = first; at < bytes->len; at += at < 200 || at + 100 > bytes->len ? 1 : 11) {
        uint8_t mask = at % 2 ? 0xff : 1U << at / 2 % 8;
        g_autoptr(GError) error = NULL;
        bool is_exact = false;

        bytes->data[at] ^= mask;

        g_autoptr(Profile) profile = read_log(bytes, bytes->len, &error);
        const char *text = damage_in(profile, error);

        bytes->data[at] ^= mask;
        /* Deflate has bits that mean nothing, and then gzip's own CRC still holds. */
        if (first && profile && profile->recording.is_complete)
            continue;
        cr_expect(names_offset(text, at, &is_exact), "at %u of %u: %s", at, bytes->len, text);
        exact += is_exact;
        count++;
    }
    return (double)exact / count;
}

Test(log, closed_and_with_any_byte_flipped_it_gives_the_offset)
{
    const guint gzip_header_bytes = 10;
    g_autoptr(GByteArray) plain = written_log(12), compressed = written_as(12, true);

    cr_assert_gt(flip_bytes(plain, 0), 0.85);
    flip_bytes(compressed, gzip_header_bytes);
}

/* Gives the buffers of a log of ours their sums again, so that changes reach the decoder. */
static void seal_again(GByteArray *bytes)
{
    const uint32_t magic = htole32(MLPD_BUFFER_MAGIC);
    uint8_t *start = memmem(bytes->data, bytes->len, &magic, sizeof(magic));

    for (uint8_t *end = bytes->data + bytes->len; start;) {
        uint8_t *sum = memmem(start, end - start, BUFFER_SUM_LABEL, sizeof(BUFFER_SUM_LABEL) - 1);
        size_t size = sum ? sum - start + BUFFER_SUM_RECORD_BYTES : 0;

        if (!sum || size > (size_t)(end - start))
            return;
        sum_put(start, size, size - SUM_BYTES);
        start += size;
    }
}

Test(log, whatever_its_damage_it_gives_a_report_or_an_error)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int reports = 0;

    for (int round = 0; round < 700; round++) {
        g_autoptr(GByteArray) bytes = round % 2 ? written_log(12) : known_log(13 + round / 2 % 5);
        g_autoptr(GError) error = NULL;

        damage(random, bytes, 0, bytes->len, 1 + round % 20);
        seal_again(bytes);

        g_autoptr(Profile) profile = read_log(bytes, bytes->len, &error);
        g_autofree char *text = profile ? in_every_format(profile) : NULL;

        if (text ? !g_utf8_validate(text, -1, NULL) || strchr(text, '\x1b') : !error)
            cr_assert_fail("in round %d", round);
        reports += text != NULL;
    }
    cr_assert_gt(reports, 500);
}

static void overwrite(GByteArray *bytes, const char *old, const char *new)
{
    uint8_t *at = memmem(bytes->data, bytes->len, old, strlen(old));

    for (size_t i = 0; new[i]; i++)
        at[i] = (uint8_t) new[i];
    seal_again(bytes);
}

Test(log, kinds_and_keys_from_a_later_release_are_passed_over)
{
    g_autoptr(GByteArray) bytes = written_log(12);

    overwrite(bytes, "ab:warning", "ab:novelty");
    overwrite(bytes, "launch=", "lunchy=");

    g_autoptr(Profile) profile = read_log(bytes, bytes->len, NULL);

    cr_assert(profile->recording.is_complete);
    cr_assert_eq(profile->recording.warnings->len, 0);
}

Test(log, a_later_version_is_refused)
{
    g_autoptr(GByteArray) bytes = written_log(12);
    g_autoptr(GError) error = NULL;

    overwrite(bytes, "version=2", "version=9");
    cr_assert_null(read_log(bytes, bytes->len, &error));
    cr_assert(strstr(error->message, "newer allocbpf"));
}
