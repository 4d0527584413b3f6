/* The table model, which every format renders. A table is an array of an analysis's own structures,
 * and its type says where in them each column is, and in what unit. */
#pragma once

#include "amount.h"

#include <glib.h>

#define MAX_COLUMNS 33
#define MAX_DURATIONS 4
#define MAX_SIZES 5
#define MAX_LISTED_FIGURES 7
#define MAX_LISTED_NAMES 4
#define MAX_NOTES 2
#define MAX_KEYS 6

/* Each says how its field is stored. Whole numbers may have any width, and are below 2^63. */
enum unit {
    UNIT_TEXT,   /* const char *, like the next four */
    UNIT_WORD,   /* it is not broken into lines */
    UNIT_FILE,   /* a source file's path, of which people see the last part */
    UNIT_METHOD, /* it leads to the stacks of its row, like the next */
    UNIT_TYPE,
    UNIT_ID,
    UNIT_LINE,    /* of that file, or 0 */
    UNIT_PROCESS, /* a process's key, shown as its PID */
    UNIT_FLAG,
    UNIT_INFERRED, /* a flag: the row's method is only inferred to be inlined */
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_NS,
    UNIT_PERCENT,   /* double */
    UNIT_MOMENT,    /* CLOCK_MONOTONIC, shown as the time from the start of the recording */
    UNIT_DATE,      /* nanoseconds since 1970 */
    UNIT_STACK,     /* a stack's id, shown as its frames, innermost first */
    UNIT_TEXTS,     /* an array of them up to a NULL, or a pointer to one, like the next */
    UNIT_PATH,      /* each leads to the next */
    UNIT_DURATIONS, /* struct durations */
    UNIT_SIZES,     /* struct sizes, which only JSON and CSV show */
    UNIT_TABLE,     /* GArray *, with rows of the column's `table` */
};

struct durations {
    uint64_t ns[MAX_DURATIONS];
    uint32_t count;
};

struct sizes {
    uint64_t bytes[MAX_SIZES];
};

union cell {
    int64_t number;
    double percent;
    const char *text;
    const char *const *texts;
    const struct durations *durations;
    const struct sizes *sizes;
    const GArray *rows;
};

struct table_column {
    const char *key;   /* in JSON and CSV, where it is a promise, and in listings. A dot nests it */
    const char *label; /* in the page: "" if it is not there, and NULL if only listings use it */
    enum unit unit;
    size_t offset, size; /* from FIELD */
    mode_set modes;      /* it is shown only with one of these; 0 for always */
    bool is_always_in_json;
    bool is_change;       /* it may be negative, and has a sign */
    bool is_bound;        /* from BOUNDS. People see it beside its figure */
    bool has_no_total;    /* its rows overlap, or are levels, means or extremes */
    const char *leads_to; /* in the page: the table whose rows with this cell's name say more */
    const struct table_type *table;
};

#define NO_TOTAL .has_no_total = true

#define FIELD(row, member)                                                                         \
    offsetof(struct row, member), sizeof(__typeof__(((struct row *)0)->member))

/* What the page's overview says of a table's heaviest row. */
struct table_finding {
    const char *text; /* {KEY} stands for a cell, {place} for its line and {share} for its share */
    double notable; /* the figure from which it matters. Findings are ranked by their ratio to it */
    bool is_rate;   /* that is for each second */
    const char *by; /* the key of that figure, unless it is the table's weight */
};

struct table_type {
    const char *name;  /* after --table, or NULL */
    const char *path;  /* in JSON, with dots between the keys. NULL if it is not there */
    const char *title; /* in the page. NULL if it is not there */
    struct table_column columns[MAX_COLUMNS + 1];
    const char *metric; /* in whose stacks its methods and types are */
    bool has_sites;  /* each row begins with a struct site_row, and stands for that stack alone */
    bool has_source; /* each row begins with a struct source_line */
    bool is_in_diff;
    /* Unless this is NULL, each row is a test case of this class, named by its first column. It may
     * have a `status` against a limit, and a `reason`. */
    const char *cases;
    bool is_leading;  /* it comes first in its view of the page */
    bool is_foremost; /* it comes before even those, and in the text too */

