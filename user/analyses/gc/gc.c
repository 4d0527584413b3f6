#include "gc.h"

#include "analysis.h"

#include <allocbpf/units.h>

#define STEPS_TO_SHED 200000

struct gc_sums {
    uint64_t count, by_generation[GENERATION_COUNT];
    uint64_t pauses, total_pause_ns, longest_pause_ns;
};

struct gc {
    struct recording *recording;
    GArray *steps;
    struct gc_sums shed;
    struct site_sums large;

    /* For the live table, which cannot afford a replay. A recorder's steps come in order. */
    struct gc_sums so_far;
    GHashTable *pause_starts; /* PID -> when its pause began */
};

// clang-format off
const struct table_type gc_table = {
    "gc", "gc", "GCs",
    {{"pid", "PID", UNIT_PROCESS, FIELD(collection_row, pid)},
     {"generation", "Generation", UNIT_ID, FIELD(collection_row, generation)},
     {"start_ns", "Start", UNIT_MOMENT, FIELD(collection_row, start_ns)},
     {"pause_ns", "Pause", UNIT_NS, FIELD(collection_row, pause_ns)},
     {"time", "Time", UNIT_DATE, FIELD(collection_row, wall_ns), MODE_GC},
     {"kind", "Kind", UNIT_WORD, FIELD(collection_row, kind), MODE_GC},
     {"pauses_ns", "Each pause", UNIT_DURATIONS, FIELD(collection_row, parts.each), MODE_GC},
     {"heap_bytes", "Heap after", UNIT_BYTES, FIELD(collection_row, heap_bytes), MODE_GC, NO_TOTAL},
     {"reason", "Reason", UNIT_WORD, FIELD(collection_row, reason), MODE_GC},
     {"stack", "Set off by", UNIT_STACK, FIELD(collection_row, stack), MODE_GC},
     {"cause", NULL, UNIT_TEXT, FIELD(collection_row, cause)}},
    .finding = {"The longest GC, of gen {generation}, paused the program for {pause_ns} at "
                "{start_ns}.", 10 * NS_PER_MS},
    .weight = "pause_ns", .is_in_order = true};

const struct table_type pauses_table = {
    "pauses", "pauses", "GC pauses",
    {{"pid", "PID", UNIT_PROCESS, FIELD(pause_row, pid)},
     {"start_ns", "Start", UNIT_MOMENT, FIELD(pause_row, start_ns)},
     {"time", "Time", UNIT_DATE, FIELD(pause_row, wall_ns)},
     {"pause_ns", "Pause", UNIT_NS, FIELD(pause_row, length_ns)}},
    .weight = "pause_ns", .is_in_order = true, .modes = MODE_GC, .subject = "details of GCs"};

static const struct table_type causes_table = {
    "causes", "causes", "Causes of GCs",
    {{"reason", "Reason", UNIT_WORD, FIELD(site_row, type)},
     {"stack", "Set off by", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "GCs", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"pause_ns", "Pauses", UNIT_NS, FIELD(site_row, amount.ns)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)}},
    .is_leading = true, .weight = "pause_ns", .keys = {"pid", "reason", "stack"},
    .modes = MODE_GC, .subject = "details of GCs"};

static const struct table_type large_table = {
    "large", "large", "Large objects (LOH)",
    {{"type", "Type", UNIT_TEXT, FIELD(site_row, type)},
     {"stack", "Stack", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "Objects", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(site_row, amount.bytes)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)}},
    .weight = "bytes", .keys = {"pid", "type", "stack"},
    .finding = {"{stack} puts {bytes} of {type} on the LOH.", 10 * MIB, true},
    .modes = MODE_GC, .subject = "details of GCs"};

static const struct diff_type diff = {
    .path = "gc", .is_by_chance = true,
    .sums = {{"count", MEASURE_COUNT, .label = "GCs"},
             {"pause_ns", MEASURE_NS, .label = "GC pauses"}}};

