#include "catalog.h"
#include "id_map.h"
#include "log_merge.h"
#include "log_reader.h"
#include "log_segments.h"
#include "log_writer.h"
#include "support.h"

#include <unistd.h>

#define SEGMENTS 200
#define NEW_NAMES 50 /* in each */

/* A consumer that knows nothing but what it has been told, and takes each definition once. */
struct listener {
    GHashTable *texts; /* kind << 32 | id -> what it stands for */
    GString *heard;
    uint32_t highest_id;
};

static const char *text_of(const struct listener *listener, enum id_kind kind, uint32_t id)
{
    const char *text =
        g_hash_table_lookup(listener->texts, GSIZE_TO_POINTER((uint64_t)kind << 32 | id));

    return text ? text : id ? "?" : "";
}

static char *spell(const struct listener *listener, const struct event *event)
{
    const struct event_location *at = &event->location;
    const char *const *labels = event->label_set.values;

    switch (event->kind) {
    case EVENT_MODULE:
        return g_strconcat(event->module.name, "/", event->module.build_id, event->module.pdb_id,
                           NULL);
    case EVENT_LOCATION:
        return g_strdup_printf("@%s%.0x+%u%s%s%s", text_of(listener, ID_MODULE, at->module),
                               at->token, at->offset, at->is_native ? " native" : "",
                               at->is_inlined ? " inlined" : "",
                               at->is_inferred ? " inferred" : "");
    case EVENT_STACK:
        return g_strconcat(text_of(listener, ID_STACK, event->stack.caller),
                           text_of(listener, ID_METHOD, event->stack.method),
                           text_of(listener, ID_LOCATION, event->stack.location), ";", NULL);
    case EVENT_LABELS:
        return g_strconcat(labels[LABEL_THREAD], labels[LABEL_WINDOW], labels[LABEL_ROUTE],
                           labels[LABEL_TRACE], NULL);
    default:
        return g_strdup(event->name.text);
    }
}

static void hear(void *consumer, const struct event *event)
{
    struct listener *listener = consumer;
    struct any_id id = event_defined_id(event);
    struct event_site site = event_site(event);

    if (id.kind != ID_KIND_COUNT) {
        if (!g_hash_table_insert(listener->texts, GSIZE_TO_POINTER((uint64_t)id.kind << 32 | id.id),
                                 spell(listener, event)))
            cr_assert_fail("an id was defined twice");
        listener->highest_id = MAX(listener->highest_id, id.id);
    } else if (event_is_activity(event)) {
        g_string_append_printf(
            listener->heard, "%s%s %s\n", text_of(listener, ID_STACK, site.stack),
            text_of(listener, ID_TYPE, site.type), text_of(listener, ID_LABELS, event->labels));
    } else if (event->kind == EVENT_THREAD_NAME) {
        g_string_append_printf(listener->heard, "%s\n", event->name.text);
    }
}

static struct listener segment, whole;

static struct event_sink listen_anew(struct listener *listener)
{
    if (listener->texts) {
        g_hash_table_unref(listener->texts);
        g_string_free(listener->heard, true);
    }
    *listener =
        (struct listener){g_hash_table_new_full(NULL, NULL, NULL, g_free), g_string_new("")};
    return (struct event_sink){hear, listener};
}

static void to_both(void *sinks, const struct event *event)
{
    event_emit(((struct event_sink *)sinks)[0], event);
    event_emit(((struct event_sink *)sinks)[1], event);
}

/* All of its ids are new. */
static struct event allocation(struct catalog *catalog, uint32_t caller, int number, GString *text)
{
    g_autofree char *name = g_strdup_printf("n%d", number);
    struct event_location location = {
        .module = catalog_module(catalog, &(struct event_module){0, 0, name, NULL, "pdb"}),
        .offset = (uint32_t)number};
    uint32_t stack = catalog_stack_at(catalog, caller, catalog_intern(catalog, ID_METHOD, name),
                                      catalog_location(catalog, &location));

    g_string_append_printf(text, "Main;%s@%s/pdb+%d;%s %s\n", name, name, number, name, name);
    return (struct event){
        EVENT_ALLOC, 1, 1, .alloc = {catalog_intern(catalog, ID_TYPE, name), stack, 8, 1, 1},
        .labels = catalog_labels(catalog, &(struct event_labels){.values[LABEL_TRACE] = name})};
}

