#include "newborns.h"

#include "estimator/size_class.h"
#include "lifetime/lifetime_source.h"
#include "word_keys.h"

#include <math.h>

#define NEIGHBOURS 16
#define FRAMES_OF_A_PLACE 2
#define FIRST_STREAK 64
#define STREAK_GROWTH 8

/* A size class's samples in a row at one place. Further out their stacks may differ, as a pool's
 * threads and the JIT's tiers make them. */
struct streak {
    uint32_t place, stack, route; /* of the last */
    uint64_t length, least_length;
    uint32_t broken_place; /* of the last streak that was long enough */
    uint64_t broken_least_length;
};

struct newborns {
    const struct source_state *state;
    GHashTable *streaks; /* by size class */
    uint64_t bump_ns;    /* of the last RECORD_BUMP */
};

struct newborns *newborns_new(const struct source_state *state)
{
    return g_memdup2(&(struct newborns){state, g_hash_table_new_full(NULL, NULL, NULL, g_free)},
                     sizeof(struct newborns));
}

void newborns_free(struct newborns *newborns)
{
    if (newborns)
        g_hash_table_unref(newborns->streaks);
    g_free(newborns);
}

/* NULL unless the size class is seen at one place alone. */
static const struct streak *only_site_of(const struct newborns *newborns, uint32_t type,
                                         uint64_t size_bytes)
{
    const struct streak *streak =
        g_hash_table_lookup(newborns->streaks, GUINT_TO_POINTER(size_class_of(type, size_bytes)));

    return streak && streak->length > streak->least_length ? streak : NULL;
}

/* Of the sample whose stack has just been built. */
static uint32_t last_route(const struct newborns *newborns)
{
    return stacks_last_flow(newborns->state->stacks).route;
}

/* A program may move on to another place. But if it comes back, there is a rare one too, and then a
 * streak there must be longer. */
static void note_site(struct newborns *newborns, const struct sample *sample)
{
    uint32_t place =
        catalog_hash_of_top(newborns->state->catalog, sample->stack, FRAMES_OF_A_PLACE) ^
        last_route(newborns) << 1;
    struct streak *streak = find_or_add_word(
        newborns->streaks, size_class_of(sample->type, sample->size_bytes), sizeof(*streak));

    if (streak->place && streak->place != place) {
        if (streak->length > streak->least_length) {
            streak->broken_place = streak->place;
            streak->broken_least_length = MAX(STREAK_GROWTH * streak->least_length, FIRST_STREAK);
        }
        streak->length = 0;
        streak->least_length =
            place == streak->broken_place ? streak->broken_least_length : FIRST_STREAK;
    }
    streak->place = place;
    streak->stack = sample->stack;
    streak->route = last_route(newborns);
    streak->length++;
}

/* A small object is sampled with a chance of about its size over the buffer's. */
void newborns_add_sample(struct newborns *newborns, const struct alloc_record *record,
                         const struct hit *hit, const struct sample *sample)
{
    note_site(newborns, sample);

    bool is_small = hit->group == GROUP_SMALL;
    bool stands_alone = !is_small || only_site_of(newborns, sample->type, sample->size_bytes);
    uint64_t bytes =
        MAX(sample->size_bytes, stands_alone ? 0 : newborns->state->runtime->buffer_bytes);

    object_tracker_add(
        lifetime_tracker(newborns->state),
        &(struct newborn){hit->tid, sample->type, sample->stack, record->type_handle,
                          sample->size_bytes, hit->time_ns,
                          (double)bytes * hit->weight * hit->thinning,
                          .placed_by = is_small ? PROBE_PLACED_SMALL : PROBE_PLACED_LARGE,
                          .arming = record->arming, .labels = last_route(newborns)});
}

void newborns_add_sighting(struct newborns *newborns, const struct alloc_record *record,
                           const struct sample *object)
{
    uint64_t born_ns = newborns->bump_ns;

    newborns->bump_ns = record->header.time_ns;
    if (!object)
        return;
    note_site(newborns, object);
    if (born_ns >
        object_tracker_checked_ns(lifetime_tracker(newborns->state))) /* else it may have moved */
        object_tracker_add(lifetime_tracker(newborns->state),
                           &(struct newborn){record->header.tid, object->type, object->stack,
                                             record->type_handle, object->size_bytes, born_ns,
                                             (double)object->size_bytes, record->context,
                                             .labels = last_route(newborns)});
}

static void add_neighbour(struct newborns *newborns, const struct alloc_record *record,
                          const struct buffer_walk *walk, size_t index, double weight)
{
    const struct walked_object *object = &walk->objects[index];
    const struct walked_size_class *found = &walk->size_classes[object->size_class];
    uint32_t type = source_type_id(newborns->state->catalog, found->type);
    const struct streak *site = only_site_of(newborns, type, object->size_bytes);

    if (site)
        object_tracker_add(lifetime_tracker(newborns->state),
                           &(struct newborn){record->header.tid, type, site->stack, found->handle,
                                             object->size_bytes, record->header.time_ns - index - 1,
                                             weight * object->size_bytes,
                                             record->header.copy_address + object->offset,
                                             .is_walked = true, site->route});
}

/* The first few of each size class from a random place on. */
void newborns_add_buffer(struct newborns *newborns, const struct alloc_record *record,
                         const struct hit *hit, const struct buffer_walk *walk)
{
    uint8_t taken[MAX_SIZE_CLASSES_IN_BUFFER] = {0};
    size_t first = g_random_int();

    for (size_t i = 0; hit->is_refill && i < walk->object_count; i++) {
        size_t index = (first + i) % walk->object_count,
               size_class = walk->objects[index].size_class;
        double count = (double)walk->size_classes[size_class].count;
        double wanted = ceil(NEIGHBOURS * count / (double)walk->object_count);

        if (taken[size_class] >= MIN(wanted, count))
            continue;
        taken[size_class]++;
        add_neighbour(newborns, record, walk, index,
                      hit->weight * hit->thinning * count / MIN(wanted, count));
    }
}
