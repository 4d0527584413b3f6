/* How tables and stacks add up from facts: for each site, its row in each table. So the page can
 * narrow them to any selection by adding alone, and all that goes by names stays here. */
#pragma once

#include "facts.h"
#include "report.h"

#define MAX_SUMS 6
#define MAX_BROKEN_METRICS 3

/* What a selection narrows by. */
enum dimension {
    BY_TIME = 1 << 0,
    BY_PROCESS = 1 << 1,
    BY_THREAD = 1 << 2,
    BY_ROUTE = 1 << 3,
    BY_WINDOW = 1 << 4,
};

/* The usual ones. */
#define BY_WORK (BY_TIME | BY_PROCESS | BY_THREAD | BY_ROUTE)

/* How a site's facts give its amount. page/facts.ts has each. */
enum breakdown_rule {
    RULE_SUM,
    RULE_LEVEL,     /* all up to the end of the selection, whenever that begins */
    RULE_GROWTH,    /* their sum, unless it is negative */
    RULE_OF_CALLS,  /* a site with a mark is of a hidden method, and has no count */
    RULE_OF_ROUTES, /* sampled time, scaled to the latency of its route's requests */
    RULE_OF_WAITS,  /* a mark is twice a lock's number, and odd where all waits for it are. The
                       others add up to no more than those, and leave them the rest */
};

/* How its errors are known. */
enum breakdown_error {
    ERROR_NONE,
    ERROR_REPLICATES, /* a mark is an enum unknown_part */
    ERROR_TICKS,
    ERROR_SAMPLES, /* with RULE_LEVEL, only a site with a mark is an estimate */
};

enum unknown_part {
    UNKNOWN_TYPE = 1 << 0,
    UNKNOWN_STACK = 1 << 1,
};

struct breakdown;

struct breakdown_type {
    const char *name;
    unsigned dimensions; /* that narrow it, as filters do the report */

    /* Calls breakdown_keep, unless the site is no part of it, and then breakdown_place. */
    void (*place)(struct breakdown *breakdown, struct site_key key);

    const char *metrics[MAX_BROKEN_METRICS + 1]; /* whose stacks its sites are */
    enum breakdown_rule rule;
    enum breakdown_error error;
    bool is_for_routes; /* it replaces the other of its name while a route is selected */
};

/* What sites add to the rows of a table. */
struct placing {
    const char *table;
    struct sum {
        const char *key; /* of a column, or of a figure that the page derives columns from */
        enum fact_value value;
        bool is_total; /* a site counts for each method of its stack, and not for its own row */
    } sums[MAX_SUMS + 1];
};

struct placed {
    const struct placing *placing;
    const struct table *table; /* NULL if the report lacks it */
    GArray *rows; /* a uint32_t for each site: its row from 1, or 0. It may end early */
};

struct broken_site {
    const struct fact_site *facts;
    uint32_t stack;
    const char *type; /* that its stack ends in */
    uint64_t mark;
};

struct breakdown {
    const struct breakdown_type *type;
    struct report *report;
    void *context; /* for `place` */
    const struct fact_site *current;
    guint index;    /* of that among the sites, once it is kept */
    GArray *sites;  /* struct broken_site */
    GArray *placed; /* struct placed */
};

/* Adds one to the report, of the sites that the filter keeps. */
void report_break_down(struct report *report, const struct breakdown_type *type,
                       const struct facts *facts, void *context);

/* Its struct breakdown. */
const GArray *report_breakdowns(const struct report *report);

/* For another analysis, whose tables have the same facts: calls `place` on each site of the
 * breakdown with that name, if the report has it. */
void report_extend_breakdown(struct report *report, const char *name,
                             void (*place)(struct breakdown *breakdown, struct site_key key));

unsigned unknown_parts_of(const struct name_table *names, struct site_key key);

/* `type` is NULL for the site's own. The result may be changed until the next call. */
struct broken_site *breakdown_keep(struct breakdown *breakdown, const char *type, uint64_t mark);

/* Puts the site in the row that has the same keys as this one, which may be only the start of a
 * row. A part of a recording can have rows that the whole lacks, such as objects that died later.
 * Those are added to the table's more rows. */
void breakdown_place_row(struct breakdown *breakdown, const struct placing *placing,
                         const void *row, size_t size);
#define breakdown_place(breakdown, placing, row)                                                   \
    breakdown_place_row(breakdown, placing, &(row), sizeof(row))

/* For rows that begin with their name, and for those that begin with a struct site_row. */
void breakdown_place_name(struct breakdown *breakdown, const struct placing *placing,
                          const char *name);
void breakdown_place_site(struct breakdown *breakdown, const struct placing *placing);

/* By the innermost method of the site's stack, if it has any. */
void breakdown_place_method(struct breakdown *breakdown, const struct placing *placing);

/* They follow the table's own, and have no figures. NULL if it has none. */
const GArray *report_more_rows(const struct report *report, const struct table *table);
