#include "facts.h"

#include "doubt.h"
#include "rows.h"

#include <allocbpf/units.h>

#define FIRST_STEP_NS (NS_PER_S / 512) /* so that longer ones are whole seconds */
#define MAX_CELLS 400000               /* beside the first of each site */
#define LEAST_STEPS 128                /* even with more cells than that */
#define RECENT_SITES 256

_Static_assert(FACT_LONGEST == (int)MEASURE_KINDS && FACT_VALUES <= 64, "values have bits");

struct fact_store {
    struct fact_steps steps;
    GPtrArray *sets;     /* struct facts */
    GHashTable *windows; /* event_thread -> the id of the window that it allocates in */
    uint64_t later_cells;

    /* An exact log has an event for each object, and most have the labels of the last. */
    struct {
        uint32_t route, tid, labels;
        const char *window;
    } last;
};

struct facts {
    const struct recording *recording;
    GHashTable *sites; /* a set of struct fact_site */
    struct fact_site *recent[RECENT_SITES];
};

void fact_store_init(struct recording *recording)
{
    struct fact_store *store = ARENA_NEW(recording->arena, fact_store);

    store->steps.step_ns = FIRST_STEP_NS;
    store->steps.count = 1;
    store->sets = ARENA_KEEP(recording->arena, g_ptr_array_new(), g_ptr_array_unref);
    store->windows = arena_map(recording->arena, NULL);
    recording->fact_store = store;
}

const struct fact_steps *fact_store_steps(const struct recording *recording)
{
    return &recording->fact_store->steps;
}

static void free_site(void *site)
{
    g_free(((struct fact_site *)site)->cells);
    g_free(site);
}

struct facts *facts_new(const struct recording *recording)
{
    struct facts *facts = ARENA_NEW(recording->arena, facts);
    GHashTable *sites = g_hash_table_new_full(site_key_hash, site_keys_equal, free_site, NULL);

    facts->recording = recording;
    facts->sites = ARENA_KEEP(recording->arena, sites, g_hash_table_unref);
    g_ptr_array_add(recording->fact_store->sets, facts);
    return facts;
}

static size_t width_of(uint64_t values)
{
    return 1 + (size_t)__builtin_popcountll(values);
}

static uint64_t values_in(const struct fact *fact)
{
    int used = fact->values[FACT_ESTIMATED_BYTES] != 0 ? FACT_VALUES : FACT_DEVIATIONS;
    uint64_t values = 0;

    for (int value = 0; value < used; value++)
        values |= (uint64_t)(fact->values[value] != 0) << value;
    return values;
}

static double *cell_at(const struct fact_site *site, uint32_t index)
{
    return site->cells + index * width_of(site->values);
}

uint32_t fact_site_cell(const struct fact_site *site, uint32_t index, struct fact *fact)
{
    const double *cell = cell_at(site, index), *next = cell + 1;

    *fact = (struct fact){0};
    for (uint64_t left = site->values; left; left &= left - 1)
        fact->values[__builtin_ctzll(left)] = *next++;
    return (uint32_t)*cell;
}

static void add_to_cell(double *cell, uint64_t values, const struct fact *fact)
{
    for (; values; values &= values - 1) {
        int value = __builtin_ctzll(values);

        cell++;
        *cell =
            value == FACT_LONGEST ? MAX(*cell, fact->values[value]) : *cell + fact->values[value];
    }
}

/* Returns how many more cells it has now. */
static uint32_t add_to_site(struct fact_site *site, uint32_t step, const struct fact *fact)
{
    size_t width = width_of(site->values);
    uint32_t at = site->count;

    while (at && *cell_at(site, at - 1) > step)
        at--;
    if (at && *cell_at(site, at - 1) == step) {
        add_to_cell(cell_at(site, at - 1), site->values, fact);
        return 0;
    }
    if (!(site->count & (site->count - 1)))
        site->cells = g_renew(double, site->cells, MAX(2 * (size_t)site->count, 1) * width);

    double *cell = cell_at(site, at);

    memmove(cell + width, cell, (site->count++ - at) * width * sizeof(double));
    memset(cell, 0, width * sizeof(double));
    *cell = step;
    add_to_cell(cell, site->values, fact);
    return 1;
}

/* Makes its cells anew, with room for those values, and so many steps in each. */
static void rebuild(struct fact_site *site, uint64_t values, uint32_t joined)
{
    struct fact_site old = *site;
    struct fact fact;

    *site = (struct fact_site){old.key, values};
    for (uint32_t i = 0; i < old.count; i++) {
        uint32_t step = fact_site_cell(&old, i, &fact);

        if (step % joined)
            fact.values[FACT_CARRIED] = 0;
        add_to_site(site, step / joined, &fact);
    }
    g_free(old.cells);
}

