/* Amounts by source line: each stack is charged to the innermost frame of the user's code. */
#pragma once

#include "report.h"
#include "site_bounds.h"

struct line_row {
    struct source_line source; /* first, for a table that `has_source` */
    const char *method;
    const char *type, *reason, *cure; /* "" unless they are allocations */
    const char *place;                /* for people: "Cart.cs:42", or "" */
    const char *shown;                /* the method, with a mark if it is inferred */
    const char *note;                 /* what that mark means, or "" */
    bool is_inferred;                 /* the frame is, in every one of its stacks */
    struct amount amount;
    struct bounds bounds;
};

/* What every table of them has beside its own. */
// clang-format off
#define LINE_COLUMNS \
    {"inferred", "Inferred", UNIT_INFERRED, FIELD(line_row, is_inferred)}, \
    {"place", NULL, UNIT_TEXT, FIELD(line_row, place)}, \
    {"shown", NULL, UNIT_TEXT, FIELD(line_row, shown)}, \
    {"note", NULL, UNIT_TEXT, FIELD(line_row, note)}
// clang-format on

/* Both give a struct line_row for what the filter keeps, the heaviest first. The report owns them.
 * The first tells types and reasons apart. The second is for counts that are ticks of a clock. */
GArray *line_rows_of_allocations(struct report *report, const struct sites *sites,
                                 const struct remainders *remainders);
GArray *line_rows_of_ticks(struct report *report, const struct sites *sites, uint64_t ticks);

/* The row that a site is charged to, without figures. */
struct line_row line_row_at(const struct report *report, struct site_key key, bool has_type);

/* Notes that a row is charged to the frame, so that the report can say why it lacks a line. */
void line_note_module(struct report *report, struct located_frame frame);

/* "Cart.cs:42", or "" without a line. It lasts as long as the report. */
const char *line_place(const struct report *report, const char *file, uint32_t line);

#define MARK_INLINED " [inlined]"
#define MARK_INFERRED " [inlined?]"
#define INFERRED_LEGEND "[inlined?]: inferred from the caller's IL; the runtime did not record it."
