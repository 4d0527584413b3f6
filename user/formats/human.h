/* Numbers as people read them. A result is a value, so `human_bytes(n).text` can be passed to
 * printf and needs no freeing. */
#pragma once

#include <stdint.h>

struct human {
    char text[32];
};

struct human human_bytes(double bytes);   /* 1.50 MiB */
struct human human_time(uint64_t ns);     /* 12.3 ms */
struct human human_count(uint64_t count); /* 1,234,567 */

/* From nanoseconds since 1970: 2026-12-26T08:37:39.123Z. */
struct human human_date(uint64_t wall_ns);

/* A monitor is "TYPE #3", and any other lock its type. The caller frees the result. */
char *human_resource(const char *type, uint64_t lock);

/* 0 if `whole` is. */
double percent_of(uint64_t part, uint64_t whole);
