#include "object_tracker.h"

#include "alloc/estimator/size_class.h"
#include "live_set.h"
#include "weigher.h"

#include <allocbpf/units.h>
#include <math.h>

#define OBJECTS_AT_A_TIME 2048
#define MAX_UNPLACED 65536
#define UNLOADING_NS (10 * NS_PER_S) /* a domain runs on for a while after its probe */
#define MAX_YOUNG_SAMPLES 2048
#define MAX_LIVE_SAMPLES 8192 /* in a generation */

/* A sample's outcome waits for its weight. */
struct raw_outcome {
    struct tracked object;
    struct event event;
};

struct object_tracker {
    struct object_tracker_options options;
    GArray *objects[GENERATIONS]; /* struct tracked, by the youngest generation it can be in */
    GHashTable *origins;
    GHashTable *unplaced; /* tid -> struct newborn */
    struct weigher *weigher;
    GArray *raw_outcomes;
    struct live_set *outcomes;
    struct object_tracker_losses losses;
    uint64_t checked_ns;
    uint64_t unload_ns; /* an older object that is gone was freed by an unload */
};

static GArray *objects_new(void)
{
    return g_array_new(false, false, sizeof(struct tracked));
}

struct object_tracker *object_tracker_new(const struct object_tracker_options *options)
{
    struct object_tracker *tracker = g_new0(struct object_tracker, 1);

    tracker->options = *options;
    for (int generation = 0; generation < GENERATIONS; generation++)
        tracker->objects[generation] = objects_new();
    tracker->origins = origins_new();
    tracker->unplaced = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tracker->weigher = weigher_new();
    tracker->raw_outcomes = g_array_new(false, false, sizeof(struct raw_outcome));
    tracker->outcomes = live_set_new();
    return tracker;
}

void object_tracker_free(struct object_tracker *tracker)
{
    live_set_free(tracker->outcomes);
    g_array_unref(tracker->raw_outcomes);
    weigher_free(tracker->weigher);
    g_hash_table_unref(tracker->unplaced);
    g_hash_table_unref(tracker->origins);
    for (int generation = 0; generation < GENERATIONS; generation++)
        g_array_unref(tracker->objects[generation]);
    g_free(tracker);
}

static void set_amounts(struct tracked *object, double bytes, double count)
{
    object->bytes = (uint64_t)llround(CLAMP(bytes, 1, 1e18));
    object->count = (uint32_t)llround(CLAMP(count, 1, INT32_MAX));
}

static void add_to_live_set(struct object_tracker *tracker, const struct tracked *object,
                            struct event *event)
{
    event->outcome.objects = (struct event_alloc){object->origin->type, object->origin->stack,
                                                  object->bytes, object->count, 1};
    if (object->count)
        live_set_add(tracker->outcomes, event);
}

static void note_outcome(struct object_tracker *tracker, const struct tracked *object,
                         enum outcome outcome, uint32_t generation, uint64_t time_ns)
{
    uint64_t age_ns = outcome == OUTCOME_FREED ? time_ns - MIN(object->born_ns, time_ns) : 0;
    struct event event = {EVENT_OUTCOME,
                          tracker->options.pid,
                          object->origin->tid,
                          time_ns,
                          .outcome = {{0}, outcome, object->is_live, generation, age_ns},
                          .labels = object->origin->labels};

    if (object->is_raw) {
        object->origin->users++;
        g_array_append_vals(tracker->raw_outcomes, &(struct raw_outcome){*object, event}, 1);
    } else {
        add_to_live_set(tracker, object, &event);
    }
}

static void drop(struct object_tracker *tracker, const struct tracked *object, enum outcome outcome,
                 uint32_t generation, uint64_t time_ns)
{
    note_outcome(tracker, object, outcome, generation, time_ns);
    origin_release(tracker->origins, object->origin);
}

static void begin_to_track(struct object_tracker *tracker, const struct newborn *newborn)
{
    const struct origin origin = {
        newborn->tid,
        newborn->type,
        newborn->stack,
        tracker->options.is_exact ? 0 : size_class_of(newborn->type, newborn->size_bytes),
        newborn->size_bytes >= tracker->options.runtime->large_object_bytes,
        newborn->is_walked,
        newborn->type_handle,
        newborn->labels};
    struct tracked object = {newborn->address, newborn->time_ns,
                             .origin = origin_use(tracker->origins, &origin),
                             .is_raw = !tracker->options.is_exact};
    size_t count = 0;

    set_amounts(&object, newborn->bytes, newborn->bytes / (double)MAX(newborn->size_bytes, 1));
    for (int generation = 0; generation < GENERATIONS; generation++)
        count += tracker->objects[generation]->len;
    if (count < MAX_TRACKED_OBJECTS) {
        g_array_append_val(tracker->objects[0], object);
        return;
    }
    tracker->losses.too_many += object.count;
    drop(tracker, &object, OUTCOME_LOST, 0, tracker->options.start_ns);
}

