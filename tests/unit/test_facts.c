#include "facts.h"
#include "support.h"

#include <allocbpf/units.h>

#define START_NS (5 * NS_PER_S)
#define SITES 5

struct stretch {
    uint32_t site;
    uint64_t begin_ns, ns;
};

static void begin(struct recording *recording)
{
    static const struct rules no_rules;

    recording_init(recording, &no_rules);
    fact_store_init(recording);
    recording->keeps_facts = true;
    recording->start_ns = START_NS;
}

/* As the page adds them up. */
static struct amount sum_of(const struct fact_site *site, uint32_t from, uint32_t to)
{
    struct amount sum = {0};
    struct fact fact;

    for (uint32_t i = 0; i < site->count; i++) {
        uint32_t step = fact_site_cell(site, i, &fact);

        if (step < from || step >= to)
            continue;
        sum.ns += (uint64_t)fact.values[FACT_NS];
        sum.count += (uint64_t)fact.values[FACT_COUNT];
        sum.count += step == from ? (uint64_t)fact.values[FACT_CARRIED] : 0;
    }
    return sum;
}

static struct amount overlap_of(const GArray *stretches, uint32_t site, uint64_t from_ns,
                                uint64_t to_ns)
{
    struct amount sum = {0};

    for (guint i = 0; i < stretches->len; i++) {
        struct stretch one = g_array_index(stretches, struct stretch, i);
        uint64_t ns =
            saturating_span(MAX(one.begin_ns, from_ns), MIN(one.begin_ns + one.ns, to_ns));

        if (one.site == site)
            amount_add(&sum, (struct amount){.count = ns > 0, .ns = ns});
    }
    return sum;
}

Test(facts, any_range_of_steps_has_what_overlaps_it_however_often_they_doubled)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(22);
    g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(struct stretch));
    struct recording recording;

    begin(&recording);

    struct facts *facts = facts_new(&recording);

    for (int i = 1; i <= 1000; i++) {
        struct stretch one = {(uint32_t)g_rand_int_range(random, 0, SITES),
                              (uint64_t)g_rand_double_range(random, 0, 1e8 * i),
                              (uint64_t)g_rand_double_range(random, 1, i % 2 ? 1e6 : 1e9)};

        g_array_append_val(stretches, one);
        facts_spread(facts, (struct site_key){.stack = one.site}, START_NS + one.begin_ns, one.ns,
                     fact_of((struct amount){.count = 1, .ns = one.ns}));
    }

    const struct fact_steps *steps = fact_store_steps(&recording);
    g_autoptr(GPtrArray) sites = facts_sites(facts);

    cr_assert(sites->len == SITES && steps->step_ns == NS_PER_S / 8);
    for (int i = 0; i < 500; i++) {
        uint32_t site = (uint32_t)i % SITES;
        uint32_t from = (uint32_t)g_rand_int_range(random, 0, (int)steps->count);
        uint32_t to = (uint32_t)g_rand_int_range(random, (int)from + 1, (int)steps->count + 1);
        struct amount got = sum_of(sites->pdata[site], from, to);
        struct amount want =
            overlap_of(stretches, site, from * steps->step_ns, to * steps->step_ns);

        cr_assert(got.ns == want.ns && got.count == want.count, "steps %u to %u", from, to);
    }
    arena_free(recording.arena);
}

Test(facts, too_many_cells_cost_resolution_and_no_amount)
{
    enum {
        MANY = 1000,
        LENGTH_S = 1000
    };
    struct recording recording;

    begin(&recording);

    struct facts *facts = facts_new(&recording);

    for (uint64_t second = 0; second < LENGTH_S; second++)
        for (uint32_t site = 0; site < MANY; site++)
            facts_put(facts, (struct site_key){.stack = site}, START_NS + second * NS_PER_S,
                      &(struct fact){{[FACT_COUNT] = 1}});

    g_autoptr(GPtrArray) sites = facts_sites(facts);

    cr_assert_eq(fact_store_steps(&recording)->step_ns, 4 * NS_PER_S);
    cr_assert_eq(sum_of(sites->pdata[MANY - 1], 0, MAX_FACT_STEPS).count, LENGTH_S);
    arena_free(recording.arena);
}
