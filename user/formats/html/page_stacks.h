/* The one tree of stacks that all of the page's metrics share. */
#pragma once

#include "call_tree.h"
#include "packer.h"

struct page_stacks;

/* The caller owns the result. */
struct page_stacks *page_stacks_new(const struct report *report);
void page_stacks_free(struct page_stacks *stacks);
DEFINE_AUTOPTR(PageStacks, page_stacks)

/* Both return a node. */
uint32_t page_stacks_add(struct page_stacks *stacks, const struct site_row *site, bool has_type);
uint32_t page_stacks_child(struct page_stacks *stacks, uint32_t parent, struct frame frame);

/* Sets `places` as packed_tree_sort does. */
json_t *page_stacks_pack(struct page_stacks *stacks, struct packer *packer, uint32_t **places);
