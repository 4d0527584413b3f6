/* From marks and objects to the verdict. */
#include "exact/window_merge.h"
#include "profile.h"
#include "registry.h"
#include "support.h"

#define PID 7
#define THREADS 3

static struct rules rules;
static struct profile *profile;
static struct catalog *catalog;
static struct windows *windows;
static struct mark_overhead *overhead;

static void emit(struct event event)
{
    event_emit(profile_sink(profile), &event);
}

static void start(void)
{
    profile = profile_new(&rules);
    catalog = catalog_new(profile_sink(profile));
    windows =
        windows_new(&(struct windows_options){PID, catalog_sink(catalog), SCOPE_ASYNC, REACH_ALL});
    overhead = mark_overhead_new(windows, catalog, "Library.", true);
    emit((struct event){EVENT_SETTINGS, .settings.modes = MODE_ALLOC | MODE_EXACT | MODE_WINDOW});
    emit((struct event){EVENT_PROCESS, PID, 0, 1000, .process = {"a", "b"}});
}

static void finish(void)
{
    mark_overhead_free(overhead);
    windows_free(windows);
    catalog_free(catalog);
    profile_free(profile);
}

TestSuite(windows, .init = start, .fini = finish);

static struct object object_in(const char *method, uint32_t thread, uint64_t time_ns)
{
    uint32_t stack =
        catalog_stack(catalog, STACK_EMPTY, catalog_intern(catalog, ID_METHOD, method));

    return (struct object){time_ns, 8,      catalog_intern(catalog, ID_TYPE, "T"),
                           stack,   thread, thread};
}

/* A capital begins a window of that kind and id, and its small letter ends one. A dot is an object,
 * ! one of the library's, = one of a test framework's, and ? one without its callers. Each takes a
 * microsecond. */
static void play(const char *script)
{
    for (uint64_t time_ns = 1000; *script; script++, time_ns += 1000) {
        const char id[] = {g_ascii_toupper(*script), '\0'};
        struct object object = object_in(*script == '!'   ? "Library.Write"
                                         : *script == '?' ? NAME_TRUNCATED
                                         : *script == '=' ? "Xunit.Assert.Equal"
                                                          : "Handle",
                                         1, time_ns);

        if (g_ascii_isalpha(*script))
            mark_overhead_add_mark(
                overhead, &(struct mark){time_ns, 1, (uint32_t)id[0], *script == id[0], id});
        else
            mark_overhead_add_object(overhead, &object);
    }
}

static struct report *closed(void)
{
    mark_overhead_finish(overhead);
    windows_flush(windows, true);
    emit((struct event){EVENT_END});
    return report_new(profile, SPELLING_COMPILED);
}

static char *allocating(void)
{
    g_autoptr(Report) report = closed();
    const struct table_type *type = table_named("windows");
    const GArray *rows = report_rows(report, type);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < rows->len; i++)
        g_string_append_printf(text, "%s=%d ",
                               cell_of(column_named(type, "id"), row_at(rows, i)).text,
                               (int)cell_of(column_named(type, "count"), row_at(rows, i)).number);
    return g_string_free(text, false);
}

Test(windows, an_end_closes_its_own_kind_and_one_without_a_beginning_nothing)
{
    play(".a.A.B..a...b.Cc.");
    assert_text(allocating(), "A=1 B=5 ");
}

Test(windows, the_marks_own_objects_are_dropped)
{
    play("A!.!aB!=b");
    assert_text(allocating(), "A=1 ");
}

Test(windows, a_truncated_stack_is_the_librarys_only_just_before_one_of_its_own)
{
    play("A?!aB?.bC?"
         "?!cD?dE?");
    assert_text(allocating(), "B=2 C=1 D=1 E=1 ");
}

static void work_for(uint64_t activity, uint32_t thread)
{
    struct object object = object_in("Handle", thread, 1000);

    object.activity = activity;
    windows_add_object(windows, &object);
}

static void follow(const char *id, uint64_t activity)
{
    windows_mark(windows, &(struct mark){1000 + activity, 1, 1, true, id, activity});
}

static void end_within(uint64_t activity, uint32_t thread)
{
    windows_mark(windows, &(struct mark){1000 + activity, thread, 1, false, .within = activity});
}

Test(windows, an_activity_that_is_no_windows_goes_by_its_creators_even_in_a_circle)
{
    follow("A", 1);
    windows_set_creator(windows, 3, 2);
    windows_set_creator(windows, 2, 1);
    windows_set_creator(windows, 8, 9);
    windows_set_creator(windows, 9, 8);
    for (uint64_t activity = 0; activity < 10; activity++)
        work_for(activity, 2);
    end_within(3, 2);
    cr_assert_null(windows_why_unended(windows));
    assert_text(allocating(), "A=3 ");
}

