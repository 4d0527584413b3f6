/* A range of addresses, and sorted arrays of things that begin with one. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct code_range {
    uint64_t start, size;
};

void code_ranges_sort(GArray *ranges);
/* The element that holds `address`, or NULL. */
const void *code_ranges_find(const GArray *ranges, uint64_t address);
