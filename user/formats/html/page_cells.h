/* The cells of a breakdown's sites, a column for each of their values. */
#pragma once

#include "packer.h"

/* Adds those of each struct fact_site to `breakdown`. */
void page_cells_pack(struct packer *packer, const GPtrArray *sites, json_t *breakdown);