Test(ids, those_of_a_part_are_used_again_and_never_mixed_up)
{
    struct id_map *map = id_map_new(listen_anew(&whole));
    g_autoptr(Catalog) catalog = catalog_new(id_map_sink(map));
    g_autoptr(GString) expected = g_string_new(""), held_text = g_string_new("");
    struct catalog *lasting = catalog_part_new(catalog);
    uint32_t method = catalog_intern(catalog, ID_METHOD, "Main");
    struct event held = allocation(lasting, catalog_stack(lasting, 0, method), 0, held_text);

    for (int i = 1; i <= SEGMENTS; i++) {
        struct catalog *part = catalog_part_new(catalog);
        struct event event = allocation(part, catalog_stack(part, 0, method), i, expected);
        struct event unnamed = {EVENT_ALLOC, .alloc.type = catalog_reserve(part, ID_TYPE)};

        cr_assert(event.alloc.stack <= 4 && unnamed.alloc.type <= 3);
        catalog_retire(part);
        event_emit(catalog_sink(catalog), &event);
        event_emit(catalog_sink(catalog), &unnamed);
        catalog_recycle(catalog);
        event_emit(catalog_sink(catalog), &held);
        g_string_append_printf(expected, "? \n%s", held_text->str);
    }
    cr_assert(!strcmp(whole.heard->str, expected->str));
    catalog_retire(lasting);
    id_map_free(map);
}

Test(ids, with_ever_new_names_each_segment_has_only_those_that_it_needs)
{
    g_autoptr(LogSegments) segments = log_segments_new(listen_anew(&segment));
    struct id_map *map = id_map_new(listen_anew(&whole));
    struct event_sink sinks[] = {log_segments_sink(segments), id_map_sink(map)};
    g_autoptr(Catalog) catalog = catalog_new((struct event_sink){to_both, sinks});
    g_autoptr(GString) all = g_string_new(""), held_text = g_string_new("");
    uint32_t root = catalog_stack(catalog, 0, catalog_intern(catalog, ID_METHOD, "Main"));
    struct event held = allocation(catalog, root, 0, held_text);

    event_emit(catalog_sink(catalog), &(struct event){EVENT_SETTINGS});
    for (int i = 0; i < SEGMENTS; i++) {
        g_autoptr(GString) expected = g_string_new("");

        for (int n = 1; n <= NEW_NAMES; n++) {
            struct event event = allocation(catalog, root, i * NEW_NAMES + n, expected);

            event_emit(catalog_sink(catalog), &event);
        }
        if (i % 7 == 6) {
            event_emit(catalog_sink(catalog), &held);
            g_string_append(expected, held_text->str);
        }
        cr_assert_str_eq(segment.heard->str, expected->str);
        cr_assert_leq(segment.highest_id, NEW_NAMES + 2);
        g_string_append(all, expected->str);
        log_segments_cut(segments, listen_anew(&segment), 0);
    }
    cr_assert(!strcmp(whole.heard->str, all->str));
    cr_assert_eq(allocation(catalog, root, 0, held_text).alloc.stack, held.alloc.stack);
    id_map_free(map);
}

Test(ids, a_name_that_comes_after_its_use_reaches_the_new_id)
{
    struct id_map *map = id_map_new(listen_anew(&whole));
    g_autoptr(Catalog) catalog = catalog_new(id_map_sink(map));

    catalog_intern(catalog, ID_TYPE, "Unused");

    uint32_t late = catalog_reserve(catalog, ID_TYPE);

    event_emit(catalog_sink(catalog), &(struct event){EVENT_ALLOC, .alloc = {late}});
    catalog_name(catalog, ID_TYPE, late, "Late");
    cr_assert_str_eq(text_of(&whole, ID_TYPE, 1), "Late");
    id_map_free(map);
}

Test(ids, of_too_many_threads_segments_forget_those_that_have_been_idle_the_longest)
{
    g_autoptr(LogSegments) segments = log_segments_new(listen_anew(&segment));
    struct event_sink sink = log_segments_sink(segments);

    for (uint32_t tid = 0; tid < 150000; tid++) {
        event_emit(sink,
                   &(struct event){EVENT_THREAD_NAME, 1, tid, .name.text = tid ? "new" : "old"});
        if (tid % 50000 == 49999)
            log_segments_cut(segments, listen_anew(&segment), 0);
    }
    event_emit(sink, &(struct event){EVENT_GC, 1, 0});
    event_emit(sink, &(struct event){EVENT_GC, 1, 50000});
    cr_assert_str_eq(segment.heard->str, " \nnew\n \n");
}

#define LOCATED                                                                                    \
    "Main@A b.dll/0123abcd6000001+7;Helper;Leaf@libc.so/ff+4096 native inlined inferred;"

/* What a kind needs to be written with its site. */
static void fill_in(struct event *event, int round)
{
    if (event->kind == EVENT_GC_CAUSE)
        event->cause.reason = "";
    else if (event->kind == EVENT_WINDOW_END)
        event->window.id = "";
    else if (event->kind == EVENT_SPAN)
        event->span.state = SPAN_SLEEP;
    else if (event->kind == EVENT_WAIT)
        event->wait.lock = (uint64_t)round % 2;
    else if (event_traits(event->kind)->type_at)
        event->alloc.count = 1;
}

