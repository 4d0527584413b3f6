#include "packer.h"

#include "gzip.h"
#include "json_cells.h"

#include <math.h>

struct packer {
    GHashTable *indexes; /* a text, which `texts` owns -> its index */
    json_t *texts;
    GByteArray *column, *packed;
    uint64_t count, offset; /* of the numbers in that column, and of the bytes before it */
    struct gzip *gzip;
};

struct packer *packer_new(void)
{
    struct packer packer = {g_hash_table_new(g_str_hash, g_str_equal), json_pack("[s]", ""),
                            g_byte_array_new(), g_byte_array_new(), .gzip = gzip_new()};

    return g_memdup2(&packer, sizeof(packer));
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    gzip_free(packer->gzip);
    g_byte_array_unref(packer->packed);
    g_byte_array_unref(packer->column);
    g_hash_table_unref(packer->indexes);
    json_decref(packer->texts);
    g_free(packer);
}

uint32_t packer_text(struct packer *packer, const char *text)
{
    if (!text || !*text)
        return 0;

    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(packer->indexes, text));
    json_t *copy = index ? NULL : json_string(text);

    if (!copy)
        return index;
    index = (uint32_t)json_array_size(packer->texts);
    g_hash_table_insert(packer->indexes, (char *)json_string_value(copy), GUINT_TO_POINTER(index));
    json_array_append_new(packer->texts, copy);
    return index;
}

/* Seven bits in each byte, the lowest first. The very lowest is the sign. */
void packer_add(struct packer *packer, int64_t number)
{
    uint64_t left = number < 0 ? 2 * ~(uint64_t)number + 1 : 2 * (uint64_t)number;
    uint8_t bytes[10];
    guint length = 0;

    for (; left > 0x7f; left >>= 7)
        bytes[length++] = (uint8_t)(left | 0x80);
    bytes[length++] = (uint8_t)left;
    g_byte_array_append(packer->column, bytes, length);
    packer->count++;
}

void packer_add_real(struct packer *packer, double number)
{
    packer_add(packer, isnan(number) ? 0 : llround(CLAMP(number, -9e18, 9e18)));
}

static void compress(struct packer *packer, enum gzip_flush flush)
{
    const GByteArray *more =
        gzip_add(packer->gzip, packer->column->data, packer->column->len, flush);

    g_byte_array_append(packer->packed, more->data, more->len);
    packer->offset += packer->column->len;
    packer->count = 0;
    g_byte_array_set_size(packer->column, 0);
}

json_t *packer_column(struct packer *packer)
{
    json_t *place = json_pack("[II]", integer(packer->offset), integer(packer->count));

    compress(packer, GZIP_MORE);
    return place;
}

void packer_write(struct packer *packer, FILE *file, json_t *page)
{
    compress(packer, GZIP_LAST);

    g_autofree char *numbers = g_base64_encode(packer->packed->data, packer->packed->len);

    json_object_set(page, "texts", packer->texts);
    json_object_set_new(page, "numbers", json_string_nocheck(numbers));
    json_put(file, page);
}

struct packed_node {
    uint32_t parent, number;
};

struct packed_tree {
    GArray *nodes;
    GHashTable *children; /* a parent and a number -> their node */
};

struct packed_tree *packed_tree_new(void)
{
    struct packed_tree tree = {g_array_set_size(ROWS_OF(packed_node), 1),
                               g_hash_table_new(hash_word, NULL)};

    return g_memdup2(&tree, sizeof(tree));
}

void packed_tree_free(struct packed_tree *tree)
{
    if (!tree)
        return;
    g_hash_table_unref(tree->children);
    g_array_unref(tree->nodes);
    g_free(tree);
}

uint32_t packed_tree_child(struct packed_tree *tree, uint32_t parent, uint32_t number)
{
    void *key = GSIZE_TO_POINTER((uint64_t)parent << 32 | number);
    uint32_t child = GPOINTER_TO_UINT(g_hash_table_lookup(tree->children, key));

    if (!child) {
        child = tree->nodes->len;
        g_array_append_vals(tree->nodes, &(struct packed_node){parent, number}, 1);
        g_hash_table_insert(tree->children, key, GUINT_TO_POINTER(child));
    }
    return child;
}

uint32_t *packed_tree_sort(struct packed_tree *tree)
{
    guint count = tree->nodes->len;
    struct packed_node *nodes = (void *)tree->nodes->data;
    g_autofree struct packed_node *old = g_memdup2(nodes, count * sizeof(*nodes));
    g_autofree uint32_t *below = g_new0(uint32_t, count), *taken = g_new0(uint32_t, count);
    uint32_t *places = g_new0(uint32_t, count);

    g_hash_table_remove_all(tree->children);
    for (guint node = count - 1; node > 0; node--)
        below[old[node].parent] += below[node] + 1;
    for (guint node = 1; node < count; node++) {
        uint32_t parent = old[node].parent;

        places[node] = places[parent] + 1 + taken[parent];
        taken[parent] += below[node] + 1;
        nodes[places[node]] = (struct packed_node){places[parent], old[node].number};
    }
    return places;
}

json_t *packer_tree(struct packer *packer, const struct packed_tree *tree)
{
    const struct packed_node *nodes = (const void *)tree->nodes->data;

    for (guint node = 0; node < tree->nodes->len; node++)
        packer_add(packer, node - nodes[node].parent);

    json_t *back = packer_column(packer);

    for (guint node = 0; node < tree->nodes->len; node++)
        packer_add(packer, nodes[node].number);
    return json_pack("{so so}", "back", back, "numbers", packer_column(packer));
}
