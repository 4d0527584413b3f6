#include "catalog.h"
#include "format.h"
#include "human.h"
#include "support.h"

#include <jansson.h>

static struct profile *profile;
static struct catalog *catalog;

static void emit(struct event event)
{
    event_emit(profile_sink(profile), &event);
}

static void start(void)
{
    profile = profile_new(NULL);
    catalog = catalog_new(profile_sink(profile));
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
    struct event_alloc alloc = {catalog_intern(catalog, NAME_OF_TYPE, type), 0, bytes, bytes / 10,
                                1};

    for (char **name = names; *name; name++)
        alloc.stack =
            catalog_stack(catalog, alloc.stack, catalog_intern(catalog, NAME_OF_METHOD, *name));
    emit((struct event){EVENT_ALLOC, 7, 7, 2000, .alloc = alloc});
}

static char *written(const struct format *format, enum metric metric)
{
    g_autoptr(Report) report = report_new(profile);
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);

    format->write(file, report, &(struct output_options){metric, 10});
    fclose(file);
    return text;
}

static void assert_json(const char *outer, const char *inner, const char *expected)
{
    g_autofree char *text = written(&json_format, METRIC_BYTES);
    json_auto_t *root = json_loads(text, 0, NULL);
    json_t *value = json_object_get(root, outer);
    char *compact =
        json_dumps(inner ? json_object_get(value, inner) : value, JSON_COMPACT | JSON_ENCODE_ANY);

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
    uint32_t late = catalog_reserve(catalog, NAME_OF_METHOD);

    allocate("Main", "Node", 100);
    emit((struct event){EVENT_ALLOC, 7, 7, 2000,
                        .alloc = {1, catalog_stack(catalog, 0, late), 50, 5}});
    assert_text(written(&folded_format, METRIC_BYTES), "Main;Node 100\n[unknown];Node 50\n");
    catalog_name(catalog, NAME_OF_METHOD, late, "Main");
    assert_text(written(&folded_format, METRIC_BYTES), "Main;Node 150\n");
    assert_text(written(&folded_format, METRIC_OBJECTS), "Main;Node 15\n");
}

Test(report, names_cannot_break_a_folded_line)
{
    allocate("A;B\n", "T\x1b", 10);
    assert_text(written(&folded_format, METRIC_BYTES), "A:B\\x0a;T\\x1b 10\n");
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

    g_autoptr(Report) report = report_new(profile);

    cr_assert(report->warnings->len == 1 && strstr(report->warnings->pdata[0], "only 2 samples"));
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

    g_autoptr(Report) report = report_new(profile);

    cr_assert(report->gc.pauses == 3 && report->gc.total_pause_ns == 93);
    cr_assert_eq(report->gc.longest_pause_ns, 50);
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

Test(report, numbers_for_people_have_three_digits)
{
    assert_text(g_strdup(human_bytes(999).text), "999 B");
    assert_text(g_strdup(human_bytes(1536).text), "1.50 KiB");
    assert_text(g_strdup(human_bytes(1023.9 * 1024).text), "1.00 MiB");
    assert_text(g_strdup(human_time(9996000).text), "10.0 ms");
    assert_text(g_strdup(human_count(UINT64_MAX).text), "18,446,744,073,709,551,615");
}
