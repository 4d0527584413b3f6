/* --heap-shot: each snapshot's types and what keeps them alive, and what grew between them. */
#pragma once

#include "snapshots.h"

extern const struct table_type snapshots_table; /* struct snapshot_row, as they came */