static const struct listing longest = {
    "GCs that paused longest", &gc_table, {{"pause_ns", "paused"}, {"time", "time"},
    {"generation", "gen"}, {"kind", "kind"}, {"heap_bytes", "heap after", .may_lack = true}},
    .heading = "cause", .subject = "{cause}", .is_ranked = true};

static const struct listing by_cause = {
    "What set GCs off", &causes_table, {{"pause_ns", "paused"}, {"count", "times"}},
    .heading = "reason and stack", .subject = "{reason}", .lines = "stack"};

static const struct listing large_by_site = {
    NULL, &large_table, {{"bytes", "bytes"}, {"count", "objects"}}, .heading = "type and stack",
    .subject = "{type}", .lines = "stack"};
// clang-format on

static void init(void *state)
{
    struct gc *gc = state;

    gc->steps = collection_steps_new(gc->recording->arena);
    gc->large = (struct site_sums){sites_new(gc->recording), facts_new(gc->recording)};
    gc->pause_starts = arena_map(gc->recording->arena, NULL);
}

static void add_pause(struct gc_sums *sums, uint64_t length_ns)
{
    sums->pauses++;
    saturating_add(&sums->total_pause_ns, length_ns);
    sums->longest_pause_ns = MAX(sums->longest_pause_ns, length_ns);
}

static void consume(void *state, const struct event *event)
{
    struct gc *gc = state;
    void *pid = GUINT_TO_POINTER(event->pid), *start = NULL;

    if (event->kind == EVENT_LARGE)
        site_sums_add(&gc->large, event, amount_of(&event->alloc));
    else
        collection_steps_add(gc->steps, gc->recording, event);
    if (event->kind == EVENT_GC && event->gc.step == GC_PAUSE_BEGIN)
        g_hash_table_insert(gc->pause_starts, pid, GSIZE_TO_POINTER(event->time_ns));
    else if (event->kind == EVENT_GC && event->gc.step == GC_PAUSE_END &&
             g_hash_table_steal_extended(gc->pause_starts, pid, NULL, &start))
        add_pause(&gc->so_far, saturating_span(GPOINTER_TO_SIZE(start), event->time_ns));
}

static struct gc_sums add_up(struct gc_sums sums, struct collection_tables tables)
{
    sums.count += tables.collections->len;
    for (guint i = 0; i < tables.collections->len; i++)
        sums.by_generation[g_array_index(tables.collections, struct collection_row, i)
                               .generation]++;
    for (guint i = 0; i < tables.pauses->len; i++)
        add_pause(&sums, g_array_index(tables.pauses, struct pause_row, i).length_ns);
    return sums;
}

static bool shed(void *state)
{
    struct gc *gc = state;

    if (gc->steps->len < STEPS_TO_SHED)
        return false;

    struct collection_tables tables = collection_steps_replay(gc->steps);

    gc->shed = add_up(gc->shed, tables);
    g_array_set_size(gc->steps, 0);
    g_array_unref(tables.collections);
    g_array_unref(tables.pauses);
    return true;
}

static bool keeps(const struct report *report, uint32_t pid, uint64_t start_ns)
{
    return recording_keeps_time(report->recording, start_ns) &&
           filter_keeps_process(report->filter, pid);
}

static struct collection_tables replay_kept(struct gc *gc, struct report *report)
{
    struct collection_tables tables = collection_steps_replay(gc->steps);
    struct collection_row *rows =
        (void *)ARENA_KEEP(report->arena, tables.collections, g_array_unref)->data;
    struct pause_row *pauses =
        (void *)ARENA_KEEP(report->arena, tables.pauses, g_array_unref)->data;
    guint kept_rows = 0, kept_pauses = 0;

    for (guint i = 0; i < tables.collections->len; i++) {
        if (keeps(report, rows[i].pid, rows[i].start_ns))
            rows[kept_rows++] = rows[i];
    }
    for (guint i = 0; i < tables.pauses->len; i++) {
        if (keeps(report, pauses[i].pid, pauses[i].start_ns))
            pauses[kept_pauses++] = pauses[i];
    }
    g_array_set_size(tables.collections, kept_rows);
    g_array_set_size(tables.pauses, kept_pauses);
    return tables;
}