void object_tracker_add(struct object_tracker *tracker, const struct newborn *object)
{
    if (object->time_ns < tracker->options.start_ns)
        return;
    if (object->address) {
        begin_to_track(tracker, object);
        return;
    }
    if (g_hash_table_size(tracker->unplaced) >= MAX_UNPLACED)
        g_hash_table_remove_all(tracker->unplaced);
    g_hash_table_insert(tracker->unplaced, GUINT_TO_POINTER(object->tid),
                        g_memdup2(object, sizeof(*object)));
}

/* If the probes were armed anew in between, this may be the place of a later object. */
void object_tracker_place(struct object_tracker *tracker, const struct placed_record *record)
{
    void *tid = GUINT_TO_POINTER(record->header.tid);
    struct newborn *object = g_hash_table_lookup(tracker->unplaced, tid);

    if (!object || object->placed_by != record->role)
        return;
    object->address = record->address;
    if (object->address && object->arming == record->arming)
        begin_to_track(tracker, object);
    g_hash_table_remove(tracker->unplaced, tid);
}

void object_tracker_weigh(struct object_tracker *tracker, const struct event_alloc *estimate,
                          uint32_t size_class)
{
    weigher_add_estimate(tracker->weigher, estimate, size_class);
}

uint64_t object_tracker_checked_ns(const struct object_tracker *tracker)
{
    return tracker->checked_ns;
}

typedef bool heap_question(struct runtime *runtime, const struct heap_moment *moment,
                           struct heap_object *objects, size_t count);

/* Returns false if the answers cannot be trusted. */
static bool ask(struct object_tracker *tracker, heap_question *question,
                const struct heap_moment *moment, const struct tracked *objects,
                struct heap_object *answers, size_t count)
{
    const struct object_tracker_options *options = &tracker->options;

    for (size_t i = 0; i < count; i++)
        answers[i] = (struct heap_object){objects[i].address, objects[i].origin->type_handle,
                                          objects[i].origin->is_large, OBJECT_STRAY};
    return question(options->runtime, moment, answers, count) && options->is_held(options->context);
}

static void take_answer(struct object_tracker *tracker, struct tracked *object,
                        const struct heap_object *answer, uint32_t generation, uint64_t time_ns)
{
    if (answer->state == OBJECT_STRAY && object->born_ns >= tracker->unload_ns) {
        tracker->losses.strays += object->origin->is_walked ? 0 : object->count;
        drop(tracker, object, OUTCOME_LOST, generation, time_ns);
    } else if (answer->state == OBJECT_STRAY || answer->state == OBJECT_DEAD) {
        drop(tracker, object, OUTCOME_FREED, generation, time_ns);
    } else {
        if (answer->state == OBJECT_ALIVE && !object->is_live)
            note_outcome(tracker, object, OUTCOME_SURVIVED, generation, time_ns);
        object->is_live |= answer->state == OBJECT_ALIVE;
        object->address = answer->address;
        g_array_append_vals(tracker->objects[MIN(answer->generation, GENERATIONS - 1)], object, 1);
    }
}

static void lose(struct object_tracker *tracker, GArray *objects, guint first, uint64_t time_ns)
{
    for (guint i = first; i < objects->len; i++) {
        const struct tracked *object = &g_array_index(objects, struct tracked, i);

        tracker->losses.unheld += object->count;
        drop(tracker, object, OUTCOME_LOST, 0, time_ns);
    }
    g_array_set_size(objects, first);
}

void object_tracker_lose(struct object_tracker *tracker, uint32_t generation, uint64_t time_ns)
{
    for (uint32_t younger = 0; younger <= MIN(generation, GENERATIONS - 1); younger++)
        lose(tracker, tracker->objects[younger], 0, time_ns);
}

static void check_all(struct object_tracker *tracker, GArray *objects,
                      const struct heap_moment *moment, uint64_t time_ns)
{
    struct heap_object answers[OBJECTS_AT_A_TIME];

    for (guint first = 0; first < objects->len; first += OBJECTS_AT_A_TIME) {
        struct tracked *part = &g_array_index(objects, struct tracked, first);
        size_t count = MIN(objects->len - first, OBJECTS_AT_A_TIME);

        if (!ask(tracker, tracker->options.runtime->ops->check_liveness, moment, part, answers,
                 count)) {
            lose(tracker, objects, first, time_ns);
            return;
        }
        for (size_t i = 0; i < count; i++)
            take_answer(tracker, &part[i], &answers[i], moment->generation, time_ns);
    }
}

