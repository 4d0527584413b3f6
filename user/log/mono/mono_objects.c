/* A young object that a collection does not move is dead or pinned, and the log does not say which.
 * So it is kept until its address is used again or a heap snapshot lacks it, and is then counted as
 * freed by the first collection after it was last seen. */
#include "mono_objects.h"

#include "live_set.h"
#include "mlpd.h"
#include "word_keys.h"

#define RECENT_SLOTS 4096
#define OBJECTS_IN_SLOT 4 /* so that a recent object outlasts a collision */
#define MAX_OBJECTS 25000000

struct recent {
    uint64_t address;
    uint32_t type;
};

struct collection {
    uint64_t time_ns;
    uint32_t generation;
};

struct object {
    uint64_t born_ns, bytes;
    uint32_t tid, type, stack;
    uint32_t seen_after; /* so many collections */
    uint32_t snapshot;   /* the last that had it, from 1 */
    bool is_live;
};

struct mono_objects {
    uint32_t pid, snapshots;
    struct event_sink sink;
    struct recent recent[RECENT_SLOTS][OBJECTS_IN_SLOT]; /* the newest first */
    GHashTable *followed;   /* address -> struct object; NULL if none are */
    GHashTable *identities; /* address -> struct object_identity */
    uint64_t last_number;
    GArray *roots, *collections;
    struct collection latest; /* all zeros before the first */
    bool is_collecting;       /* in this pause */
    struct live_set *outcomes;
};

struct mono_objects *mono_objects_new(uint32_t pid, bool follows, struct event_sink sink)
{
    struct mono_objects *objects = g_new0(struct mono_objects, 1);

    objects->pid = pid;
    objects->sink = sink;
    objects->followed = follows ? g_hash_table_new_full(hash_word, NULL, NULL, g_free) : NULL;
    objects->identities = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    objects->roots = g_array_new(false, false, sizeof(struct mono_root));
    objects->collections = g_array_new(false, false, sizeof(struct collection));
    objects->outcomes = live_set_new();
    return objects;
}

void mono_objects_free(struct mono_objects *objects)
{
    live_set_free(objects->outcomes);
    g_array_unref(objects->collections);
    g_array_unref(objects->roots);
    g_hash_table_unref(objects->identities);
    g_clear_pointer(&objects->followed, g_hash_table_unref);
    g_free(objects);
}

static size_t slot_of(uint64_t address)
{
    return hash_word(GSIZE_TO_POINTER(address)) % RECENT_SLOTS;
}

static void remember(struct mono_objects *objects, uint64_t address, uint32_t type)
{
    struct recent *slot = objects->recent[slot_of(address)];

    memmove(slot + 1, slot, (OBJECTS_IN_SLOT - 1) * sizeof(*slot));
    *slot = (struct recent){address, type};
}

uint32_t mono_objects_type_at(const struct mono_objects *objects, uint64_t address)
{
    const struct recent *slot = objects->recent[slot_of(address)];

    for (size_t i = 0; i < OBJECTS_IN_SLOT; i++) {
        if (slot[i].address == address)
            return slot[i].type;
    }
    return 0;
}

struct object_identity mono_objects_identify(struct mono_objects *objects, uint64_t address)
{
    uint32_t type = mono_objects_type_at(objects, address);
    struct object_identity *known =
        g_hash_table_lookup(objects->identities, GSIZE_TO_POINTER(address));

    if (!known || (type && known->type && type != known->type)) {
        known = g_memdup2(&(struct object_identity){++objects->last_number, type}, sizeof(*known));
        g_hash_table_insert(objects->identities, GSIZE_TO_POINTER(address), known);
    }
    return *known;
}

GArray *mono_objects_roots(const struct mono_objects *objects)
{
    return objects->roots;
}

static void note_outcome(struct mono_objects *objects, const struct object *object,
                         enum outcome outcome, struct collection by)
{
    uint64_t age_ns = outcome == OUTCOME_FREED ? by.time_ns - MIN(object->born_ns, by.time_ns) : 0;

    live_set_add(objects->outcomes,
                 &(struct event){EVENT_OUTCOME, objects->pid, object->tid, by.time_ns,
                                 .outcome = {{object->type, object->stack, object->bytes, 1, 1},
                                             outcome,
                                             object->is_live,
                                             by.generation,
                                             age_ns}});
}

static bool is_young(const struct object *object)
{
    return !object->is_live && object->bytes <= MLPD_MAX_SMALL_BYTES;
}

