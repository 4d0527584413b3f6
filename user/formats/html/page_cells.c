#include "page_cells.h"

#include "facts.h"
#include "uncertain.h"

#define DEVIATION_COARSENING 2.02 /* so that each fits in a byte */

typedef void pack_cell(struct packer *packer, const struct fact *fact, enum fact_value value);

/* An estimate's are given as what they leave of the whole. That is mostly 0, which takes no room.
 */
static void pack_value(struct packer *packer, const struct fact *fact, enum fact_value value)
{
    const double *values = fact->values;

    if (value == FACT_ESTIMATED_BYTES)
        packer_add_real(packer, values[FACT_BYTES] - values[value]);
    else if (value == FACT_ESTIMATED_SAMPLES)
        packer_add_real(packer, values[FACT_SAMPLES] - values[value]);
    else
        packer_add_real(packer, values[value]);
}

/* Of the count, only what does not follow from the bytes: nothing, if all objects are of a size. */
static struct event_error error_in(const struct fact *fact, enum fact_value first)
{
    const double *values = fact->values, *of_bytes = &values[FACT_DEVIATIONS];
    bool is_of_count = first == FACT_COUNT_DEVIATIONS;
    double per_byte = is_of_count ? values[FACT_COUNT] / MAX(values[FACT_BYTES], 1) : 0;
    struct uncertain estimate = {MAX(values[is_of_count ? FACT_COUNT : FACT_BYTES], 1)};

    for (int i = 0; i < REPLICATES; i++)
        estimate.deviations[i] = values[first + i] - per_byte * of_bytes[i];
    return uncertain_variance(&estimate) > 1e-6 ? uncertain_pack(&estimate)
                                                : (struct event_error){0};
}

static void pack_fineness(struct packer *packer, const struct fact *fact, enum fact_value first)
{
    packer_add(packer, error_in(fact, first).fineness);
}

static void pack_deviations(struct packer *packer, const struct fact *fact, enum fact_value first)
{
    struct event_error error = error_in(fact, first);

    for (int i = 0; error.fineness && i < REPLICATES; i++)
        packer_add_real(packer, error.deviations[i] / DEVIATION_COARSENING);
}

static json_t *column_of(struct packer *packer, const GPtrArray *sites, pack_cell *pack,
                         enum fact_value value)
{
    struct fact fact;

    for (guint i = 0; i < sites->len; i++) {
        const struct fact_site *site = sites->pdata[i];

        for (uint32_t cell = 0; cell < site->count; cell++) {
            fact_site_cell(site, cell, &fact);
            pack(packer, &fact, value);
        }
    }
    return packer_column(packer);
}

static json_t *steps_of(struct packer *packer, const GPtrArray *sites)
{
    struct fact fact;

    for (guint i = 0; i < sites->len; i++) {
        const struct fact_site *site = sites->pdata[i];

        for (uint32_t cell = 0, last = 0; cell < site->count; cell++) {
            uint32_t step = fact_site_cell(site, cell, &fact);

            packer_add(packer, step - last);
            last = step;
        }
    }
    return packer_column(packer);
}

static json_t *errors_of(struct packer *packer, const GPtrArray *sites, enum fact_value first)
{
    json_t *fineness = column_of(packer, sites, pack_fineness, first);

    return json_pack("{so so}", "fineness", fineness, "deviations",
                     column_of(packer, sites, pack_deviations, first));
}

void page_cells_pack(struct packer *packer, const GPtrArray *sites, json_t *breakdown)
{
    json_t *values = json_array();
    uint64_t used = 0;

    for (guint i = 0; i < sites->len; i++) {
        const struct fact_site *site = sites->pdata[i];

        packer_add(packer, site->count);
        used |= site->values;
    }
    json_object_set_new(breakdown, "cells", packer_column(packer));
    json_object_set_new(breakdown, "steps", steps_of(packer, sites));
    if (used & FACT_BIT(FACT_ESTIMATED_BYTES)) {
        json_t *of_bytes = errors_of(packer, sites, FACT_DEVIATIONS);

        used |= FACT_BIT(FACT_ESTIMATED_SAMPLES);
        json_object_set_new(
            breakdown, "errors",
            json_pack("[oo]", of_bytes, errors_of(packer, sites, FACT_COUNT_DEVIATIONS)));
    }
    for (enum fact_value value = 0; value < FACT_DEVIATIONS; value++)
        json_array_append_new(values, used & FACT_BIT(value)
                                          ? column_of(packer, sites, pack_value, value)
                                          : json_null());
    json_object_set_new(breakdown, "values", values);
}
