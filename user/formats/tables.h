/* A report's tables as rows of JSON, from which JSON, CSV and the page are all written. A new mode
 * adds its tables here, and CSV and the page then have them. */
#pragma once

#include "metric.h"

#include <jansson.h>

#define MAX_COLUMNS 12

enum unit {
    UNIT_TEXT,
    UNIT_WORD,   /* text that is not broken into lines */
    UNIT_STACK,  /* frames, of which the innermost matter most */
    UNIT_METHOD, /* text that leads to the stacks of its row, like the next */
    UNIT_TYPE,
    UNIT_ID,
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_NS,
    UNIT_MOMENT, /* nanoseconds from the start */
};

struct column {
    const char *key, *label;
    enum unit unit;
    bool (*is_in)(const struct report *report); /* NULL for always */
};

struct table {
    const char *name, *title;
    const char *subject, *mode; /* what must have been recorded or asked for, and how */
    bool (*is_in)(const struct report *report);
    json_t *(*rows)(const struct report *report); /* a new list of objects */
    struct column columns[MAX_COLUMNS + 1];
    enum metric metric; /* in whose stacks its methods and types are */

    /* For rows that have only some of their type's stacks: a new array of struct row_site. */
    GArray *(*sites)(const struct report *report);
};

extern const struct table types_table, methods_table, windows_table, ignored_table,
    violations_table, cpu_table, threads_table, processes_table;
extern const struct table gc_table, pauses_table, causes_table, large_table;
extern const struct table lifetime_table, alive_table, ages_table, freed_table, history_table;
extern const struct table heap_table, growth_table;
extern const struct table resources_table, waiters_table, waits_table;
extern const struct table lives_table, cores_table, blocked_table, wakers_table;
extern const struct table calls_table, callers_table;
extern const struct table jit_table, exceptions_table, throws_table;

/* All of them, and then NULL. */
extern const struct table *const tables[];

/* The table that `asked` stands for, which may be NULL, given the metric that matters. */
const struct table *table_for(const struct report *report, const struct table *asked,
                              enum metric metric);

static inline bool column_is_in(const struct column *column, const struct report *report)
{
    return !column->is_in || column->is_in(report);
}

/* A diff's rows for the types, methods, cpu or calls table. */
json_t *table_changes(const struct table *table, const struct site_tables *old,
                      const struct site_tables *new);
json_t *table_change(const struct table *table, const struct change_row *row);

/* Sets old_KEY, new_KEY and delta_KEY. */
void json_set_change(json_t *object, const char *key, uint64_t old, uint64_t new);

json_t *json_texts(const char *const *texts, size_t count);

/* Each with its types. */
json_t *json_snapshots(const struct report *report);

/* Its frames, innermost first. */
json_t *json_stack(const struct report *report, uint32_t stack);

/* Each struct site_row as an object. With a `bytes_key` of NULL it has only a count. */
json_t *json_sites(const struct report *report, const GArray *sites, const char *type_key,
                   const char *bytes_key);

/* The `sites` of a table that has a row for each struct site_row, or what begins with one. */
GArray *table_sites_of(const GArray *rows);

/* The analyses keep their sums in range. */
static inline json_int_t integer(uint64_t number)
{
    return (json_int_t)number;
}