/* By nearest rank. */
static void add_percentiles(struct report *report, GArray *pauses)
{
    static const uint64_t percents[] = {50, 90, 99};
    g_autoptr(GArray) sorted = g_array_copy(pauses);
    g_autoptr(GString) line = g_string_new(NULL);

    rows_sort(sorted, KEY(pause_row, length_ns, SMALLEST_FIRST));
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        uint64_t rank = (sorted->len * percents[i] + 99) / 100;
        uint64_t ns = rank ? g_array_index(sorted, struct pause_row, rank - 1).length_ns : 0;

        report_add_figure(report, report_text(report, "pause_summary.p%d_ns", (int)percents[i]),
                          UNIT_NS, ns);
        g_string_append_printf(line, "%sp%d %s", i ? ", " : "", (int)percents[i],
                               human_time(ns).text);
    }
    if (report->modes & MODE_GC && pauses->len)
        report_add_line(report, "", "%s", line->str);
}

static void summarize(struct report *report, const struct gc_sums *sums, GArray *pauses)
{
    double percent = percent_of(sums->total_pause_ns, report->duration_ns);

    if (!report->recording->settings.is_from_dump)
        report_add_line(report, "GCs", "%s", human_count(sums->count).text);
    for (int generation = 0, shown = 0; generation < GENERATION_COUNT; generation++) {
        if (sums->by_generation[generation])
            report_extend_line(report, "%s%s of gen %d", shown++ ? ", " : " (",
                               human_count(sums->by_generation[generation]).text, generation);
    }
    report_extend_line(report, "%s", sums->count ? ")" : "");
    if (sums->pauses)
        report_add_line(report, "GC pauses",
                        "%s: %s in all (%.1f%% of the time), mean %s, longest %s",
                        human_count(sums->pauses).text, human_time(sums->total_pause_ns).text,
                        percent, human_time(sums->total_pause_ns / sums->pauses).text,
                        human_time(sums->longest_pause_ns).text);
    report_add_figure(report, "pause_summary.count", UNIT_COUNT, sums->pauses);
    report_add_figure(report, "pause_summary.total_ns", UNIT_NS, sums->total_pause_ns);
    report_add_cell(report, "pause_summary.percent", UNIT_PERCENT,
                    (union cell){.percent = percent});
    add_percentiles(report, pauses);
    report_add_figure(report, "pause_summary.max_ns", UNIT_NS, sums->longest_pause_ns);
    report_compare_sum(report, &diff,
                       (struct amount){.count = sums->count, .ns = sums->total_pause_ns});
}

/* Whoever called GC.Collect says more than that does. */
static const char *caller_in(const struct report *report, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, stack, frames), at = 0;

    while (at + 1 < depth && g_str_has_prefix(frames[at], "System.GC."))
        at++;
    return depth ? frames[at] : NAME_UNKNOWN;
}

static const char *cause_of(struct report *report, const struct collection_row *row)
{
    const struct durations *pauses = &row->parts.each;
    g_autoptr(GString) text = g_string_new(row->reason);

    if (row->stack)
        g_string_append_printf(text, "%sin %s", text->len ? ", " : "",
                               caller_in(report, row->stack));
    if (pauses->count > 1)
        g_string_append(text, text->len ? "; pauses of " : "pauses of ");
    for (uint32_t i = 0; pauses->count > 1 && i < pauses->count; i++)
        g_string_append_printf(text, "%s%s", i ? " + " : "", human_time(pauses->ns[i]).text);
    return report_text(report, "%s", text->str);
}

