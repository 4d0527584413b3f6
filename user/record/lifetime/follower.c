#include "follower.h"

#include "followed.h"
#include "live_set.h"

#include <allocbpf/units.h>
#include <math.h>

#define GENERATIONS 3
#define OBJECTS_AT_A_TIME 2048
#define MAX_UNPLACED 65536
#define UNLOADING_NS (10 * NS_PER_S) /* a domain runs on for a while after its probe */
#define MAX_YOUNG_SAMPLES 512
#define MAX_LIVE_SAMPLES 8192 /* in a generation */

/* A sample's outcome waits for its weight. */
struct raw_outcome {
    struct followed object;
    struct event event;
};

/* One site in this round. */
struct weighing {
    struct origin site; /* its thread, type and stack alone */
    double raw_bytes, estimated_bytes;
};

struct follower {
    struct follower_options options;
    GArray *objects[GENERATIONS]; /* struct followed, by the youngest generation it can be in */
    GHashTable *origins;
    GHashTable *unplaced; /* tid -> struct newborn */
    GHashTable *weighings;
    GArray *raw_outcomes;
    struct live_set *book;
    struct follower_losses losses;
    uint64_t unload_ns; /* an older object that is gone was freed by an unload */
};

static GArray *objects_new(void)
{
    return g_array_new(false, false, sizeof(struct followed));
}

struct follower *follower_new(const struct follower_options *options)
{
    struct follower *follower = g_new0(struct follower, 1);

    follower->options = *options;
    for (int generation = 0; generation < GENERATIONS; generation++)
        follower->objects[generation] = objects_new();
    follower->origins = origins_new();
    follower->unplaced = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    follower->weighings = origins_new();
    follower->raw_outcomes = g_array_new(false, false, sizeof(struct raw_outcome));
    follower->book = live_set_new();
    return follower;
}

void follower_free(struct follower *follower)
{
    live_set_free(follower->book);
    g_array_unref(follower->raw_outcomes);
    g_hash_table_unref(follower->weighings);
    g_hash_table_unref(follower->unplaced);
    g_hash_table_unref(follower->origins);
    for (int generation = 0; generation < GENERATIONS; generation++)
        g_array_unref(follower->objects[generation]);
    g_free(follower);
}

static struct weighing *weighing_of(struct follower *follower, const struct origin *origin)
{
    struct weighing key = {{origin->tid, origin->type, origin->stack}};
    struct weighing *weighing = g_hash_table_lookup(follower->weighings, &key);

    if (!weighing)
        g_hash_table_add(follower->weighings, weighing = g_memdup2(&key, sizeof(key)));
    return weighing;
}

static void set_amounts(struct followed *object, double bytes, double count)
{
    object->bytes = (uint64_t)llround(CLAMP(bytes, 1, 1e18));
    object->count = (uint32_t)llround(CLAMP(count, 1, INT32_MAX));
}

static void add_to_book(struct follower *follower, const struct followed *object,
                        struct event *event)
{
    event->outcome.objects = (struct event_alloc){object->origin->type, object->origin->stack,
                                                  object->bytes, object->count, 1};
    live_set_add(follower->book, event);
}

static void note_outcome(struct follower *follower, const struct followed *object,
                         enum outcome outcome, uint32_t generation, uint64_t time_ns)
{
    uint64_t age_ns = outcome == OUTCOME_FREED ? time_ns - MIN(object->born_ns, time_ns) : 0;
    struct event event = {EVENT_OUTCOME, follower->options.pid, object->origin->tid, time_ns,
                          .outcome = {{0}, outcome, object->is_live, generation, age_ns}};

    if (object->is_raw) {
        object->origin->users++;
        g_array_append_vals(follower->raw_outcomes, &(struct raw_outcome){*object, event}, 1);
    } else {
        add_to_book(follower, object, &event);
    }
}

static void drop(struct follower *follower, const struct followed *object, enum outcome outcome,
                 uint32_t generation, uint64_t time_ns)
{
    note_outcome(follower, object, outcome, generation, time_ns);
    origin_release(follower->origins, object->origin);
}

