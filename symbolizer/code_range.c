#include "code_range.h"

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

void code_ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_ranges);
}

const void *code_ranges_find(const GArray *ranges, uint64_t address)
{
    size_t element_size = g_array_get_element_size((GArray *)ranges);
    const struct code_range *last = NULL;

    for (size_t low = 0, high = ranges->len; low < high;) {
        size_t middle = (low + high) / 2;
        const struct code_range *range = (const void *)(ranges->data + middle * element_size);

        if (range->start <= address) {
            last = range;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return last && address - last->start < last->size ? last : NULL;
}
