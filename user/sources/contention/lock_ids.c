#include "lock_ids.h"

#include "word_keys.h"

#define MAX_LOCKS 1000000
#define SYNC_ROW_BYTES 16
#define SYNC_ROW_OBJECT 8

struct monitor {
    uint64_t read_at; /* that count of collections */
    struct lock_id known;
    uint32_t last_type;
    bool is_sure; /* of the type; else another is no other monitor */
};

/* Any other lock. */
struct marked {
    uint64_t number;
    uint64_t seen_at; /* that count of collections */
    bool has_moved;   /* its number has passed to another address */
};

/* A stack that waits for locks whose marks are addresses. */
struct waiting_site {
    uint64_t key; /* of the last one */
    bool has_twins;
};

struct lock_ids {
    const struct source_state *state;
    const struct sync_table *table;
    GHashTable *monitors; /* address -> struct monitor */
    GHashTable *marks;    /* of any other lock -> struct marked */
    GHashTable *sites;    /* stack -> struct waiting_site */
    uint64_t collections; /* from 1. After each, any monitor may have passed to another object */
    uint64_t last_number;
};

struct lock_ids *lock_ids_new(const struct source_state *state, const struct sync_table *table)
{
    struct lock_ids ids = {state,
                           table,
                           g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                           g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                           g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                           .collections = 1};

    return g_memdup2(&ids, sizeof(ids));
}

void lock_ids_free(struct lock_ids *ids)
{
    g_hash_table_unref(ids->monitors);
    g_hash_table_unref(ids->marks);
    g_hash_table_unref(ids->sites);
    g_free(ids);
}

void lock_ids_note(struct lock_ids *ids, const struct record_header *record)
{
    if (record->kind == RECORD_GC)
        ids->collections++;
}

static void *entry_for(GHashTable *table, uint64_t key, size_t size)
{
    if (g_hash_table_size(table) > MAX_LOCKS)
        g_hash_table_remove_all(table);
    return find_or_add_word(table, key, size);
}

/* 0 if it cannot be read. */
static uint64_t type_in_table(const struct lock_ids *ids, uint64_t monitor)
{
    struct memory_reader reader = process_reader(ids->state->target->process);
    uint64_t index = memory_field(&reader, monitor, ids->table->index_offset, 4) & SYNC_INDEX_MASK;
    uint64_t rows = memory_pointer(&reader, ids->table->address, 0);
    uint64_t object = memory_pointer(&reader, rows, index * SYNC_ROW_BYTES + SYNC_ROW_OBJECT);
    uint64_t type = memory_pointer(&reader, object, 0);

    return reader.failed ? 0 : type & ~TYPE_TAG_MASK;
}

/* A runtime uses a dead object's monitor again, which shows only if the type differs. */
struct lock_id lock_ids_of_monitor(struct lock_ids *ids, const struct wait_record *record)
{
    struct monitor *monitor = entry_for(ids->monitors, record->monitor, sizeof(*monitor));

    if (monitor->read_at == ids->collections)
        return monitor->known;

    uint64_t handle =
        ids->table->address ? type_in_table(ids, record->monitor) : record->type_handle;
    struct type_info *type = symbolizer_type(ids->state->target->symbolizer, handle);
    uint32_t type_id = source_type_id(ids->state->catalog, type);

    /* An object read as it moves can seem to have any type, so a new one must show twice. */
    if (!monitor->known.number || (type && type_id != monitor->known.type &&
                                   (record->type_handle || type_id == monitor->last_type)))
        monitor->known = (struct lock_id){type_id, monitor->known.number && !monitor->is_sure
                                                       ? monitor->known.number
                                                       : ++ids->last_number};
    monitor->is_sure |= record->type_handle || (type && type_id == monitor->last_type);
    monitor->last_type = type_id;
    monitor->read_at = monitor->is_sure && type_id == monitor->known.type ? ids->collections : 0;
    return monitor->known;
}

/* Where a stack has only ever waited for one lock, a new address after a GC is that lock's. */
static void follow_move(struct lock_ids *ids, uint32_t stack, uint64_t key, struct marked *lock)
{
    struct waiting_site *site = entry_for(ids->sites, stack, sizeof(*site));
    struct marked *last = g_hash_table_lookup(ids->marks, GSIZE_TO_POINTER(site->key));

    if (lock->has_moved) {
        *lock = (struct marked){0}; /* it has not, after all */
        site->has_twins = true;
    }
    site->key = key;
    if (!last || last == lock || last->has_moved)
        return;
    site->has_twins |= lock->number || last->seen_at == ids->collections;
    if (!site->has_twins) {
        lock->number = last->number;
        last->has_moved = true;
    }
}

uint64_t lock_ids_of_mark(struct lock_ids *ids, const struct lock_wait *wait, uint64_t mark)
{
    if (!mark)
        return 0;

    /* Each type counts its marks in its own way. */
    uint64_t key = mark + wait->type * UINT64_C(0x9e3779b97f4a7c15);
    struct marked *lock = entry_for(ids->marks, key, sizeof(*lock));

    if (mark & MARK_IS_ADDRESS)
        follow_move(ids, wait->stack, key, lock);
    if (!lock->number)
        lock->number = ++ids->last_number;
    lock->seen_at = ids->collections;
    return lock->number;
}