static void double_steps(struct fact_store *store)
{
    struct fact_steps *steps = &store->steps;

    steps->step_ns *= 2;
    steps->count = (steps->count + 1) / 2;
    for (size_t step = 0; step < MAX_FACT_STEPS; step++)
        steps->round_ends_ns[step] = step < steps->count ? MAX(steps->round_ends_ns[2 * step],
                                                               steps->round_ends_ns[2 * step + 1])
                                                         : 0;
    store->later_cells = 0;
    for (guint i = 0; i < store->sets->len; i++) {
        FOR_EACH_KEY (struct fact_site, site, ((struct facts *)store->sets->pdata[i])->sites) {
            rebuild(site, site->values, 2);
            store->later_cells += site->count - 1;
        }
    }
}

/* The time from where the steps begin, which has a step once this returns. */
static uint64_t reach(const struct recording *recording, uint64_t time_ns)
{
    struct fact_store *store = recording->fact_store;
    const struct rules *rules = recording->rules;
    uint64_t elapsed_ns = recording->start_ns ? saturating_span(recording->start_ns, time_ns) : 0;
    uint64_t offset_ns =
        saturating_span(rules->from_ns, MIN(elapsed_ns, rules->to_ns - 1)); /* 0 is no bound */

    while (offset_ns >= MAX_FACT_STEPS * (unsigned __int128)store->steps.step_ns ||
           (store->later_cells > MAX_CELLS && store->steps.count >= 2 * LEAST_STEPS))
        double_steps(store);
    if (offset_ns >= store->steps.count * (unsigned __int128)store->steps.step_ns)
        store->steps.count = (uint32_t)(offset_ns / store->steps.step_ns) + 1;
    return offset_ns;
}

void fact_store_consume(const struct recording *recording, const struct event *event)
{
    struct fact_store *store = recording->fact_store;

    if (event->kind == EVENT_SETTINGS && !(event->settings.modes & MODE_WINDOW)) {
        g_hash_table_remove_all(store->windows);
    } else if (event->kind == EVENT_WINDOW) {
        const char *id = event->window.id;

        g_hash_table_insert(store->windows, GSIZE_TO_POINTER(event_thread(event)),
                            (char *)(*id ? name_table_intern(recording->names, id) : ""));
    } else if (event->kind == EVENT_PROGRESS) {
        uint64_t offset_ns = reach(recording, event->time_ns);

        store->steps.round_ends_ns[offset_ns / store->steps.step_ns] = offset_ns;
    }
}

void fact_store_end(const struct recording *recording)
{
    reach(recording, recording->end_ns);
}

struct site_key fact_key_of(const struct recording *recording, const struct event *event,
                            uint64_t detail)
{
    struct fact_store *store = recording->fact_store;
    struct event_site site = event_site(event);
    uint32_t route = labels_route_of_event(recording->labels, event);
    const char *window =
        event->kind == EVENT_ALLOC && g_hash_table_size(store->windows)
            ? g_hash_table_lookup(store->windows, GSIZE_TO_POINTER(event_thread(event)))
            : NULL;

    if (route != store->last.route || event->tid != store->last.tid ||
        window != store->last.window) {
        uint32_t labels = labels_with_thread(recording->labels, route, event->tid);

        store->last = (__typeof__(store->last)){
            route, event->tid,
            window ? labels_with(recording->labels, labels, LABEL_WINDOW, window) : labels, window};
    }
    return (struct site_key){event->pid, store->last.labels, site.type, site.stack, detail};
}

struct fact fact_of(struct amount amount)
{
    struct fact fact = {0};

    for (int value = 0; value < MEASURE_KINDS; value++)
        fact.values[value] = (double)amount.values[value];
    return fact;
}

const struct fact_site *fact_site_of(Arena *arena, uint32_t pid, struct amount amount)
{
    struct fact_site *site = arena_own(arena, g_new0(struct fact_site, 1), free_site);
    struct fact fact = fact_of(amount);

    *site = (struct fact_site){{pid}, values_in(&fact)};
    add_to_site(site, 0, &fact);
    return site;
}

static struct fact fact_of_allocation(const struct recording *recording, const struct event *event)
{
    struct fact fact = fact_of(amount_of(&event->alloc));

    if (!event_is_estimate(event) || !modes_sample_allocations(recording->settings.modes))
        return fact;

    struct doubt doubt = {0};

    doubt_add_event(&doubt, event);
    fact.values[FACT_ESTIMATED_BYTES] = doubt.bytes.value;
    fact.values[FACT_ESTIMATED_SAMPLES] = (double)doubt.samples;
    fact.values[FACT_GUESSED_BYTES] = doubt.guessed_bytes;
    fact.values[FACT_VARIANCE] = doubt.bytes_variance;
    memcpy(&fact.values[FACT_DEVIATIONS], doubt.bytes.deviations, sizeof(doubt.bytes.deviations));
    memcpy(&fact.values[FACT_COUNT_DEVIATIONS], doubt.count.deviations,
           sizeof(doubt.count.deviations));
    return fact;
}