    /* The key of the figure that the page ranks its rows by, and gives shares of. Without one, it
     * has no totals either. */
    const char *weight;
    bool is_in_order; /* its rows have an order of their own */

    const char *caveat;           /* what the page says of it while a range is selected */
    struct table_finding finding; /* none if its text is NULL */

    /* The columns that tell its rows apart, unless the first does. */
    const char *keys[MAX_KEYS + 1];

    /* The keys of texts that explain a row. Each text goes once under the rows that are shown. */
    const char *notes[MAX_NOTES + 1];

    /* For one that needs more than its analysis does: the modes, what they record, and any other
     * way to get it than their option. */
    mode_set modes;
    const char *subject, *advice;
};

/* A column in a listing. */
struct listed {
    const char *key, *heading;
    bool may_lack;  /* 0 means that it is not known */
    bool has_error; /* its error follows it, as the first figure's always does */
};

/* How the text report shows the top rows of a table: figures first, and then names, so that none is
 * ever cut. One without rows is left out. */
struct listing {
    const char *title;
    const struct table_type *type;
    struct listed figures[MAX_LISTED_FIGURES + 1];
    struct listed names[MAX_LISTED_NAMES + 1]; /* aligned texts, in place of the next two */
    const char *heading;
    const char *subject; /* text, in which {KEY} stands for a cell */
    const char *lines;   /* the key of a stack or a path, which goes under any subject */
    bool is_ranked;      /* by the size of the first figure, without rows that are all zeros */
    bool is_of_verdict;  /* it follows that, and explains it */
    bool is_of_growth;   /* in a diff, it may explain a broken limit */
    unsigned most_rows;  /* unless 0. Only in a diff, or with `counts_rest`, can --top raise it */
    bool is_whole;       /* it has a few rows, which --top does not cut */
    bool is_foremost;    /* as if its table were */
    bool counts_rest;    /* it says how many rows are left out */

    const char
        *base;      /* the key of what the first figure is the change of. Their ratio follows it */
    uint64_t whole; /* unless this is 0, the first figure's share of it follows that */
    const GArray *rows;
};

/* NULL if there is none. */
static inline const struct table_column *column_named(const struct table_type *type,
                                                      const char *key)
{
    const struct table_column *column = type->columns;

    while (column->key && strcmp(column->key, key) != 0)
        column++;
    return column->key ? column : NULL;
}

/* The first of the two columns that bound this one, or NULL. */
static inline const struct table_column *bounds_column(const struct table_type *type,
                                                       const struct table_column *column)
{
    g_autofree char *key = g_strconcat(column->key, "_low", NULL);

    return column_named(type, key);
}

/* As it is stored. A field that is larger than a cell gives its address. */
static inline union cell cell_of(const struct table_column *column, const void *row)
{
    const void *field = (const char *)row + column->offset;
    union cell cell = {.durations = field};

    if (column->size == sizeof(uint8_t))
        cell.number = *(const uint8_t *)field;
    else if (column->size == sizeof(uint32_t))
        cell.number = *(const uint32_t *)field;
    else if (column->size == sizeof(cell))
        memcpy(&cell, field, sizeof(cell));
    return cell;
}

static inline enum unit unit_of_value(enum measure value)
{
    if (value == MEASURE_NS || value == MEASURE_CPU_NS)
        return UNIT_NS;
    return value == MEASURE_BYTES ? UNIT_BYTES : UNIT_COUNT;
}

static inline bool unit_is_text(enum unit unit)
{
    return unit == UNIT_TEXT || unit == UNIT_WORD || unit == UNIT_FILE || unit == UNIT_METHOD ||
           unit == UNIT_TYPE;
}
