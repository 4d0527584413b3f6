/* Numbers as people read them. A result is a value, so `human_bytes(n).text` can be passed to
 * printf and needs no freeing. */
#pragma once

#include "table.h"

struct human {
    char text[48];
};

struct human human_bytes(double bytes);   /* 1.50 MiB */
struct human human_time(uint64_t ns);     /* 12.3 ms */
struct human human_count(uint64_t count); /* 1,234,567 */

/* "1 object", or "2 objects". */
struct human human_counted(uint64_t count, const char *noun);

/* From nanoseconds since 1970: 2026-12-26T08:37:39.123Z. */
struct human human_date(uint64_t wall_ns);

/* Any whole number in its unit, and the same with a sign. */
struct human human_number(enum unit unit, uint64_t number);
struct human human_change(enum unit unit, int64_t change);

/* "+12.5%", "x30", "new" or "gone". */
struct human human_ratio(uint64_t old, uint64_t new);

/* The farther end of an interval, as a part of its figure. 0 if there is neither. */
double error_of(uint64_t figure, uint64_t low, uint64_t high);

/* "±4.5%", or "" for 0. */
struct human human_error(double error);

/* With such an error, a row could as well be half or twice its neighbours. */
#define TOO_UNCERTAIN_TO_RANK 0.5

/* 0 if `whole` is. */
double percent_of(uint64_t part, uint64_t whole);