static void note_death(struct mono_objects *objects, const struct object *object)
{
    const struct collection *all = (void *)objects->collections->data;
    bool is_known = is_young(object) && object->seen_after < objects->collections->len;

    note_outcome(objects, object, OUTCOME_FREED,
                 is_known ? all[object->seen_after] : objects->latest);
}

static void note_survival(struct mono_objects *objects, struct object *object)
{
    if (!object->is_live)
        note_outcome(objects, object, OUTCOME_SURVIVED, objects->latest);
    object->is_live = true;
}

/* Takes over `object`. */
static void place(struct mono_objects *objects, uint64_t address, struct object *object)
{
    const struct object *old = g_hash_table_lookup(objects->followed, GSIZE_TO_POINTER(address));

    if (old)
        note_death(objects, old);
    g_hash_table_insert(objects->followed, GSIZE_TO_POINTER(address), object);
    if (g_hash_table_size(objects->followed) <= MAX_OBJECTS)
        return;
    g_clear_pointer(&objects->followed, g_hash_table_unref);
    event_emit(objects->sink,
               &(struct event){EVENT_WARNING,
                               .warning = "lifetimes end where the log has more than " G_STRINGIFY(
                                   MAX_OBJECTS) " objects at once."});
}

void mono_objects_add(struct mono_objects *objects, uint64_t address, const struct event *alloc)
{
    remember(objects, address, alloc->alloc.type);
    if (!objects->followed)
        return;

    const struct object object = {alloc->time_ns,    alloc->alloc.bytes, alloc->tid,
                                  alloc->alloc.type, alloc->alloc.stack, objects->collections->len};

    place(objects, address, g_memdup2(&object, sizeof(object)));
}

void mono_objects_move(struct mono_objects *objects, uint64_t from, uint64_t to)
{
    uint32_t type = mono_objects_type_at(objects, from);
    void *object = NULL;

    if (type)
        remember(objects, to, type);
    if (g_hash_table_size(objects->identities) &&
        g_hash_table_steal_extended(objects->identities, GSIZE_TO_POINTER(from), NULL, &object))
        g_hash_table_insert(objects->identities, GSIZE_TO_POINTER(to), object);
    if (!objects->followed ||
        !g_hash_table_steal_extended(objects->followed, GSIZE_TO_POINTER(from), NULL, &object))
        return;
    note_survival(objects, object);
    place(objects, to, object);
}

/* A concurrent collection frees in the pause where it ends. */
void mono_objects_note_gc(struct mono_objects *objects, const struct event *gc)
{
    if (gc->gc.step == GC_PAUSE_BEGIN) {
        g_array_set_size(objects->roots, 0);
    } else if (gc->gc.step == GC_COLLECTION_BEGIN || gc->gc.step == GC_COLLECTION_END) {
        objects->latest = (struct collection){gc->time_ns, gc->gc.generation};
        objects->is_collecting |= gc->gc.step == GC_COLLECTION_END;
    } else if (gc->gc.step == GC_PAUSE_END && objects->is_collecting && objects->followed) {
        g_array_append_val(objects->collections, objects->latest);
        objects->is_collecting = false;
        live_set_flush(objects->outcomes, objects->sink);
    }
}

void mono_objects_see(struct mono_objects *objects, uint64_t address)
{
    struct object *object = objects->followed
                                ? g_hash_table_lookup(objects->followed, GSIZE_TO_POINTER(address))
                                : NULL;

    if (!object)
        return;
    object->snapshot = objects->snapshots + 1;
    note_survival(objects, object);
}

static gboolean is_missing(G_GNUC_UNUSED void *address, void *object, void *pointer)
{
    struct mono_objects *objects = pointer;

    if (((struct object *)object)->snapshot == objects->snapshots)
        return false;
    note_death(objects, object);
    return true;
}

void mono_objects_end_snapshot(struct mono_objects *objects)
{
    objects->snapshots++;
    g_array_set_size(objects->roots, 0);
    if (objects->followed)
        g_hash_table_foreach_remove(objects->followed, is_missing, objects);
}

void mono_objects_finish(struct mono_objects *objects, uint64_t time_ns)
{
    GHashTableIter iterator;

    if (!objects->followed)
        return;
    g_hash_table_iter_init(&iterator, objects->followed);
    for (struct object *object; g_hash_table_iter_next(&iterator, NULL, (void **)&object);) {
        if (is_young(object) && object->seen_after < objects->collections->len)
            note_death(objects, object);
        else if (!object->is_live)
            note_outcome(objects, object, OUTCOME_UNCHECKED, (struct collection){time_ns});
    }
    live_set_flush(objects->outcomes, objects->sink);
}
