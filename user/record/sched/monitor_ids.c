#include "monitor_ids.h"

#include "source.h"
#include "word_keys.h"

#define MAX_MONITORS 1000000

struct monitor {
    uint64_t read_at; /* that count of collections */
    struct event_wait known;
    uint32_t last_type;
    bool is_sure; /* of the type; else another is no other monitor */
};

struct monitor_ids {
    const struct target *target;
    struct catalog *catalog;
    GHashTable *monitors; /* by address */
    uint64_t last_number, collections;
};

struct monitor_ids *monitor_ids_new(const struct target *target, struct catalog *catalog)
{
    struct monitor_ids ids = {target, catalog, g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                              .collections = 1};

    return g_memdup2(&ids, sizeof(ids));
}

void monitor_ids_free(struct monitor_ids *ids)
{
    g_hash_table_unref(ids->monitors);
    g_free(ids);
}

struct event_wait monitor_ids_find(struct monitor_ids *ids, const struct sched_record *record)
{
    const struct runtime *runtime = ids->target->runtime;
    struct monitor *monitor = g_hash_table_lookup(ids->monitors, GSIZE_TO_POINTER(record->lock));

    if (monitor && monitor->read_at == ids->collections)
        return monitor->known;
    if (!monitor && g_hash_table_size(ids->monitors) >= MAX_MONITORS)
        g_hash_table_remove_all(ids->monitors);
    if (!monitor)
        g_hash_table_insert(ids->monitors, GSIZE_TO_POINTER(record->lock),
                            monitor = g_new0(struct monitor, 1));

    uint64_t handle = runtime->ops->type_of_monitor
                          ? runtime->ops->type_of_monitor(runtime, record->lock)
                          : record->type_handle;
    struct type_info *type = symbolizer_type(ids->target->symbolizer, handle);
    uint32_t type_id = source_type_id(ids->catalog, type);

    /* An object that is read as it moves can seem to have any type, so a new one must show twice.
     */
    if (!monitor->known.lock || (type && type_id != monitor->known.type &&
                                 (record->type_handle || type_id == monitor->last_type)))
        monitor->known = (struct event_wait){
            type_id, .lock = monitor->known.lock && !monitor->is_sure ? monitor->known.lock
                                                                      : ++ids->last_number};
    monitor->is_sure |= record->type_handle || (type && type_id == monitor->last_type);
    monitor->last_type = type_id;
    monitor->read_at = monitor->is_sure && type_id == monitor->known.type ? ids->collections : 0;
    return monitor->known;
}

void monitor_ids_note_collection(struct monitor_ids *ids)
{
    ids->collections++;
}