/* Every kind of activity, with labels and locations, and then with neither. */
static void emit_activities(struct event_sink next, int rounds, GString *expected)
{
    g_autoptr(Catalog) catalog = catalog_new(next);
    struct event_sink sink = catalog_sink(catalog);
    struct event_location locations[] = {
        {0, catalog_module(catalog, &(struct event_module){0, 0, "A b.dll", "0123", "abcd"}),
         0x6000001, 7},
        {0, catalog_module(catalog, &(struct event_module){0, 0, "libc.so", "ff"}), 0, 4096, 0,
         true, true, true}};
    const char *methods[] = {"Main", "Helper", "Leaf"};
    uint32_t located = 0, plain = 0, type = catalog_intern(catalog, ID_TYPE, "T");
    uint32_t labels =
        catalog_labels(catalog, &(struct event_labels){0, {"t ", "w=", "/{é}%", "1"}});

    for (int i = 0; i < 3; i++) {
        uint32_t method = catalog_intern(catalog, ID_METHOD, methods[i]);

        plain = catalog_stack(catalog, plain, method);
        located = catalog_stack_at(catalog, located, method,
                                   i == 1 ? 0 : catalog_location(catalog, &locations[i / 2]));
    }
    event_emit(sink, &(struct event){EVENT_SETTINGS, .time_ns = 1});
    for (int round = 0; round < rounds; round++) {
        bool is_plain = round % 3 == 1;
        const char *frames = is_plain ? "Main;Helper;Leaf;" : LOCATED;
        const char *values = is_plain ? "" : "t w=/{é}%1";

        for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
            const struct event_traits *traits = event_traits(kind);
            struct event event = {kind, 1, 1, 1000, .labels = labels * !is_plain};

            if (!event_is_activity(&event) || kind == EVENT_CALL)
                continue;
            fill_in(&event, round);
            event_set_site(&event, (struct event_site){type, is_plain ? plain : located});
            event_emit(sink, &event);
            g_string_append_printf(expected, "%s%s %s\n", traits->stack_at ? frames : "",
                                   traits->type_at ? "T" : "", values);
        }
    }
    event_emit(sink, &(struct event){EVENT_END, .time_ns = 2000});
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *sorted_lines(const GString *text)
{
    g_auto(GStrv) lines = g_strsplit_set(text->str, "\n", -1);

    qsort(lines, g_strv_length(lines), sizeof(*lines), compare_texts);
    return g_strjoinv("\n", lines);
}

Test(ids, locations_and_labels_come_back_from_merged_logs_of_many_buffers)
{
    g_autoptr(GString) expected = g_string_new("");
    g_autoptr(Catalog) catalog = catalog_new(listen_anew(&whole));
    g_autoptr(LogMerge) merge = log_merge_new(catalog_sink(catalog));

    catalog_labels(catalog, &(struct event_labels){0}); /* so that its ids are not the files' */
    catalog_location(catalog, &(struct event_location){
                                  .module = catalog_module(catalog, &(struct event_module){0})});
    for (int log = 0; log < 2; log++) {
        int fd = file_holding("", 0);
        struct log_writer *writer = log_writer_new(fd, log);

        emit_activities(log_writer_sink(writer), 1000, expected);
        log_writer_free(writer);
        lseek(fd, 0, SEEK_SET);

        g_autoptr(LogReader) reader = log_reader_open(fdopen(fd, "r"), "test", NULL);

        cr_assert(
            log_reader_read(reader, &(struct log_options){catalog, log_merge_next(merge)}, NULL));
    }

    g_autofree char *written = sorted_lines(expected), *read = sorted_lines(whole.heard);

    cr_assert(!strcmp(read, written));
}

Test(ids, a_stored_log_of_version_2_keeps_its_locations_and_labels)
{
    g_autoptr(Catalog) catalog = catalog_new(listen_anew(&whole));
    g_autoptr(LogReader) reader =
        log_reader_open(fopen(TEST_LOGS "/version-2.mlpd.gz", "re"), "test", NULL);

    cr_assert(log_reader_read(reader, &(struct log_options){catalog, catalog_sink(catalog)}, NULL));
    cr_assert(strstr(whole.heard->str,
                     "App.Refuse@EveryMode.exe/00112233445566778899aabbccddeeff"
                     "ffeeddccbbaa99887766554433221100010203046000001+10 inlined;"
                     "Refused GET /orders/{id}4bf92f3577b34da6a3ce929d0e0e4736\n"));
}
