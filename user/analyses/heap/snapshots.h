/* Snapshots of the heap. Each is reduced to a summary as soon as it has ended, on a thread of its
 * own, so memory follows the largest one and a recording goes on meanwhile. */
#pragma once

#include "path_names.h"

struct snapshots {
    struct recording *recording;
    GPtrArray *all;
    GHashTable *open; /* by PID */
    GThread *reducer;
};

/* One of the ways to a type's objects. */
struct type_path {
    struct spelled_path path;
    const char *text;
    uint64_t objects;
    double percent;
};

struct snapshot_type {
    const char *name;
    struct amount amount;
    uint64_t retained_bytes, pinned;
    GArray *paths;              /* struct type_path, the commonest first */
    struct type_path commonest; /* with an empty path if the snapshot has none */
    uint32_t pid;               /* its snapshot's, like the next */
    uint64_t start_ns;
};

struct snapshot_row {
    uint32_t pid;
    uint64_t start_ns, wall_ns;
    struct event_snapshot facts;
    bool is_too_big;     /* to be analysed here, so it has only its types */
    struct amount total; /* of `types` */
    uint64_t references, roots;
    GArray *types; /* struct snapshot_type, the most bytes first */
    GArray *retainers, *causes;
    const struct heap_summary *summary;
};

/* These take a struct snapshots, as in struct analysis. */
void snapshots_init(void *state);
void snapshots_consume(void *state, const struct event *event);

/* The struct snapshot_row that the filters keep, which last as long as the report. A snapshot that
 * has not ended counts as partial. */
const GArray *snapshots_tabulate(struct snapshots *snapshots, struct report *report);