static void begin_to_follow(struct follower *follower, const struct newborn *newborn)
{
    const struct origin origin = {
        newborn->tid, newborn->type, newborn->stack,
        newborn->size_bytes >= follower->options.runtime->large_object_bytes, newborn->type_handle};
    struct followed object = {newborn->address, newborn->time_ns,
                              .origin = origin_use(follower->origins, &origin),
                              .is_raw = !follower->options.is_exact};
    size_t count = 0;

    set_amounts(&object, newborn->bytes, newborn->bytes / (double)MAX(newborn->size_bytes, 1));
    if (object.is_raw)
        weighing_of(follower, &origin)->raw_bytes += newborn->bytes;
    for (int generation = 0; generation < GENERATIONS; generation++)
        count += follower->objects[generation]->len;
    if (count < MAX_FOLLOWED_OBJECTS) {
        g_array_append_val(follower->objects[0], object);
        return;
    }
    follower->losses.too_many += object.count;
    drop(follower, &object, OUTCOME_LOST, 0, follower->options.start_ns);
}

void follower_add(struct follower *follower, const struct newborn *object)
{
    if (object->time_ns < follower->options.start_ns)
        return;
    if (object->address) {
        begin_to_follow(follower, object);
        return;
    }
    if (g_hash_table_size(follower->unplaced) >= MAX_UNPLACED)
        g_hash_table_remove_all(follower->unplaced);
    g_hash_table_insert(follower->unplaced, GUINT_TO_POINTER(object->tid),
                        g_memdup2(object, sizeof(*object)));
}

/* If the probes were armed anew in between, this may be the place of a later object. */
void follower_place(struct follower *follower, const struct placed_record *record)
{
    void *tid = GUINT_TO_POINTER(record->header.tid);
    struct newborn *object = g_hash_table_lookup(follower->unplaced, tid);

    if (!object || object->placed_by != record->role)
        return;
    object->address = record->address;
    if (object->address && object->arming == record->arming)
        begin_to_follow(follower, object);
    g_hash_table_remove(follower->unplaced, tid);
}

void follower_weigh(struct follower *follower, const struct event *estimate)
{
    const struct origin site = {estimate->tid, estimate->alloc.type, estimate->alloc.stack};

    weighing_of(follower, &site)->estimated_bytes += (double)estimate->alloc.bytes;
}

typedef bool heap_question(struct runtime *runtime, const struct heap_moment *moment,
                           struct heap_object *objects, size_t count);

/* Returns false if the answers cannot be trusted. */
static bool ask(struct follower *follower, heap_question *question,
                const struct heap_moment *moment, const struct followed *objects,
                struct heap_object *answers, size_t count)
{
    const struct follower_options *options = &follower->options;

    for (size_t i = 0; i < count; i++)
        answers[i] = (struct heap_object){objects[i].address, objects[i].origin->type_handle,
                                          objects[i].origin->is_large, OBJECT_STRAY};
    return question(options->runtime, moment, answers, count) && options->is_held(options->context);
}

static void take_answer(struct follower *follower, struct followed *object,
                        const struct heap_object *answer, uint32_t generation, uint64_t time_ns)
{
    if (answer->state == OBJECT_STRAY && object->born_ns >= follower->unload_ns) {
        follower->losses.strays += object->count;
        drop(follower, object, OUTCOME_LOST, generation, time_ns);
    } else if (answer->state == OBJECT_STRAY || answer->state == OBJECT_DEAD) {
        drop(follower, object, OUTCOME_FREED, generation, time_ns);
    } else {
        if (answer->state == OBJECT_ALIVE && !object->is_live)
            note_outcome(follower, object, OUTCOME_SURVIVED, generation, time_ns);
        object->is_live |= answer->state == OBJECT_ALIVE;
        object->address = answer->address;
        g_array_append_vals(follower->objects[MIN(answer->generation, GENERATIONS - 1)], object, 1);
    }
}

static void lose(struct follower *follower, GArray *objects, guint first, uint64_t time_ns)
{
    for (guint i = first; i < objects->len; i++) {
        const struct followed *object = &g_array_index(objects, struct followed, i);

        follower->losses.unheld += object->count;
        drop(follower, object, OUTCOME_LOST, 0, time_ns);
    }
    g_array_set_size(objects, first);
}

void follower_lose(struct follower *follower, uint32_t generation, uint64_t time_ns)
{
    for (uint32_t younger = 0; younger <= MIN(generation, GENERATIONS - 1); younger++)
        lose(follower, follower->objects[younger], 0, time_ns);
}

