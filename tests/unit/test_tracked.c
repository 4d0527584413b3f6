#include "lifetime/tracked.h"
#include "support.h"

static void add(GArray *objects, GHashTable *origins, uint32_t stack, uint64_t address)
{
    struct tracked object = {
        address, 0, 240, origin_use(origins, &(struct origin){.stack = stack}), 10, true};

    g_array_append_val(objects, object);
}

Test(tracked, thinning_bounds_the_samples_and_keeps_each_sites_total_and_its_spread)
{
    g_autoptr(GArray) objects = g_array_new(false, false, sizeof(struct tracked));
    g_autoptr(GHashTable) origins = origins_new();
    uint64_t bytes[2] = {0}, early_bytes = 0;

    g_random_set_seed(7);
    for (uint64_t i = 0; i < 200000; i++) {
        add(objects, origins, i % 100 == 0, i);
        if (i % 100 == 99)
            tracked_thin(objects, true, 1000, origins);
        cr_assert_lt(objects->len, 1300);
    }
    for (guint i = 0; i < objects->len; i++) {
        const struct tracked *object = &g_array_index(objects, struct tracked, i);

        bytes[object->origin->stack] += object->bytes;
        early_bytes += object->address < 100000 ? object->bytes : 0;
    }
    cr_assert_eq(bytes[0], 198000ULL * 240);
    cr_assert_eq(bytes[1], 2000ULL * 240);
    cr_assert_float_eq((double)early_bytes / (200000 * 240), 0.5, 0.06);
}