bool object_tracker_check_liveness(struct object_tracker *tracker, const struct heap_moment *moment,
                                   uint64_t time_ns)
{
    uint32_t oldest = MIN(moment->generation, GENERATIONS - 1);
    GArray *condemned[GENERATIONS];

    tracker->checked_ns = time_ns;
    for (uint32_t generation = 0; generation <= oldest; generation++) {
        condemned[generation] = tracker->objects[generation];
        tracker->objects[generation] = objects_new();
    }
    /* The oldest first, which keeps neighbours together. */
    for (uint32_t generation = oldest + 1; generation--;) {
        check_all(tracker, condemned[generation], moment, time_ns);
        g_array_unref(condemned[generation]);
    }
    return tracker->options.runtime->ops->relocate && tracker->objects[0]->len;
}

/* All that can move has been filed as young. */
void object_tracker_relocate(struct object_tracker *tracker, const struct heap_moment *moment,
                             uint64_t time_ns)
{
    heap_question *relocate = tracker->options.runtime->ops->relocate;
    struct heap_object answers[OBJECTS_AT_A_TIME];
    GArray *objects = tracker->objects[0];

    for (guint first = 0; relocate && first < objects->len; first += OBJECTS_AT_A_TIME) {
        struct tracked *part = &g_array_index(objects, struct tracked, first);
        size_t count = MIN(objects->len - first, OBJECTS_AT_A_TIME);

        if (!ask(tracker, relocate, moment, part, answers, count)) {
            lose(tracker, objects, first, time_ns);
            return;
        }
        for (size_t i = 0; i < count; i++)
            part[i].address = answers[i].address;
    }
}

void object_tracker_note_unload(struct object_tracker *tracker, uint64_t time_ns)
{
    tracker->unload_ns = time_ns + UNLOADING_NS;
}

void object_tracker_thin(struct object_tracker *tracker)
{
    if (tracker->options.is_exact)
        return;
    for (int generation = 0; generation < GENERATIONS; generation++) {
        GArray *objects = tracker->objects[generation];

        tracked_thin(objects, false, MAX_YOUNG_SAMPLES, tracker->origins);
        tracked_thin(objects, true, MAX_LIVE_SAMPLES, tracker->origins);
    }
}

/* Each raw object is either still tracked, or in an outcome that has ended that. */
static void for_each_raw(struct object_tracker *tracker,
                         void (*act)(struct weigher *weigher, struct tracked *object))
{
    for (guint i = 0; i < tracker->raw_outcomes->len; i++) {
        struct raw_outcome *outcome = &g_array_index(tracker->raw_outcomes, struct raw_outcome, i);

        if (outcome->event.outcome.outcome != OUTCOME_SURVIVED)
            act(tracker->weigher, &outcome->object);
    }
    for (int generation = 0; generation < GENERATIONS; generation++) {
        GArray *objects = tracker->objects[generation];

        for (guint i = 0; i < objects->len; i++) {
            if (g_array_index(objects, struct tracked, i).is_raw)
                act(tracker->weigher, &g_array_index(objects, struct tracked, i));
        }
    }
}

static void weigh_epoch(struct object_tracker *tracker)
{
    for_each_raw(tracker, weigher_count);
    for_each_raw(tracker, weigher_weigh);
    for (guint i = 0; i < tracker->raw_outcomes->len; i++) {
        struct raw_outcome *outcome = &g_array_index(tracker->raw_outcomes, struct raw_outcome, i);

        if (outcome->object.is_raw)
            weigher_weigh_copy(tracker->weigher, &outcome->object);
        add_to_live_set(tracker, &outcome->object, &outcome->event);
        origin_release(tracker->origins, outcome->object.origin);
    }
    g_array_set_size(tracker->raw_outcomes, 0);
    weigher_close_epoch(tracker->weigher);
    for (int generation = 0; generation < GENERATIONS; generation++)
        tracked_drop_weightless(tracker->objects[generation], tracker->origins);
}

void object_tracker_flush(struct object_tracker *tracker, uint64_t time_ns, bool is_last)
{
    if (!tracker->options.is_exact)
        weigh_epoch(tracker);
    for (int generation = 0; is_last && generation < GENERATIONS; generation++) {
        const GArray *objects = tracker->objects[generation];

        for (guint i = 0; i < objects->len; i++) {
            if (!g_array_index(objects, struct tracked, i).is_live)
                note_outcome(tracker, &g_array_index(objects, struct tracked, i), OUTCOME_UNCHECKED,
                             0, time_ns);
        }
    }
    live_set_flush(tracker->outcomes, tracker->options.sink);
}

struct object_tracker_losses object_tracker_losses(const struct object_tracker *tracker)
{
    return tracker->losses;
}