Test(windows, work_of_one_that_is_long_forgotten_is_a_gap)
{
    for (uint64_t activity = 1; activity <= MAX_ENDED_WINDOWS + 1; activity++) {
        follow("A", activity);
        if (activity == 1)
            work_for(activity, 1);
        end_within(activity, 1);
    }
    work_for(2, 2);
    cr_assert_null(windows_why_lost(windows));
    work_for(1, 2);
    cr_assert_not_null(windows_why_lost(windows));
    assert_text(allocating(), "A=2 ");
}

static enum limit_status status_after(const char *script)
{
    play(script);

    g_autoptr(Report) report = closed();

    return report->verdict.status;
}

Test(windows, a_window_that_begins_in_the_warm_up_is_not_judged_however_long_it_lasts)
{
    rules = (struct rules){.objects = {true}, .warmup_ns = 2500};
    cr_assert_eq(status_after("A......aBb"), LIMITS_PASSED);
}

Test(windows, one_that_begins_after_it_is)
{
    rules = (struct rules){.objects = {true}, .warmup_ns = 2500};
    cr_assert_eq(status_after("A.aB.b"), LIMITS_BROKEN);
}

Test(windows, with_none_after_it_nothing_is_checked)
{
    rules = (struct rules){.objects = {true}, .warmup_ns = 2500};
    cr_assert_eq(status_after("AaB......b"), LIMITS_UNCHECKED);
}

Test(windows, a_gap_keeps_a_clean_run_from_passing)
{
    rules = (struct rules){.objects = {true}};
    emit((struct event){EVENT_GAP, .warning = "a gap"});
    cr_assert_eq(status_after("Aa"), LIMITS_UNCHECKED);
}

static void mark_on(uint32_t thread, uint64_t time_ns, bool is_beginning)
{
    windows_mark(windows, &(struct mark){time_ns, thread, 1, is_beginning, "x"});
}

static const char *why_unended_with(uint32_t live_thread)
{
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(uint32_t));

    windows_stop(windows, 9000, g_array_append_val(threads, live_thread));
    return windows_why_unended(windows);
}

Test(windows, those_that_the_recording_cuts_off_at_either_end_leave_no_doubt)
{
    mark_on(1, 1000, true);
    mark_on(2, 2000, false);
    mark_on(1, 3000, false);
    mark_on(1, 4000, true);
    mark_on(3, 9500, true); /* a thread that is newer than the list */
    cr_assert_null(why_unended_with(1));
}

Test(windows, one_that_may_have_ended_on_another_thread_does)
{
    mark_on(1, 1000, true);
    mark_on(2, 2000, false);
    mark_on(1, 3000, true);
    mark_on(1, 4000, false);
    cr_assert(strstr(why_unended_with(1), "ended on another"));
}

Test(windows, so_does_one_whose_thread_has_gone)
{
    mark_on(2, 1000, true);
    cr_assert(strstr(why_unended_with(1), "never ended"));
}

/* Objects come at once, and marks in batches, one thread after another, as a runtime sends them. */
Test(windows, merged_they_give_what_they_would_have_in_order)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(12);
    g_autoptr(GArray) held = g_array_new(false, false, sizeof(struct mark));
    struct window_merge *merge = window_merge_new(overhead, false);
    bool is_open[THREADS] = {0};
    uint64_t inside = 0, begun = 0;

    for (uint64_t time_ns = 1; time_ns <= 100000; time_ns++) {
        uint32_t thread = (uint32_t)g_rand_int_range(random, 0, THREADS);
        struct object object = object_in("Handle", thread, time_ns);

        if (g_rand_int_range(random, 0, 4)) {
            window_merge_add_object(merge, &object);
            inside += is_open[thread];
        } else {
            is_open[thread] = !is_open[thread];
            begun += is_open[thread];
            g_array_append_vals(held, &(struct mark){time_ns, thread, 1, is_open[thread], "x"}, 1);
        }
        for (guint i = 0; time_ns % 5000 == 0 && i < THREADS * held->len; i++) {
            const struct mark *mark = &g_array_index(held, struct mark, i % held->len);

            if (mark->thread == i / held->len)
                window_merge_add_mark(merge, mark);
        }
        if (time_ns % 5000 == 0) {
            g_array_set_size(held, 0);
            window_merge_settle(merge, time_ns - (uint64_t)g_rand_int_range(random, 0, 3000));
        }
    }
    window_merge_settle(merge, UINT64_MAX);

    g_autoptr(Report) report = closed();

    cr_assert(report_sites(report, "bytes")->total.count == inside &&
              report->tally.windows == begun);
    cr_assert(!window_merge_was_late(merge));
    window_merge_add_mark(merge, &(struct mark){500, 0, 1, true});
    cr_assert(window_merge_was_late(merge));
    window_merge_free(merge);
}