static void judge_all(struct follower *follower, GArray *objects, const struct heap_moment *moment,
                      uint64_t time_ns)
{
    struct heap_object answers[OBJECTS_AT_A_TIME];

    for (guint first = 0; first < objects->len; first += OBJECTS_AT_A_TIME) {
        struct followed *part = &g_array_index(objects, struct followed, first);
        size_t count = MIN(objects->len - first, OBJECTS_AT_A_TIME);

        if (!ask(follower, follower->options.runtime->ops->judge, moment, part, answers, count)) {
            lose(follower, objects, first, time_ns);
            return;
        }
        for (size_t i = 0; i < count; i++)
            take_answer(follower, &part[i], &answers[i], moment->generation, time_ns);
    }
}

bool follower_judge(struct follower *follower, const struct heap_moment *moment, uint64_t time_ns)
{
    uint32_t oldest = MIN(moment->generation, GENERATIONS - 1);
    GArray *condemned[GENERATIONS];

    for (uint32_t generation = 0; generation <= oldest; generation++) {
        condemned[generation] = follower->objects[generation];
        follower->objects[generation] = objects_new();
    }
    /* The oldest first, which keeps neighbours together. */
    for (uint32_t generation = oldest + 1; generation--;) {
        judge_all(follower, condemned[generation], moment, time_ns);
        g_array_unref(condemned[generation]);
    }
    return follower->options.runtime->ops->relocate && follower->objects[0]->len;
}

/* All that can move has been filed as young. */
void follower_relocate(struct follower *follower, const struct heap_moment *moment,
                       uint64_t time_ns)
{
    heap_question *relocate = follower->options.runtime->ops->relocate;
    struct heap_object answers[OBJECTS_AT_A_TIME];
    GArray *objects = follower->objects[0];

    for (guint first = 0; relocate && first < objects->len; first += OBJECTS_AT_A_TIME) {
        struct followed *part = &g_array_index(objects, struct followed, first);
        size_t count = MIN(objects->len - first, OBJECTS_AT_A_TIME);

        if (!ask(follower, relocate, moment, part, answers, count)) {
            lose(follower, objects, first, time_ns);
            return;
        }
        for (size_t i = 0; i < count; i++)
            part[i].address = answers[i].address;
    }
}

void follower_note_unload(struct follower *follower, uint64_t time_ns)
{
    follower->unload_ns = time_ns + UNLOADING_NS;
}

void follower_thin(struct follower *follower)
{
    if (follower->options.is_exact)
        return;
    for (int generation = 0; generation < GENERATIONS; generation++) {
        GArray *objects = follower->objects[generation];

        followed_thin(objects, false, MAX_YOUNG_SAMPLES, follower->origins);
        followed_thin(objects, true, MAX_LIVE_SAMPLES, follower->origins);
    }
}

static void settle(struct follower *follower, struct followed *object)
{
    if (!object->is_raw)
        return;

    const struct weighing *site = weighing_of(follower, object->origin);
    double factor = site->estimated_bytes > 0 && site->raw_bytes > 0
                        ? site->estimated_bytes / site->raw_bytes
                        : 1;

    set_amounts(object, (double)object->bytes * factor, object->count * factor);
    object->is_raw = false;
}

void follower_flush(struct follower *follower, uint64_t time_ns, bool is_last)
{
    for (guint i = 0; i < follower->raw_outcomes->len; i++) {
        struct raw_outcome *outcome = &g_array_index(follower->raw_outcomes, struct raw_outcome, i);

        settle(follower, &outcome->object);
        add_to_book(follower, &outcome->object, &outcome->event);
        origin_release(follower->origins, outcome->object.origin);
    }
    g_array_set_size(follower->raw_outcomes, 0);
    for (int generation = 0; generation < GENERATIONS; generation++) {
        GArray *objects = follower->objects[generation];

        for (guint i = 0; (is_last || !follower->options.is_exact) && i < objects->len; i++) {
            struct followed *object = &g_array_index(objects, struct followed, i);

            settle(follower, object);
            if (is_last && !object->is_live)
                note_outcome(follower, object, OUTCOME_UNJUDGED, 0, time_ns);
        }
    }
    g_hash_table_remove_all(follower->weighings);
    live_set_flush(follower->book, follower->options.sink);
}

struct follower_losses follower_losses(const struct follower *follower)
{
    return follower->losses;
}