static void put_in_step(struct facts *facts, struct site_key key, uint64_t step,
                        const struct fact *fact)
{
    struct fact_site **recent = &facts->recent[site_key_hash(&key) % RECENT_SITES];

    if (!*recent || !site_keys_equal(&(*recent)->key, &key))
        *recent = site_set_get(facts->sites, key, sizeof(**recent));

    struct fact_site *site = *recent;
    uint64_t values = site->values | values_in(fact);
    bool is_first = !site->count;

    if (values != site->values)
        rebuild(site, values, 1);
    facts->recording->fact_store->later_cells += add_to_site(site, (uint32_t)step, fact) - is_first;
}

void facts_put(struct facts *facts, struct site_key key, uint64_t time_ns, const struct fact *fact)
{
    uint64_t offset_ns = reach(facts->recording, time_ns);

    put_in_step(facts, key, offset_ns / facts->recording->fact_store->steps.step_ns, fact);
}

void facts_spread(struct facts *facts, struct site_key key, uint64_t time_ns, uint64_t length_ns,
                  struct fact fact)
{
    uint64_t end_ns = MIN(time_ns, INT64_MAX);

    saturating_add(&end_ns, length_ns);

    uint64_t last_ns = reach(facts->recording, end_ns - (length_ns > 0));
    uint64_t from_ns = MIN(reach(facts->recording, time_ns), last_ns);
    uint64_t step_ns = facts->recording->fact_store->steps.step_ns,
             whole_ns = last_ns + 1 - from_ns;
    uint64_t ns = (uint64_t)MIN(fact.values[FACT_NS], 9e18);
    uint64_t cpu_ns = (uint64_t)MIN(fact.values[FACT_CPU_NS], 9e18), given_ns = 0;
    double count = fact.values[FACT_COUNT];

    /* Scaling the running sum loses nothing to rounding. */
    for (uint64_t step = from_ns / step_ns; step <= last_ns / step_ns; step++) {
        uint64_t due_ns = MIN((step + 1) * step_ns - from_ns, whole_ns);

        fact.values[FACT_NS] =
            (double)(part_of(ns, due_ns, whole_ns) - part_of(ns, given_ns, whole_ns));
        fact.values[FACT_CPU_NS] =
            (double)(part_of(cpu_ns, due_ns, whole_ns) - part_of(cpu_ns, given_ns, whole_ns));
        put_in_step(facts, key, step, &fact);
        fact.values[FACT_COUNT] = 0;
        fact.values[FACT_CARRIED] = count;
        given_ns = due_ns;
    }
}

void facts_add(struct facts *facts, const struct event *event, uint64_t detail,
               struct amount amount)
{
    const struct recording *recording = facts->recording;

    if (!recording->keeps_facts || !recording_keeps_time(recording, event->time_ns))
        return;

    struct fact fact = fact_of(amount);

    facts_put(facts, fact_key_of(recording, event, detail), event->time_ns, &fact);
}

void facts_add_allocation(struct facts *facts, const struct event *event)
{
    const struct recording *recording = facts->recording;

    if (!recording->keeps_facts)
        return;

    struct fact fact = fact_of_allocation(recording, event);

    facts_put(facts, fact_key_of(recording, event, 0), event->time_ns, &fact);
}

void facts_cancel(struct facts *facts, uint32_t pid, uint64_t time_ns)
{
    g_autoptr(GPtrArray) sites = facts_sites(facts);

    for (guint i = 0; i < sites->len; i++) {
        const struct fact_site *site = sites->pdata[i];
        struct fact back = {0}, cell;

        for (uint32_t n = 0; site->key.pid == pid && n < site->count; n++) {
            fact_site_cell(site, n, &cell);
            for (int value = 0; value < MEASURE_KINDS; value++)
                back.values[value] -= cell.values[value];
        }
        if (back.values[FACT_COUNT] != 0)
            facts_put(facts, site->key, time_ns, &back);
    }
}

static int compare_sites(const void *left, const void *right)
{
    return rows_compare(
        *(void *const *)left, *(void *const *)right,
        ORDER(KEY(site_key, pid, SMALLEST_FIRST), KEY(site_key, stack, SMALLEST_FIRST),
              KEY(site_key, type, SMALLEST_FIRST), KEY(site_key, detail, SMALLEST_FIRST),
              KEY(site_key, labels, SMALLEST_FIRST)));
}

GPtrArray *facts_sites(const struct facts *facts)
{
    GPtrArray *sites = g_ptr_array_sized_new(g_hash_table_size(facts->sites));

    FOR_EACH_KEY (struct fact_site, site, facts->sites)
        g_ptr_array_add(sites, site);
    g_ptr_array_sort(sites, compare_sites);
    return sites;
}
