#include "catalog.h"
#include "fit.h"
#include "format.h"
#include "human.h"
#include "live_table.h"
#include "support.h"

#include <jansson.h>

static struct profile *profile;
static struct catalog *catalog;

static void emit(struct event event)
{
    event_emit(catalog_sink(catalog), &event);
}

static void start(void)
{
    profile = profile_new(NULL);
    catalog = catalog_new(profile_sink(profile));
    emit((struct event){EVENT_SETTINGS, 7, 0, 1000, .settings.modes = MODE_ALLOC});
    emit((struct event){EVENT_PROCESS, 7, 0, 1000, .process = {"a.exe", "Mono"}});
}

static void finish(void)
{
    catalog_free(catalog);
    profile_free(profile);
}

TestSuite(report, .init = start, .fini = finish);

/* `frames` are from the root, with spaces between. */
static void allocate(const char *frames, const char *type, uint64_t bytes)
{
    g_auto(GStrv) names = g_strsplit(frames, " ", -1);
    struct event_alloc alloc = {catalog_intern(catalog, ID_TYPE, type), 0, bytes, bytes / 10, 1};

    for (char **name = names; *name; name++)
        alloc.stack =
            catalog_stack(catalog, alloc.stack, catalog_intern(catalog, ID_METHOD, *name));
    emit((struct event){EVENT_ALLOC, 7, 7, 2000, .alloc = alloc});
}

static char *written(const struct format *format, const char *metric)
{
    g_autoptr(Report) report = report_new(profile, SPELLING_COMPILED);
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);

    format->write(file, report, &(struct output_options){metric_named(metric), 10});
    fclose(file);
    return text;
}

static void drop_bounds(json_t *row)
{
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(row, next, key, value)
    {
        if (g_str_has_suffix(key, "_low") || g_str_has_suffix(key, "_high"))
            json_object_del(row, key);
    }
}

static void assert_json(const char *outer, const char *inner, const char *expected)
{
    g_autofree char *text = written(&json_format, "bytes");
    json_auto_t *root = json_loads(text, 0, NULL);
    json_t *value =
        inner ? json_object_get(json_object_get(root, outer), inner) : json_object_get(root, outer);

    for (size_t i = 0; i < json_array_size(value); i++)
        drop_bounds(json_array_get(value, i));

    char *compact = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

    assert_text(g_strdelimit(compact, "\"", '\''), expected);
}

Test(report, a_recursive_method_counts_once_for_each_stack)
{
    allocate("Main Walk Walk", "Node", 300);
    allocate("Main", "Node", 100);
    assert_json(
        "alloc", "methods",
        "[{'name':'Walk','self_bytes':300,'total_bytes':300,'self_count':30,'total_count':30},"
        "{'name':'Main','self_bytes':100,'total_bytes':400,'self_count':10,'total_count':40}]");
    assert_json("alloc", "types", "[{'name':'Node','count':40,'bytes':400,'samples':2}]");
}

Test(report, two_ids_that_get_one_name_are_one_line)
{
    uint32_t late = catalog_reserve(catalog, ID_METHOD);

    allocate("Main", "Node", 100);
    emit((struct event){EVENT_ALLOC, 7, 7, 2000,
                        .alloc = {1, catalog_stack(catalog, 0, late), 50, 5}});
    assert_text(written(&folded_format, "bytes"), "Main;Node 100\n[unknown];Node 50\n");
    catalog_name(catalog, ID_METHOD, late, "Main");
    assert_text(written(&folded_format, "bytes"), "Main;Node 150\n");
    assert_text(written(&folded_format, "objects"), "Main;Node 15\n");
}

Test(report, names_cannot_break_a_folded_line)
{
    allocate("A;B\n", "T\x1b", 10);
    assert_text(written(&folded_format, "bytes"), "A:B\\x0a;T\\x1b 10\n");
    allocate("A", "Ends in 5", 20);
    assert_text(written(&folded_format, "bytes"), "A;Ends in_5 20\nA:B\\x0a;T\\x1b 10\n");
}

Test(report, sums_stop_at_the_largest_number_that_json_can_hold)
{
    allocate("A", "T", UINT64_MAX);
    allocate("B", "T", UINT64_MAX);
    assert_json("alloc", "bytes", "9223372036854775807");
}

