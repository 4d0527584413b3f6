#include "site_memory.h"

#include "word_table.h"

#define AGING 0.25

struct sites {
    double weight;
    uint32_t stacks[REMEMBERED_SITES];
};

struct site_memory {
    GHashTable *size_classes; /* size class -> struct sites */
    GRand *random;
};

struct site_memory *site_memory_new(void)
{
    struct site_memory *memory = g_new0(struct site_memory, 1);

    memory->size_classes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    memory->random = g_rand_new_with_seed(1);
    return memory;
}

void site_memory_free(struct site_memory *memory)
{
    if (!memory)
        return;
    g_rand_free(memory->random);
    g_hash_table_unref(memory->size_classes);
    g_free(memory);
}

void site_memory_add(struct site_memory *memory, uint32_t size_class, uint32_t stack, double weight)
{
    struct sites *sites = table_entry(memory->size_classes, size_class, sizeof(*sites));

    sites->weight += weight;
    for (int i = 0; i < REMEMBERED_SITES; i++) {
        if (g_rand_int(memory->random) * sites->weight <= weight * UINT32_MAX)
            sites->stacks[i] = stack;
    }
}

void site_memory_age(struct site_memory *memory)
{
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, memory->size_classes);
    for (struct sites *sites; g_hash_table_iter_next(&iterator, NULL, (void **)&sites);)
        sites->weight *= AGING;
}

const uint32_t *site_memory_stacks(const struct site_memory *memory, uint32_t size_class)
{
    const struct sites *sites =
        g_hash_table_lookup(memory->size_classes, GUINT_TO_POINTER(size_class));

    return sites ? sites->stacks : NULL;
}
