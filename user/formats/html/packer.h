/* The page's texts and numbers. Each text is there once, and is elsewhere its index. Numbers go in
 * columns, into one compressed stream that page/data.ts reads. */
#pragma once

#include <allocbpf/cleanup.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

struct packer;

/* The caller owns the result. */
struct packer *packer_new(void);
void packer_free(struct packer *packer);
DEFINE_AUTOPTR(Packer, packer)

/* 0 for "", and for NULL. */
uint32_t packer_text(struct packer *packer, const char *text);

/* Adds a number to the column that is being written. */
void packer_add(struct packer *packer, int64_t number);
void packer_add_real(struct packer *packer, double number);

/* Ends that column, and returns where it is. */
json_t *packer_column(struct packer *packer);

/* Writes `page`, an object, with the texts and the numbers. Takes over `page`. */
void packer_write(struct packer *packer, FILE *file, json_t *page);

/* A tree of nodes that each have a parent and a number. The root is node 0. */
struct packed_tree;

struct packed_tree *packed_tree_new(void);
void packed_tree_free(struct packed_tree *tree);
DEFINE_AUTOPTR(PackedTree, packed_tree)

uint32_t packed_tree_child(struct packed_tree *tree, uint32_t parent, uint32_t number);

/* Renumbers the nodes, so that each subtree is a range. No child may be added after that. Returns
 * each node's new number, and the caller frees the result. */
uint32_t *packed_tree_sort(struct packed_tree *tree);

json_t *packer_tree(struct packer *packer, const struct packed_tree *tree);