static void add_details(struct gc *gc, struct report *report, GArray *collections,
                        uint64_t pause_ns)
{
    const struct site_tables *large = report_tabulate(report, gc->large.sites);
    GArray *causes = ARENA_ROWS(report->arena, site_row);

    FOR_EACH_ROW (struct collection_row, row, collections) {
        struct site_row cause = {
            row->pid, row->stack, row->reason, {.count = 1, .ns = row->pause_ns}};

        row->cause = cause_of(report, row);
        if (*row->reason || row->stack)
            g_array_append_val(causes, cause);
    }
    site_rows_join(causes, report->names);
    report_add_table(report, &causes_table, causes);
    report_add_table(report, &large_table, large->sites);
    report_add_listing(report, &longest, collections, 0);
    report_add_listing(report, &by_cause, causes, pause_ns);
    report_add_listing(report, &large_by_site, large->sites, large->total.bytes)->title =
        report->modes & MODE_EXACT ? "Large objects (LOH)" : "Large objects (LOH, estimated)";
}

static void tabulate(void *state, struct report *report)
{
    struct gc *gc = state;
    struct collection_tables tables = replay_kept(gc, report);
    struct gc_sums sums = add_up(gc->shed, tables);

    summarize(report, &sums, tables.pauses);
    report_add_table(report, &gc_table, tables.collections);
    report_add_table(report, &pauses_table, tables.pauses);
    if (report->modes & MODE_GC)
        add_details(gc, report, tables.collections, sums.total_pause_ns);
}

static void place_large(struct breakdown *breakdown, G_GNUC_UNUSED struct site_key key)
{
    static const struct placing large = {"large", {{"bytes", FACT_BYTES}, {"count", FACT_COUNT}}};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place_site(breakdown, &large);
}

/* Its detail is the index of its GC. */
static void place_cause(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing causes = {"causes", {{"pause_ns", FACT_NS}, {"count", FACT_COUNT}}};
    const struct collection_row *row = row_at(breakdown->context, (guint)key.detail);

    breakdown_keep(breakdown, row->reason, 0);
    breakdown_place_site(breakdown, &causes);
}

static void break_down(void *state, struct report *report)
{
    static const struct breakdown_type large = {"large", BY_WORK, place_large};
    static const struct breakdown_type causes = {"causes", BY_TIME | BY_PROCESS, place_cause};
    const struct gc *gc = state;
    const GArray *collections = report_rows(report, &gc_table);
    struct facts *facts = facts_new(gc->recording);

    for (guint i = 0; i < collections->len; i++) {
        const struct collection_row *row = row_at(collections, i);
        struct fact fact = fact_of((struct amount){.count = 1, .ns = row->pause_ns});

        if (*row->reason || row->stack)
            facts_put(facts, (struct site_key){row->pid, .stack = row->stack, .detail = i},
                      row->start_ns, &fact);
    }
    report_break_down(report, &large, gc->large.facts, NULL);
    report_break_down(report, &causes, facts, (void *)collections);
}

static void watch(void *state, struct live_summary *live)
{
    const struct gc_sums *sums = &((struct gc *)state)->so_far;

    g_string_append_printf(live->lines, "Pauses     %s", human_count(sums->pauses).text);
    if (sums->pauses)
        g_string_append_printf(
            live->lines, ", longest %s, %s in all (%.1f%%)",
            human_time(sums->longest_pause_ns).text, human_time(sums->total_pause_ns).text,
            percent_of(sums->total_pause_ns, live->recording->end_ns - live->recording->start_ns));
    g_string_append_c(live->lines, '\n');
    g_string_append_printf(live->gist, "  %s pauses", human_count(sums->pauses).text);
}

const struct analysis gc_analysis = {
    .modes = MODE_GC,
    .trait = TRAIT_GC,
    .subject = "GCs",
    .view = "GC",
    .kinds = KIND(EVENT_GC) | KIND(EVENT_GC_CAUSE) | KIND(EVENT_HEAP_SIZE) | KIND(EVENT_LARGE),
    .size = sizeof(struct gc),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .watch = watch,
    .shed = shed,
    .tables = {&gc_table, &pauses_table, &causes_table, &large_table},
};