Test(report, too_few_samples_are_warned_of_unless_every_object_was_seen)
{
    emit((struct event){EVENT_END});
    allocate("A", "Large", 10);
    assert_json("warnings", NULL, "[]");
    allocate("A", "Small", 4096);

    g_autoptr(Report) report = report_new(profile, SPELLING_COMPILED);

    cr_assert(report->warnings->len == 1 &&
              strstr(report->warnings->pdata[0], "For ±10%, record about"));
}

static void step(uint64_t time, enum gc_step gc_step, uint32_t generation)
{
    emit((struct event){EVENT_GC, 7, 7, 1000 + time, .gc = {gc_step, generation}});
}

Test(report, a_concurrent_collection_gets_its_part_of_both_its_pauses)
{
    step(100, GC_PAUSE_BEGIN, 1);
    step(105, GC_COLLECTION_BEGIN, 0);
    step(130, GC_COLLECTION_END, 0);
    step(131, GC_COLLECTION_BEGIN, 1);
    step(140, GC_PAUSE_END, 0);
    step(200, GC_PAUSE_BEGIN, 0); /* not for a collection */
    step(203, GC_PAUSE_END, 0);
    step(300, GC_PAUSE_BEGIN, 1);
    step(345, GC_COLLECTION_END, 1);
    step(350, GC_PAUSE_END, 1);
    step(400, GC_COLLECTION_BEGIN, 1); /* outlasts the log */
    assert_json("gc", NULL,
                "[{'pid':7,'generation':0,'start_ns':100,'pause_ns':30},"
                "{'pid':7,'generation':1,'start_ns':130,'pause_ns':60},"
                "{'pid':7,'generation':1,'start_ns':400,'pause_ns':0}]");
    assert_json("pause_summary", "count", "3");
    assert_json("pause_summary", "total_ns", "93");
    assert_json("pause_summary", "max_ns", "50");
}

Test(report, a_background_collection_gets_the_pause_in_its_middle)
{
    step(50, GC_PAUSE_BEGIN, 0); /* not for a collection */
    step(57, GC_PAUSE_END, 0);
    step(100, GC_PAUSE_BEGIN, 0);
    step(102, GC_COLLECTION_BEGIN, 2);
    step(105, GC_COLLECTION_BEGIN, 1);
    step(130, GC_COLLECTION_END, 1);
    step(134, GC_PAUSE_END, 0);
    step(200, GC_PAUSE_BEGIN, 0);
    step(201, GC_COLLECTION_BEGIN, 0);
    step(218, GC_COLLECTION_END, 0);
    step(220, GC_PAUSE_END, 0);
    step(300, GC_PAUSE_BEGIN, 0);
    step(305, GC_PAUSE_END, 0);
    step(400, GC_COLLECTION_END, 2);
    assert_json("gc", NULL,
                "[{'pid':7,'generation':1,'start_ns':100,'pause_ns':30},"
                "{'pid':7,'generation':2,'start_ns':100,'pause_ns':9},"
                "{'pid':7,'generation':0,'start_ns':200,'pause_ns':20}]");
}

Test(report, collections_that_are_shed_still_count)
{
    for (uint64_t time = 100; time <= 10000000; time += 100) {
        step(time, GC_PAUSE_BEGIN, 0);
        step(time + 1, GC_COLLECTION_BEGIN, 0);
        step(time + 2, GC_COLLECTION_END, 0);
        step(time + 3, GC_PAUSE_END, 0);
    }
    profile_shed(profile);
    assert_json("gc", NULL, "[]");
    step(10000100, GC_COLLECTION_BEGIN, 1);
    profile_shed(profile);
    assert_json("gc", NULL, "[{'pid':7,'generation':1,'start_ns':10000100,'pause_ns':0}]");
    assert_json("pause_summary", "total_ns", "300000");

    g_autofree char *text = written(&text_format, "bytes");

    cr_assert(strstr(text, "100,001 (100,000 of gen 0, 1 of gen 1)"), "%s", text);
}

