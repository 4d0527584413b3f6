#include "sgen_layout.h"

#include <allocbpf/units.h>

#define FIRST_BUCKET_ENTRIES 32U
#define ARRAY_LIST_COUNT 264
#define MAX_ENTRIES (32U << 20)

GArray *sgen_read_array_list(struct memory_reader *reader, uint64_t list)
{
    GArray *entries = g_array_new(false, false, sizeof(uint64_t));
    guint count = (guint)at_most(memory_field(reader, list, ARRAY_LIST_COUNT, 4), MAX_ENTRIES);

    for (uint64_t bucket = 0; entries->len < count && !reader->failed; bucket++) {
        guint first = entries->len, more = MIN(FIRST_BUCKET_ENTRIES << bucket, count - first);

        g_array_set_size(entries, first + more);
        memory_read(reader, memory_pointer(reader, list, 8 * bucket),
                    &g_array_index(entries, uint64_t, first), more * sizeof(uint64_t));
    }
    return entries;
}
