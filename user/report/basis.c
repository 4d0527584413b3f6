#include "basis.h"

#include <math.h>

#define BIAS_OF_A_SHIFT 0.35
#define ERROR_OF_A_COST 0.05 /* a part's, if it is sampled */
#define NOTABLE_SHARE 0.01
#define UNKNOWN_RATE_ERROR 0.2

const char *basis_name(enum basis_kind kind)
{
    static const char *const names[] = {[BASIS_TOTAL] = "total",
                                        [BASIS_SECOND] = "second",
                                        [BASIS_WINDOW] = "window",
                                        [BASIS_REQUEST] = "request"};

    return names[kind];
}

GHashTable *basis_part_scales(const struct report *old, const struct report *new,
                              enum basis_kind kind)
{
    GHashTable *scales = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) olds = g_hash_table_new(g_str_hash, g_str_equal);

    if (!old->load.parts[kind] || !new->load.parts[kind])
        return scales;
    FOR_EACH_ROW (struct load_part, part, old->load.parts[kind])
        g_hash_table_insert(olds, (char *)part->name, part);
    FOR_EACH_ROW (const struct load_part, part, new->load.parts[kind]) {
        const struct load_part *before = g_hash_table_lookup(olds, part->name);
        double scale = before && before->count ? (double)part->count / (double)before->count : 0;

        if (scale > 0)
            g_hash_table_insert(scales, (char *)part->name, g_memdup2(&scale, sizeof(scale)));
    }
    return scales;
}

GHashTable *basis_route_biases(const struct basis *basis, const struct report *old,
                               const struct report *new)
{
    GHashTable *biases = basis_part_scales(old, new, BASIS_REQUEST);
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, biases);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        double *shift = value;

        *shift = BIAS_OF_A_SHIFT * (1 - MIN(*shift / basis->scale, basis->scale / *shift));
    }
    return biases;
}

static double time_scale(const struct report *old, const struct report *new)
{
    return (double)MAX(new->duration_ns, 1) / (double)MAX(old->duration_ns, 1);
}

/* The old cost of each part, at its new count. A part that is new is expected to cost the mean. The
 * rest of the work may go by the load or by the clock, so it is taken half way. */
static void weigh_parts(struct basis *basis, const struct report *old, const struct report *new)
{
    g_autoptr(GHashTable) scales = basis_part_scales(old, new, basis->kind);
    const GArray *parts = old->load.parts[basis->kind];
    double cost = 0, rest = 0, expected = 0, matched = 0;

    FOR_EACH_ROW (const struct load_part, part, parts) {
        const double *scale = g_hash_table_lookup(scales, part->name);

        *(part->count ? &cost : &rest) += (double)part->cost;
        expected += scale ? *scale * (double)part->cost : 0;
        matched += scale ? *scale * (double)part->count : 0;
    }
    expected += MAX(round((double)new->load.counts[basis->kind] - matched), 0) * cost /
                (double)old->load.counts[basis->kind];
    if (cost <= 0 || expected <= 0)
        return;

    double by_load = expected / cost;
    double drift = rest / (cost + rest) * (time_scale(old, new) - by_load) / 2;

    basis->scale = by_load + drift;
    basis->bias = fabs(drift) / basis->scale;
    FOR_EACH_ROW (const struct load_part, part, parts) {
        const double *scale = g_hash_table_lookup(scales, part->name);

        if (scale && (double)part->cost >= NOTABLE_SHARE * cost)
            basis->mix = MAX(basis->mix, fabs(*scale / by_load - 1));
    }
    if (old->is_sampled)
        basis->error = ERROR_OF_A_COST * basis->mix;
}

/* A launch is compared as a whole, however long it took. */
static bool is_a_slice(const struct report *report)
{
    const struct event_settings *settings = &report->recording->settings;

    return (!settings->is_launch || report->rules->to_ns) && !settings->is_from_mono &&
           settings->modes != MODE_SNAPSHOT && report->duration_ns;
}

/* An exact log that is too short to have a rate may as well have been meant as a whole. */
static struct basis per_second(const struct report *old, const struct report *new)
{
    struct basis basis = {BASIS_SECOND, time_scale(old, new)};

    if (old->load.rate_error >= 0 && new->load.rate_error >= 0)
        basis.error = hypot(old->load.rate_error, new->load.rate_error);
    else if (old->is_sampled || new->is_sampled)
        basis.error = UNKNOWN_RATE_ERROR;
    else
        basis.bias = fabs(1 / basis.scale - 1);
    return basis;
}

struct basis basis_of(const struct report *old, const struct report *new)
{
    static const enum basis_kind counted[] = {BASIS_REQUEST, BASIS_WINDOW};

    for (size_t i = 0; i < G_N_ELEMENTS(counted); i++) {
        enum basis_kind kind = counted[i];

        if (!old->load.counts[kind] || !new->load.counts[kind])
            continue;

        struct basis basis = {kind,
                              (double)new->load.counts[kind] / (double)old->load.counts[kind]};

        if (old->load.parts[kind] && new->load.parts[kind])
            weigh_parts(&basis, old, new);
        return basis;
    }
    return is_a_slice(old) && is_a_slice(new) ? per_second(old, new)
                                              : (struct basis){BASIS_TOTAL, 1};
}
