#include "catalog.h"
#include "id_map.h"
#include "support.h"

#define SETS (3 * MAX_TRACED_SETS)
#define LAG (MAX_TRACED_SETS - 1) /* between the making of a set and its use */

struct listener {
    GHashTable *traces; /* by id */
    uint32_t highest_id, heard;
};

/* A sample's thread is the number of its trace. */
static void hear(void *consumer, const struct event *event)
{
    struct listener *listener = consumer;

    if (event->kind == EVENT_LABELS) {
        uint64_t trace = g_ascii_strtoull(event->label_set.values[LABEL_TRACE], NULL, 10);

        g_hash_table_insert(listener->traces, GUINT_TO_POINTER(event->label_set.id),
                            GSIZE_TO_POINTER(trace));
        listener->highest_id = MAX(listener->highest_id, event->label_set.id);
        return;
    }

    void *trace = g_hash_table_lookup(listener->traces, GUINT_TO_POINTER(event->labels));

    listener->heard += GPOINTER_TO_UINT(trace) == event->tid;
}

static uint32_t labels_of(struct catalog *catalog, uint32_t trace)
{
    char text[16];

    g_snprintf(text, sizeof(text), "%u", trace);
    return catalog_labels(
        catalog, &(struct event_labels){.values = {[LABEL_ROUTE] = "GET /", [LABEL_TRACE] = text}});
}

Test(traced_labels, ids_are_used_again_and_each_sample_keeps_its_trace_across_segments)
{
    g_autoptr(GHashTable) traces = g_hash_table_new(NULL, NULL);
    struct listener listener = {traces};
    struct id_map *map = id_map_new((struct event_sink){hear, &listener});
    g_autoptr(Catalog) catalog = catalog_new(id_map_sink(map));
    g_autofree uint32_t *ids = g_new(uint32_t, SETS + 1);

    for (uint32_t trace = 1; trace <= SETS; trace++) {
        ids[trace] = labels_of(catalog, trace);
        if (trace == SETS / 2) {
            id_map_restart(map, (struct event_sink){hear, &listener});
            g_hash_table_remove_all(traces);
        }
        if (trace > LAG)
            event_emit(catalog_sink(catalog),
                       &(struct event){EVENT_CPU, 7, trace - LAG, .labels = ids[trace - LAG]});
    }
    cr_assert_eq(listener.heard, SETS - LAG);
    cr_assert_leq(listener.highest_id, MAX_TRACED_SETS);
    id_map_free(map);
}
