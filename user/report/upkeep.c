#include "upkeep.h"

#define CHUNK_BYTES 65536
#define MOST_POOL_MISSES 32 /* more at one site are arrays that are not given back */

/* The class library's caches, and what it keeps for each thread. */
static const char *const upkeep_methods[] = {
    "System.*..cctor",
    "System.Globalization.CultureData.*",
    "System.Globalization.CultureInfo.*",
    "System.Number.*CreateAndCacheString*",
    "System.RuntimeType+RuntimeTypeCache*",
    "System.RuntimeType.InitializeCache",
    "System.Runtime.CompilerServices.StaticsHelpers.*",
    "System.Threading.Lock.*",
    "System.Threading.PortableThreadPool*WorkerThread.MaybeAddWorkingWorker",
    "System.Threading.PortableThreadPool*GateThread.*",
    "System.Threading.Tasks.*.GetPostActionCallback",
    "System.Threading.Tasks.Task*.get_InternalCurrent*",
    "System.Threading.Thread.InitializeCurrentThread",
    "System.Threading.ThreadPool.RequestWorkerThread",
    "System.Threading.ThreadPoolWorkQueue*Enqueue*",
    "System.Threading.ThreadPoolWorkQueue*LocalPush*",
    "System.Threading.TimerQueue.SetTimer*",
};

/* An object's type and how the libraries came to make it, whoever has called them. */
struct origin {
    struct site_key key;
    const char *text;
    bool is_upkeep, is_pooled;
};

/* All that has one origin. */
struct sighting {
    struct amount amounts[SIDE_COUNT];
    const char *ids[SIDE_COUNT];
    bool has_more_ids;
};

static void describe(struct origin *origin, const struct recording *recording, GStringChunk *texts)
{
    struct located_frame frames[MAX_STACK_DEPTH];
    size_t depth =
        name_table_located(name_table_physical(recording->names), origin->key.stack, frames);
    g_autoptr(GString) text = g_string_new(name_table_type(recording->names, origin->key.type));

    origin->is_upkeep = !strcmp(text->str, "System.RuntimeType");
    for (size_t i = 0; i < depth && !(i && frames[i].is_mine); i++) {
        g_string_append_printf(text, "\n%s", frames[i].name);
        if (frames[i].is_mine)
            break;
        origin->is_pooled |= g_pattern_match_simple("System.Buffers.*ArrayPool*", frames[i].name);
        for (size_t m = 0; m < G_N_ELEMENTS(upkeep_methods); m++)
            origin->is_upkeep |= g_pattern_match_simple(upkeep_methods[m], frames[i].name);
    }
    origin->text = g_string_chunk_insert_const(texts, text->str);
}

static const struct origin *origin_of(GHashTable *origins, const struct recording *recording,
                                      const struct judged_entry *entry, GStringChunk *texts)
{
    struct origin *origin = site_set_get(
        origins, (struct site_key){.type = entry->key.type, entry->key.stack}, sizeof(*origin));

    if (!origin->text)
        describe(origin, recording, texts);
    return origin;
}

static void add_sighting(struct sighting *sighting, enum side side,
                         const struct judged_entry *entry)
{
    amount_add(&sighting->amounts[side], entry->amount);
    sighting->has_more_ids |= sighting->ids[side] && sighting->ids[side] != entry->id;
    sighting->ids[side] = entry->id;
}

/* As a lazy table does: the very same objects, under one id then and under another now. */
static bool has_moved(const struct sighting *sighting)
{
    const struct amount *old = &sighting->amounts[SIDE_OLD], *new = &sighting->amounts[SIDE_NEW];

    return !sighting->has_more_ids && old->bytes == new->bytes &&
           old->count == new->count &&g_strcmp0(sighting->ids[SIDE_OLD], sighting->ids[SIDE_NEW]);
}

GHashTable *upkeep_find(const struct report *old, const struct report *new)
{
    const struct report *sides[] = {[SIDE_OLD] = old, [SIDE_NEW] = new};
    GHashTable *upkeep = g_hash_table_new(NULL, NULL);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(CHUNK_BYTES);
    g_autoptr(GHashTable) sightings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_entry = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        g_autoptr(GHashTable) origins =
            g_hash_table_new_full(site_key_hash, site_keys_equal, g_free, NULL);

        FOR_EACH_ROW (struct judged_entry, entry, sides[side]->tally.entries) {
            const struct origin *origin = origin_of(origins, sides[side]->recording, entry, texts);
            struct sighting *sighting =
                find_or_add_word(sightings, (uintptr_t)origin->text, sizeof(*sighting));

            if (origin->is_upkeep ||
                (origin->is_pooled && entry->amount.count <= MOST_POOL_MISSES)) {
                g_hash_table_add(upkeep, entry);
            } else {
                add_sighting(sighting, side, entry);
                g_hash_table_insert(by_entry, entry, sighting);
            }
        }
    }
    g_hash_table_iter_init(&iterator, by_entry);
    for (void *entry, *sighting; g_hash_table_iter_next(&iterator, &entry, &sighting);) {
        if (has_moved(sighting))
            g_hash_table_add(upkeep, entry);
    }
    return upkeep;
}