Test(report, samples_are_told_apart_only_by_the_labels_that_are_wanted)
{
    struct label_table *table =
        label_table_new(profile->recording.arena, profile->recording.names, 1U << LABEL_ROUTE);
    const struct event_labels sets[] = {{1, {"", "", "/cart", "a1"}},
                                        {2, {"", "", "/cart", "b2"}},
                                        {3, {"", "", "/pay", "c3"}},
                                        {4, {"", "", "", "d4"}}};
    uint32_t ids[G_N_ELEMENTS(sets)];

    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        label_table_define(table, &sets[i]);
        ids[i] = labels_of_event(
            table, &(struct event){EVENT_ALLOC, 7, (uint32_t)i, .labels = sets[i].id});
    }
    cr_assert(ids[0] == ids[1] && ids[1] != ids[2] && !ids[3]);
    cr_assert_str_eq(labels_at(table, labels_with_thread(table, ids[2], 9))->values[LABEL_ROUTE],
                     "/pay");
}

/* They refer to each other by name, which the compiler cannot check. */
Test(report, every_name_in_an_analysis_is_declared_once)
{
    for (const struct analysis *const *analysis = analyses; *analysis; analysis++) {
        for (const struct table_type *const *table = (*analysis)->tables; *table; table++)
            cr_assert(table_named((*table)->name) == *table &&
                          (!(*table)->metric || metric_named((*table)->metric)),
                      "%s", (*table)->name);
        for (const struct metric *metric = (*analysis)->metrics; metric && metric->name; metric++)
            cr_assert(metric_named(metric->name) == metric && table_named(metric->table) &&
                          (!metric->methods || table_named(metric->methods)),
                      "%s", metric->name);
    }
}

Test(report, every_listing_has_the_columns_that_it_names)
{
    emit(
        (struct event){EVENT_SETTINGS, 7, 0, 1000, .settings = {.modes = ALL_MODES, .cpu_hz = 99}});

    g_autoptr(Report) report = report_new(profile, SPELLING_COMPILED);

    cr_assert_gt(report->listings->len, 25);
    for (guint i = 0; i < report->listings->len; i++) {
        const struct listing *listing = row_at(report->listings, i);

        for (const struct listed *figure = listing->figures; figure->key; figure++)
            cr_assert(column_named(listing->type, figure->key), "%s: %s", listing->title,
                      figure->key);
        cr_assert(!listing->lines || column_named(listing->type, listing->lines), "%s",
                  listing->title);
    }
}

static void assert_fits(const char *table, unsigned columns, unsigned rows)
{
    g_autoptr(GRegex) colours = g_regex_new("\x1b\\[[0-9;]*m", 0, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(colours, table, -1, 0, "", 0, NULL);
    g_auto(GStrv) lines = g_strsplit(plain, "\n", -1);
    bool fits = g_strv_length(lines) <= rows + 1 && g_utf8_validate(plain, -1, NULL);

    for (char **line = lines; fits && *line; line++)
        fits = columns_of(*line) <= columns;
    if (!fits)
        cr_assert_fail("%u by %u:\n%s", columns, rows, plain);
}

Test(report, the_live_table_fits_any_terminal)
{
    struct live_summary *live_summary = live_summary_new(&profile->recording);

    allocate("Main 名前空間.とても長いクラスの名前.とても長いメソッドの名前",
             "Caf\u00e9.Cre\u0300me<\x1b[2J>", 3000);
    allocate("Main A.B.C.D", "T", 1000);
    profile_watch(profile, live_summary);
    for (unsigned columns = 0; columns < 160; columns++) {
        for (unsigned rows = 0; rows < 20; rows += 1 + columns % 3) {
            g_autofree char *table = live_table(live_summary, columns, rows);

            assert_fits(table, columns, rows);
        }
    }

    g_autofree char *table = live_table(live_summary, 40, 20);

    cr_assert(strstr(table, " 75.0% とても長いメソッドの名前\n") &&
              strstr(table, " 25.0% A.B.C.D\n"));
    cr_assert_eq(columns_of("名前e\u0300"), 5);
    live_summary_free(live_summary);
}

Test(report, numbers_for_people_have_three_digits)
{
    assert_text(g_strdup(human_bytes(999).text), "999 B");
    assert_text(g_strdup(human_bytes(1536).text), "1.50 KiB");
    assert_text(g_strdup(human_bytes(1023.9 * 1024).text), "1.00 MiB");
    assert_text(g_strdup(human_time(9996000).text), "10.0 ms");
    assert_text(g_strdup(human_count(UINT64_MAX).text), "18,446,744,073,709,551,615");
}
