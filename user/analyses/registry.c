#include "registry.h"

#include "budgets.h"
#include "overview.h"
#include "verdict.h"

/* In the order of the report, so the first that a log has gives the default metric and table. An
 * analysis may read the tables of those above it. */
/* clang-format off */
#define ANALYSIS_ROWS(ROW) \
    ROW(alloc) \
    ROW(windows) \
    ROW(cpu) \
    ROW(contention) \
    ROW(timeline) \
    ROW(requests) \
    ROW(blocked) \
    ROW(pool) \
    ROW(calls) \
    ROW(heap) \
    ROW(gc) \
    ROW(lifetime) \
    ROW(exceptions) \
    ROW(jit) \
    ROW(native) \
    ROW(memory) \
    ROW(activity)
/* clang-format on */

#define DECLARE(name) extern const struct analysis name##_analysis;
#define ADDRESS(name) &name##_analysis,

ANALYSIS_ROWS(DECLARE)

const struct analysis *const analyses[] = {ANALYSIS_ROWS(ADDRESS) NULL};

#define MAX_CHOICES (G_N_ELEMENTS(analyses) * MAX_TABLES)

/* What an option takes. */
struct choices {
    size_t count;
    const char *names[MAX_CHOICES + 1];
    const void *items[MAX_CHOICES + 1];
    const struct analysis *owners[MAX_CHOICES + 1]; /* NULL for the report's own */
};

static struct choices metrics, tables;

static void add_choice(struct choices *choices, const char *name, const void *item,
                       const struct analysis *owner)
{
    g_assert(choices->count < MAX_CHOICES);
    choices->names[choices->count] = name;
    choices->items[choices->count] = item;
    choices->owners[choices->count++] = owner;
}

__attribute__((constructor)) static void list_choices(void)
{
    add_choice(&tables, violations_table.name, &violations_table, NULL);
    add_choice(&tables, ids_table.name, &ids_table, NULL);
    for (const struct analysis *const *analysis = analyses; *analysis; analysis++) {
        for (const struct table_type *const *table = (*analysis)->tables; *table; table++)
            add_choice(&tables, (*table)->name, *table, *analysis);
        for (const struct metric *metric = (*analysis)->metrics; metric && metric->name; metric++)
            add_choice(&metrics, metric->name, metric, *analysis);
    }
    add_choice(&tables, ignored_table.name, &ignored_table, NULL);
    add_choice(&tables, processes_table.name, &processes_table, NULL);
}

/* The count, if there is none. */
static size_t index_in(const struct choices *choices, const char *name)
{
    size_t index = 0;

    while (index < choices->count && g_strcmp0(choices->names[index], name) != 0)
        index++;
    return index;
}

const char *const *metric_names(void)
{
    return metrics.names;
}

const char *const *table_names(void)
{
    return tables.names;
}

const struct metric *metric_named(const char *name)
{
    return metrics.items[index_in(&metrics, name)];
}

const struct table_type *table_named(const char *name)
{
    return tables.items[index_in(&tables, name)];
}

static bool explain(struct lack *lack, const struct analysis *owner, const struct table_type *table)
{
    mode_set modes = table->modes || !owner ? table->modes : owner->modes;

    *lack = (struct lack){table->name, table->subject || !owner ? table->subject : owner->subject};
    lack->option = modes ? mode_option(modes) : NULL;
    if (lack->option)
        g_snprintf(lack->advice, sizeof(lack->advice), "record with --%s", lack->option);
    else
        g_strlcpy(lack->advice, table->advice, sizeof(lack->advice));
    return true;
}

bool report_lacks(const struct report *report, const struct metric *metric,
                  const struct table_type *table, struct lack *lack)
{
    if (metric && !report_stacks(report, metric->name))
        return explain(lack, metrics.owners[index_in(&metrics, metric->name)],
                       &(struct table_type){0});
    if (!table)
        return false;
    table = report_table_for(report, metric, table);
    if (report_table(report, table) && report_shows(report, table->modes))
        return false;
    return explain(lack, tables.owners[index_in(&tables, table->name)], table);
}
