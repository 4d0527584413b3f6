/* The parts of the page's data, whose shape is in page/data.ts. Each returns new JSON. */
#pragma once

#include "packer.h"
#include "report.h"
#include "source_files.h"

struct page {
    const struct report *report;
    struct packer *packer;
    struct packed_tree *stacks; /* those that are shown as text, whose frames have their lines */
    GHashTable *stack_nodes;    /* by their ids */
    struct source_files *files;
    json_t *sources;
};

/* Its node in `stacks`. */
uint32_t page_stack(struct page *page, uint32_t stack);

json_t *page_tables(struct page *page);
json_t *page_facts(struct page *page);
json_t *page_lanes(struct page *page);
