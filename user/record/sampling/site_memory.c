#include "site_memory.h"

#include <glib.h>
#include <stdbool.h>

#define AGING 0.25

struct type_sites {
    double weight;
    uint32_t stacks[REMEMBERED_SITES];
};

struct site_memory {
    GArray *types; /* struct type_sites, by id */
    GRand *random;
};

struct site_memory *site_memory_new(void)
{
    struct site_memory *memory = g_new0(struct site_memory, 1);

    memory->types = g_array_new(false, true, sizeof(struct type_sites));
    memory->random = g_rand_new_with_seed(1);
    return memory;
}

void site_memory_free(struct site_memory *memory)
{
    if (!memory)
        return;
    g_rand_free(memory->random);
    g_array_unref(memory->types);
    g_free(memory);
}

void site_memory_add(struct site_memory *memory, uint32_t type, uint32_t stack, double weight)
{
    if (type >= memory->types->len)
        g_array_set_size(memory->types, type + 1);

    struct type_sites *sites = &g_array_index(memory->types, struct type_sites, type);

    sites->weight += weight;
    for (int i = 0; i < REMEMBERED_SITES; i++) {
        if (g_rand_int(memory->random) * sites->weight <= weight * UINT32_MAX)
            sites->stacks[i] = stack;
    }
}

void site_memory_age(struct site_memory *memory)
{
    for (guint i = 0; i < memory->types->len; i++)
        g_array_index(memory->types, struct type_sites, i).weight *= AGING;
}

const uint32_t *site_memory_stacks(const struct site_memory *memory, uint32_t type)
{
    const uint32_t *stacks = type < memory->types->len
                                 ? g_array_index(memory->types, struct type_sites, type).stacks
                                 : NULL;

    return stacks && stacks[0] ? stacks : NULL;
}
