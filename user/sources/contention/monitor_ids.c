#include "monitor_ids.h"

#include "word_table.h"

#define MAX_MONITORS 1000000
#define SYNC_ROW_BYTES 16
#define SYNC_ROW_OBJECT 8

struct monitor {
    uint64_t read_at; /* that count of collections */
    struct monitor_id known;
    uint32_t last_type;
    bool is_sure; /* of the type; else another is no other monitor */
};

/* 0 if it cannot be read. */
static uint64_t type_in_table(const struct monitor_ids *ids, uint64_t monitor)
{
    struct memory_reader reader = process_reader(ids->state->target->process);
    uint64_t index = memory_field(&reader, monitor, ids->table->index_offset, 4) & SYNC_INDEX_MASK;
    uint64_t rows = memory_pointer(&reader, ids->table->address, 0);
    uint64_t object = memory_pointer(&reader, rows, index * SYNC_ROW_BYTES + SYNC_ROW_OBJECT);
    uint64_t type = memory_pointer(&reader, object, 0);

    return reader.failed ? 0 : type & ~TYPE_TAG_MASK;
}

struct monitor_id monitor_ids_find(struct monitor_ids *ids, const struct wait_record *record)
{
    if (g_hash_table_size(ids->monitors) > MAX_MONITORS)
        g_hash_table_remove_all(ids->monitors);

    struct monitor *monitor = table_entry(ids->monitors, record->monitor, sizeof(*monitor));

    if (monitor->read_at == ids->collections)
        return monitor->known;

    uint64_t handle =
        ids->table->address ? type_in_table(ids, record->monitor) : record->type_handle;
    struct type_info *type = symbolizer_type(ids->state->target->symbolizer, handle);
    uint32_t type_id = source_type_id(ids->state->catalog, type);

    /* An object that is read as it moves can seem to have any type, so a new one must show twice.
     */
    if (!monitor->known.number || (type && type_id != monitor->known.type &&
                                   (record->type_handle || type_id == monitor->last_type)))
        monitor->known = (struct monitor_id){type_id, monitor->known.number && !monitor->is_sure
                                                          ? monitor->known.number
                                                          : ++ids->last_number};
    monitor->is_sure |= record->type_handle || (type && type_id == monitor->last_type);
    monitor->last_type = type_id;
    monitor->read_at = monitor->is_sure && type_id == monitor->known.type ? ids->collections : 0;
    return monitor->known;
}
