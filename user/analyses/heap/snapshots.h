/* Snapshots of the heap. Each is reduced to its types as soon as it has ended, on a thread of its
 * own, so memory follows the largest one and a recording goes on meanwhile. */
#pragma once

#include "report.h"

struct snapshots {
    struct recording *recording;
    GPtrArray *all;
    GHashTable *open; /* by PID */
    GThread *reducer;
};

struct snapshot_type {
    const char *name;
    struct amount amount;
    uint64_t retained_bytes;
    uint64_t path_objects; /* those that have the commonest path */
    double path_percent;
    const char **path; /* its root, then types up to this one, and NULL */
    uint32_t pid;      /* its snapshot's, like the next */
    uint64_t start_ns;
};

struct snapshot_row {
    uint32_t pid;
    uint64_t start_ns, wall_ns;
    bool is_partial;
    struct amount total; /* of `types` */
    uint64_t references, roots;
    GArray *types; /* struct snapshot_type, the most bytes first */
};

/* These take a struct snapshots, as in struct analysis. */
void snapshots_init(void *state);
void snapshots_consume(void *state, const struct event *event);

/* The struct snapshot_row that the filters keep, which last as long as the report. A snapshot that
 * has not ended counts as partial. */
const GArray *snapshots_tabulate(struct snapshots *snapshots, struct report *report);
